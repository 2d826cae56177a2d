// Which calls a loop or an error route could make a second time. Such a call waits for its reconciliation if its
// outcome is unknown, instead of failing.
import { listEnclosingNodes, type PlanNode } from "../../graph/plan.ts"
import { getDescriptor } from "../../graph/schema.ts"
import type { CompiledGraph } from "../../graph/compile.ts"
import { getRecovery } from "../../services/tool-entry.ts"
import { listReachableToolIds } from "./reachable-tools.ts"
import type { Run } from "./Run.ts"

/** Whether the run, or one that it is a child of, could call `toolId` again after the call at `key` has failed. */
export function mayRepeatCall({ spec, context }: Run, key: string, toolId: string): boolean {
  const { graph, manifest, repeatedToolIds } = spec
  if (repeatedToolIds?.includes(toolId)) return true
  if (!graph?.mayRepeatCalls) return false
  const callsTool = ({ node }: PlanNode) => listReachableToolIds(graph, manifest, context, node).includes(toolId)
  return listEnclosingNodes(graph.plan, key).some(
    (planned) => getDescriptor(planned.node.kind).repeatsSubgraph || listErrorRoute(planned).some(callsTool),
  )
}

/** The `unknown-outcome` tools of `child` that `run` could call again after the child at `key` has failed. */
export function listRepeatedToolIds(run: Run, key: string, child: CompiledGraph): string[] | undefined {
  if (!run.spec.graph?.mayRepeatCalls && !run.spec.repeatedToolIds) return undefined
  const toolIds = listReachableToolIds(child, run.spec.manifest, run.context).filter((toolId) => {
    const tool = run.tools.get(toolId)
    return (!tool || getRecovery(tool) === "unknown-outcome") && mayRepeatCall(run, key, toolId)
  })
  return toolIds.length > 0 ? toolIds : undefined
}

/** The nodes that follow the error edges of `planned`, directly or not. */
function listErrorRoute({ outgoing }: PlanNode): PlanNode[] {
  const route = new Set(outgoing.filter(({ isError }) => isError).map(({ to }) => to))
  for (const planned of route) for (const { to } of planned.outgoing) route.add(to)
  return [...route]
}
