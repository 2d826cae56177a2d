// A remote MCP server behind `Egress`. Each use has a session of its own, so nothing is shared between tenants or requests.
import type { CallToolResult, MCPClient } from "@ai-sdk/mcp"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Offer, RemoteTool } from "../graph/remote-tool.ts"
import type { Network } from "../tools/ToolCaller.ts"
import { getErrorMessage } from "../values/errors.ts"
import { type Fields, isGatewayStatus, isLostResponse } from "../values/lost-response.ts"
import { decideRetry } from "../values/retry.ts"
import { parseJsonWithIntegerStrings, tryDescribeUnsafeInteger } from "../values/unsafe-integer.ts"

export type Access = Pick<Network, "egress" | "lookUpCredential">

interface Server {
  readonly url: string
  readonly credential?: string | undefined
  /** Named in errors. */
  readonly subject: string
}

class McpError extends Error {
  override readonly name = "McpError"
  readonly mayHaveRun: boolean
  readonly isRetryable: boolean

  constructor(message: string, { mayHaveRun = false, isRetryable = false } = {}) {
    super(message)
    this.mayHaveRun = mayHaveRun
    this.isRetryable = isRetryable
  }
}

const MAX_PAGES = 100
const MAX_MESSAGE_LENGTH = 2000

const quoteUnsafeIntegers = (json: string) =>
  tryDescribeUnsafeInteger(json) ? JSON.stringify(parseJsonWithIntegerStrings(json)) : json

const createFetch =
  ({ egress, lookUpCredential }: Access, { subject, credential }: Server, signal: AbortSignal) =>
  async (url: string | URL | Request, { method = "GET", headers, body }: RequestInit = {}) => {
    // The optional stream of server messages would never end.
    if (method === "GET") return new Response(null, { status: 405 })
    const caller = { tool: subject, credentialName: credential, lookUpCredential, isWrite: true }
    const request = {
      url: url as string,
      method,
      headers: Object.fromEntries(new Headers(headers)),
      body: body as string,
    }
    const { status, redact, ...response } = await Effect.runPromise(egress.request(caller, request), { signal })
    const text = redact(new TextDecoder().decode(response.body))
    const content = response.headers["content-type"]?.includes("event-stream")
      ? text.replaceAll(/(?<=^data:).*/gm, quoteUnsafeIntegers)
      : quoteUnsafeIntegers(text)
    return new Response(content || null, { status, headers: response.headers })
  }

const withClient = <A>(access: Access, server: Server, use: (client: MCPClient) => Promise<A>) =>
  Effect.tryPromise({
    async try(signal) {
      const { createMCPClient } = await import("@ai-sdk/mcp")
      const transport = { type: "http", url: server.url, fetch: createFetch(access, server, signal) } as const
      const client = await createMCPClient({ transport, clientName: "workflow" }).catch((cause: unknown) => {
        const message = `The MCP server of "${server.subject}" cannot be used: ${describeFailure(cause)}`
        throw new McpError(message, { isRetryable: decideRetry(cause).retryable !== false })
      })
      try {
        return await use(client)
      } finally {
        await client.close()
      }
    },
    catch(thrown) {
      if (thrown instanceof McpError) return thrown
      const isRetryable = decideRetry(thrown).retryable !== false
      return new McpError(describeFailure(thrown), { mayHaveRun: mayHaveRun(thrown as Fields), isRetryable })
    },
  })

/** Only the egress rules, an error status or the server's JSON-RPC error show that a call had no effect. */
function mayHaveRun(thrown: Fields): boolean {
  if (thrown._tag !== undefined) return isLostResponse(thrown)
  if (thrown.statusCode !== undefined) return isGatewayStatus(thrown.statusCode)
  return typeof thrown.code !== "number" || getErrorMessage(thrown).includes("SSE stream ended")
}

const describeFailure = (thrown: unknown) =>
  Predicate.hasProperty(thrown, "issues")
    ? "its response is not a JSON-RPC message. Check that url is a Streamable HTTP endpoint."
    : getErrorMessage(thrown).slice(0, MAX_MESSAGE_LENGTH).toWellFormed()

/** A server's annotations of its own tools are not trusted, so each starts as `unknown-outcome`. */
export const listMcpTools = (access: Access, server: Server) =>
  withClient(access, server, async (client): Promise<Offer> => {
    let page = await client.listTools()
    const tools = [...page.tools]
    for (let pageCount = 1; page.nextCursor; pageCount++) {
      if (pageCount === MAX_PAGES) throw new McpError(`The MCP server lists more than ${MAX_PAGES} pages of tools.`)
      page = await client.listTools({ params: { cursor: page.nextCursor } })
      tools.push(...page.tools)
    }
    const operations = tools.map(({ name, description = "", inputSchema, outputSchema }) => ({
      name,
      description,
      inputSchema,
      outputSchema: {
        type: "object",
        properties: {
          text: { type: "string" },
          content: { type: "array" },
          ...(outputSchema && { structuredContent: outputSchema }),
        },
      },
      recovery: "unknown-outcome" as const,
      target: { kind: "mcp" as const, url: server.url },
    }))
    return { title: client.serverInfo.name, operations, unsupported: [] }
  })

interface McpOutput {
  /** All the text in `content`. */
  readonly text: string
  readonly content: readonly {
    readonly type: string
    readonly text?: string
    readonly data?: string
    readonly mimeType?: string
  }[]
  readonly structuredContent?: unknown
}

export const callMcpTool = (access: Access, tool: RemoteTool, args: Record<string, unknown>) =>
  withClient(access, { url: tool.target.url, credential: tool.credential, subject: tool.id }, async (client) => {
    const { name, inputSchema } = tool
    // The schema may name arguments that are also sent as headers.
    const { execute } = client.toolsFromDefinitions({ tools: [{ name, inputSchema }] } as never)[name]!
    const result = (await execute(args, { toolCallId: name, messages: [], context: undefined })) as CallToolResult
    const { content = [], structuredContent, isError } = result as Partial<McpOutput> & { isError?: boolean }
    const text = content.flatMap((part) => part.text ?? []).join("\n")
    if (isError) throw new McpError(text || "The MCP tool failed.")
    return { text, content, structuredContent } satisfies McpOutput
  })

export function formatMcpOutput({ text, content, structuredContent }: McpOutput): unknown {
  if (content.every(({ type }) => type === "text")) return text || structuredContent
  const value = content.map((part) =>
    part.type === "image"
      ? { type: "file", mediaType: part.mimeType, data: { type: "data", data: part.data } }
      : { type: "text", text: part.text ?? JSON.stringify(part) },
  )
  return { type: "content", value }
}
