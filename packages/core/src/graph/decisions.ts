import { getDescriptor, type GraphEdge, type GraphNode, type NodeKind } from "./schema.ts"

export const listDecisions = ({ kind, config }: GraphNode) => getDescriptor(kind).listDecisions?.(config) ?? []

export const getJoin = ({ kind, config, execution }: GraphNode) =>
  getDescriptor(kind).getJoin?.(config) ?? execution?.join ?? "all"

export const isErrorEdge = ({ on }: GraphEdge) => on === "error"

/** The decision that makes an edge live, or null for any. */
export const getEdgeCondition = ({ kind }: { readonly kind: NodeKind | "broken" }, edge: GraphEdge) =>
  edge.condition ?? (kind === "broken" || isErrorEdge(edge) ? undefined : getDescriptor(kind).defaultCondition) ?? null

/** What a decision node decided, and why. */
export interface BranchResult {
  readonly result: string
  readonly reasoning: string
}
