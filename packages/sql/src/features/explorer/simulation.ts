import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { getHttpRecovery, getHttpToolId, isSimulated, type Plan, withFrozenTools } from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { loadRun } from "../../store/inspect.ts"
import type { StoredRun } from "../../store/StoredRun.ts"

/** Returns a function that says whether `run` simulates the calls of a tool. */
export const createSimulationCheck = Effect.fnUntraced(function* ({ manifest, settings }: StoredRun) {
  const registry = Option.getOrElse(yield* Effect.serviceOption(ToolRegistry), () => new Map())
  const tools = withFrozenTools(registry, manifest)
  return (toolId: string) => isSimulated(settings.context, tools.get(toolId) ?? { id: toolId, description: "" })
})

/** What is real in a trial, and the tools and the nodes whose calls are not. */
export const describeSimulation = Effect.fnUntraced(function* (runId: string) {
  const { run } = yield* loadRun(runId)
  const isToolSimulated = yield* createSimulationCheck(run)
  const listSimulatedPaths = ({ nodes }: Plan, prefix: string): string[] =>
    nodes.flatMap(({ node, segment, subplan }) => {
      if (subplan) return listSimulatedPaths(subplan, `${prefix}${segment}/`)
      if (node.kind === "http") {
        const tool = { id: getHttpToolId(node.config), description: "", recovery: getHttpRecovery(node.config) }
        return isSimulated(run.settings.context, tool) ? prefix + segment : []
      }
      return node.kind === "tool" && isToolSimulated(node.config.toolId) ? prefix + segment : []
    })
  const { liveReads = false, liveToolIds = [] } = run.settings.context
  const simulatedToolIds = (JSON.parse(run.requiredToolIds) as string[]).filter(isToolSimulated)
  return { liveReads, liveToolIds, simulatedToolIds, simulatedNodePaths: listSimulatedPaths(run.graph.plan, "") }
})
