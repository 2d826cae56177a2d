import type { Outputs } from "../../graph/bindings.ts"
import type { PlanEdge } from "../../graph/plan.ts"
import type { GraphNode } from "../../graph/schema.ts"
import { setProperty } from "../../values/json.ts"

/** The value that a node's live edges deliver to it. */
export function buildNodeInput(node: GraphNode, via: readonly PlanEdge[], outputs: Outputs): unknown {
  if (node.kind === "aggregate") return via.map(({ from }) => outputs.outputOf(from.node.id) ?? null)
  if (via.length === 1) return outputs.outputOf(via[0]!.from.node.id)
  const bySource: Record<string, unknown> = {}
  for (const { from } of via) setProperty(bySource, from.node.id, outputs.outputOf(from.node.id))
  return bySource
}
