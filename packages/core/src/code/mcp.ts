import type { Tool } from "ai"
import * as Schema from "effect/Schema"
import { toToolName } from "../agent/history/tool-names.ts"
import { DefinitionError } from "../values/errors.ts"
import { assertOptions, option, type OptionFields } from "../values/check-options.ts"
import { findUnknownName, getToolSetting, POLICY_OPTIONS, type ToolPolicy } from "../remote/select.ts"
import type { ToolRegistryEntry } from "../services/tool-entry.ts"
import { fromJsonSchema } from "../values/host-schema.ts"
import { findValue } from "../values/path.ts"
import { type McpClientOptions, McpConnection } from "./McpConnection.ts"

/** How to reach an MCP server, and how to treat its tools. Its annotations of them are not trusted. */
export interface McpOptions extends McpClientOptions, ToolPolicy {
  /** Goes before each tool's name, to keep two servers apart. */
  readonly prefix?: string
}

/** The tools of an MCP server, and the connection that they use. */
export interface McpTools extends AsyncDisposable {
  /** By id. Pass them to an agent as its `tools`, or put them into a `toolRegistry`. */
  readonly tools: Readonly<Record<string, ToolRegistryEntry>>
  close(): Promise<void>
}

function createOptionFields(): OptionFields<McpOptions> {
  return {
    prefix: option.string,
    ...POLICY_OPTIONS,
    transport: Schema.ObjectKeyword,
    experimental_events: option.object,
    protocolVersionDiscovery: option.boolean,
    initializationOptions: option.object,
    onUncaughtError: option.function,
    maxRetries: option.nonNegative,
    initialInitializeResult: option.object,
    clientName: option.string,
    name: option.string,
    version: option.string,
    capabilities: option.object,
  }
}

/** Connects to an MCP server and lists its tools. The MCP client is loaded on the first call. */
export async function mcpTools(options: McpOptions): Promise<McpTools> {
  assertOptions("mcpTools", createOptionFields(), options)
  const { prefix = "", recovery, needsApproval, ...config } = options
  const { createMCPClient } = await import("@ai-sdk/mcp")
  const connection = new McpConnection(config, createMCPClient)
  const close = () => connection.close()
  const { client, tools: serverTools } = await connection.getSession()
  try {
    const createError = (problem: string) => DefinitionError.of("MCP server", client.serverInfo.name, problem)
    const problem = findUnknownName({ recovery, needsApproval }, Object.keys(serverTools))
    if (problem) throw createError(problem)
    const tools = new Map<string, ToolRegistryEntry>()
    for (const [name, tool] of Object.entries(serverTools)) {
      const id = toToolName(prefix + name)
      if (tools.has(id))
        throw createError(`has two tools that a model would know as "${id}". Rename one on the server.`)
      tools.set(id, {
        id,
        name,
        kind: "ai-tool",
        description: typeof tool.description === "string" ? tool.description : "",
        recovery: getToolSetting(name, recovery) ?? "unknown-outcome",
        needsApproval: getToolSetting(name, needsApproval),
        outputSchema: SAFE_INTEGERS,
        hasUntrustedOutput: true,
        build: () => bindTool(connection, name, tool),
      })
    }
    return { tools: Object.fromEntries(tools), close, [Symbol.asyncDispose]: close }
  } catch (thrown) {
    await close()
    throw thrown
  }
}

/**
 * The MCP client has parsed the result already, so an integer beyond 2^53 may have been rounded. As an output schema,
 * the check leaves an `unknown-outcome` call to be reconciled, where a thrown error would let a resume repeat it.
 */
const SAFE_INTEGERS = fromJsonSchema({}, async (value) => {
  const path = findValue(value, isUnsafeInteger)?.path
  const message = "the integer is beyond 2^53 and may have been rounded. The server must send it as a string"
  return path ? { issues: [{ path, message }] } : { value }
})

/** From 1e21, JSON writers use an exponent, which marks a number as approximate. */
const isUnsafeInteger = (value: unknown): value is number =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21

/** Calls through the current session. MCP reports a tool's failure as a result, and here it has to fail the step. */
const bindTool = (connection: McpConnection, name: string, tool: Tool): Tool =>
  ({
    ...tool,
    async execute(args: unknown, options: never) {
      const result = (await connection.callTool(name, args, options)) as {
        isError?: boolean
        content?: { text?: string }[]
      }
      if (!result.isError) return result
      throw new Error(result.content?.flatMap(({ text }) => text ?? []).join("\n") || "The MCP tool failed.")
    },
  }) as Tool
