import type { createMCPClient, MCPClient, MCPClientConfig } from "@ai-sdk/mcp"
import type { Tool } from "ai"
import { hasProperty } from "effect/Predicate"
import { getErrorMessage } from "../values/errors.ts"
import { type Fields, listCauses } from "../values/lost-response.ts"

type Transport = MCPClientConfig["transport"]

/** The options of `createMCPClient`. A function as `transport` is called for each connection. */
export interface McpClientOptions extends Omit<MCPClientConfig, "transport"> {
  readonly transport: Transport | (() => Transport)
}

interface Session {
  readonly client: Pick<MCPClient, "close" | "serverInfo">
  readonly tools: Readonly<Record<string, Tool>>
  readonly transport: Transport
  callCount: number
  isStale: boolean
}

const RECONNECT_TIMEOUT_MS = 30_000

/** The request was never sent, or the server rejected its session. The specification says 404; some servers send 400. */
const reportsUndelivered = ({ message, statusCode, responseBody }: Fields) =>
  statusCode === 404 ||
  (statusCode === 400 && /session|not initialized/i.test(String(responseBody))) ||
  /^(Attempted to send a request from a closed client|StdioClientTransport not connected|(MCP SSE Transport Error: )?Not connected)$/.test(
    String(message),
  )

const reportsDisconnect = ({ message }: Fields) => /Connection closed|SSE stream ended before/.test(String(message))

/** A connection to an MCP server, which is opened again when its session has expired or its process has exited. */
export class McpConnection {
  readonly #options: McpClientOptions
  readonly #createClient: typeof createMCPClient
  #session: Session | undefined
  #opening: Promise<Session> | undefined
  #isClosed = false

  constructor(options: McpClientOptions, createClient: typeof createMCPClient) {
    this.#options = options
    this.#createClient = createClient
  }

  /** The open session. Concurrent callers share one attempt to open it, and the next caller makes another. */
  async getSession(): Promise<Session> {
    if (this.#isClosed) throw new Error("The connection to the MCP server was closed by close().")
    if (this.#session && !this.#session.isStale) return this.#session
    return (this.#opening ??= this.#open().finally(() => (this.#opening = undefined)))
  }

  /** Sends a call again only if the server cannot have executed it. */
  async callTool(name: string, args: unknown, options: never, mayResend = true): Promise<unknown> {
    const session = await this.getSession().catch((cause: unknown) => {
      // `syscall` tells `isLostResponse` that the call was not sent, whatever broke the new connection.
      const error = new Error(`The MCP server cannot be reached: ${getErrorMessage(cause)}`, { cause })
      throw Object.assign(error, { syscall: "connect" })
    })
    if (!Object.hasOwn(session.tools, name)) throw new Error(`The MCP server no longer has the tool "${name}".`)
    session.callCount++
    try {
      return await session.tools[name]!.execute!(args, options)
    } catch (cause) {
      const causes = listCauses(cause)
      const [isUndelivered, isDisconnected] = [causes.some(reportsUndelivered), causes.some(reportsDisconnect)]
      session.isStale ||= isUndelivered || isDisconnected
      if (isDisconnected) {
        const message = `The MCP server disconnected during the call of "${name}": ${getErrorMessage(cause)}`
        throw Object.assign(new Error(message, { cause }), { code: "ECONNRESET" })
      }
      if (!isUndelivered || !mayResend) throw cause
    } finally {
      // Closing a session earlier would leave the outcome of its other calls unknown.
      if (--session.callCount === 0 && session.isStale) await session.client.close().catch(() => {})
    }
    return this.callTool(name, args, options, false)
  }

  async close(): Promise<void> {
    this.#isClosed = true
    await this.#opening?.catch(() => {})
    await this.#session?.client.close()
  }

  async #open(): Promise<Session> {
    const previous = this.#session
    const { transport: given, ...options } = this.#options
    const transport = typeof given === "function" ? given() : previous ? renewTransport(given) : given
    if (transport === previous?.transport) await previous.client.close().catch(() => {})
    const renewal = previous && {
      initialInitializeResult: undefined,
      initializationOptions: { timeout: RECONNECT_TIMEOUT_MS, ...options.initializationOptions, signal: undefined },
    }
    const client = await this.#createClient({ ...options, ...renewal, transport })
    try {
      const tools = (await client.tools()) as Record<string, Tool>
      return (this.#session = { client, tools, transport, callCount: 0, isStale: false })
    } catch (thrown) {
      await client.close()
      throw thrown
    }
  }
}

function renewTransport(transport: Transport): Transport {
  if (!("start" in transport)) return { ...transport, initialSessionId: undefined }
  // The AI SDK's stdio transport cannot start again once it has been closed.
  if (!hasProperty(transport, "serverParams")) return transport
  return new (transport.constructor as new (parameters: unknown) => Transport)(transport.serverParams)
}
