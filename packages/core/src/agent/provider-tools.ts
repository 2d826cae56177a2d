// Tools that the model's provider executes, during a turn. Weft sees such a call only after it has been made.
import type { Tool, ToolCallPart } from "ai"
import { getRecovery, type ToolSettings } from "../services/tool-entry.ts"
import type { DeclaredTools } from "./declarations.ts"
import type { Turn } from "./transcript.ts"

export function isProviderExecuted(tool: Tool | undefined): tool is Tool & { type: "provider" } {
  const { type, isProviderExecuted, execute } = tool ?? {}
  // Older provider packages do not set the flag.
  return type === "provider" && (isProviderExecuted ?? !execute)
}

/** Providers' own ids for tools that search, fetch, or compute in the provider's sandbox. */
const REPEATABLE_ID = /search|web_fetch|url_context|maps|rag_store|code_(execution|interpreter)|image_generation/

/** Whether a turn that offers the provider-executed `tool` may start only once. */
export function startsAtMostOnce(settings: ToolSettings, tool: Tool & { type: "provider" }): boolean {
  const isDeclared = settings.recovery !== undefined || settings.sideEffect !== undefined
  return getRecovery(settings) === "unknown-outcome" && (isDeclared || !REPEATABLE_ID.test(tool.id))
}

export const describeUngatedTool = (toolId: string) =>
  `The tool "${toolId}" has needsApproval, but the model's provider executes it, so Weft cannot suspend a call for approval. ` +
  `Remove needsApproval and have the provider request approval (such as requireApproval: "always"), or use a tool with an execute function.`

export const listProviderCalls = ({ content }: Pick<Turn, "content">) =>
  content.filter((part): part is ToolCallPart => part.type === "tool-call" && part.providerExecuted === true)

/** The ids of the declared tools that a provider's call may belong to. An MCP call has the remote tool's name. */
export function findProviderToolIds(tools: DeclaredTools, toolName: string): string[] {
  const offered = [...tools].flatMap(([name, { id = name, native }]) =>
    isProviderExecuted(native) ? { name, id, isMcp: native.id.includes("mcp") } : [],
  )
  const named = offered.filter(({ name }) => name === toolName)
  return (named.length > 0 ? named : offered.filter(({ isMcp }) => isMcp)).map(({ id }) => id)
}
