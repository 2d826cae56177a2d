import type { LanguageModel } from "ai"
import { DefinitionError, GraphInvalidError } from "../values/errors.ts"
import { toCodeId } from "../values/code-id.ts"
import { type CompiledGraph, compileGraph } from "../graph/compile.ts"
import type { WorkflowGraph } from "../graph/schema.ts"
import type { TriggerEntry } from "../services/config.ts"
import { assertToolEntry, type Requires, type ToolCall, type ToolRegistryEntry } from "../services/tool-entry.ts"
import type { AnyTool } from "../services/ToolRegistry.ts"

/** A committed workflow or an agent: a graph, and the code that its nodes name. */
export interface CodeDefinition {
  readonly kind: "workflow" | "agent"
  readonly id: string
  readonly description: string | undefined
  /** The stored form, which is the same as that of any other workflow. */
  readonly graph: WorkflowGraph
  /** What registering it takes. */
  readonly parts: {
    readonly compiled: CompiledGraph
    readonly trigger: TriggerEntry
    readonly tools: readonly ToolRegistryEntry[]
    /** The agents and workflows that it uses. */
    readonly uses: readonly CodeDefinition[]
    /** The models that an agent was given as objects, by the ids in its graph. */
    readonly models?: ReadonlyMap<string, LanguageModel>
  }
}

/**
 * What `definitions` takes. The tools, agents and workflows that these use are registered with them.
 * `R` is the Effect services that they may require.
 */
export type Registrable<R = never> = (CodeDefinition & Requires<R>) | AnyTool<R>

export const isCodeDefinition = (value: unknown): value is CodeDefinition =>
  typeof value === "object" && value !== null && "parts" in value && "graph" in value

/** The registry entry for a part of a workflow's code. Its id depends on names only, so it survives a deploy. */
export const createCodeEntry = (
  workflowId: string,
  nodeId: string,
  build: (deps: unknown) => (args: never, call: ToolCall) => unknown,
): ToolRegistryEntry => ({
  id: `${toCodeId(workflowId)}/${nodeId}`,
  kind: "function",
  description: "",
  internal: true,
  recovery: "read-only",
  build: build as never,
})

/** Compiles a definition's graph, and adds the entry by which a run can tell that the definition is registered. */
export function makeDefinition(
  { kind, id, description }: Pick<CodeDefinition, "kind" | "id" | "description">,
  json: object,
  parts: Omit<CodeDefinition["parts"], "compiled" | "trigger">,
  { inputSchema, outputContractSchema }: Omit<TriggerEntry, "description">,
  own: Pick<ToolRegistryEntry, "inputSchema" | "outputSchema"> = {},
): CodeDefinition {
  for (const tool of parts.tools) if (!tool.internal) assertToolEntry(tool)
  let compiled: CompiledGraph
  try {
    compiled = compileGraph(json)
  } catch (thrown) {
    if (!(thrown instanceof GraphInvalidError)) throw thrown
    throw DefinitionError.of(kind, id, `is not valid: ${thrown.problems.map(({ message }) => message).join(" ")}`)
  }
  const rejectCall = () => {
    throw new Error(`"${toCodeId(id)}" identifies the ${kind} "${id}", and is not a tool`)
  }
  const markerEntry = { ...createCodeEntry(id, "", () => rejectCall), ...own, id: toCodeId(id) }
  const trigger = { description: description ?? `Starts the ${kind} "${id}".`, inputSchema, outputContractSchema }
  const tools = [markerEntry, ...parts.tools]
  return { kind, id, description, graph: compiled.graph, parts: { ...parts, compiled, trigger, tools } }
}
