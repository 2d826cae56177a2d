// What an editor needs to know about a graph that is still being written.
import { listChoices } from "./joins.ts"
import {
  type ExecutionPolicy,
  getDescriptor,
  type GraphEdge,
  type GraphNode,
  NODE_KINDS,
  type NodeKind,
} from "./schema.ts"
import { buildTopology, type Link } from "./topology.ts"

/** Any property of `config` may be missing. */
interface DraftNode {
  readonly id: string
  readonly kind: NodeKind
  readonly config: object
  readonly execution?: ExecutionPolicy | undefined
}

/** Whether an edge with `on: "error"` may leave `node`. */
export const canNodeFail = ({ kind, config }: DraftNode): boolean =>
  NODE_KINDS.includes(kind) && (getDescriptor(kind).canFail?.(config) ?? true)

/** The ids of the nodes that need `join: "any"`: no two of their incoming edges can be live in the same run. */
export function findExclusiveMerges(graph: {
  readonly nodes: readonly DraftNode[]
  readonly edges: readonly GraphEdge[]
}): Set<string> {
  const nodes = graph.nodes.filter(({ kind }) => NODE_KINDS.includes(kind)) as GraphNode[]
  const merges = new Set<string>()
  /** Each branch is a bit. These are the bits of each choice, and by edge the branches that it rules out. */
  const choiceMasks: bigint[] = []
  const excludedByLink = new Map<Link<GraphNode>, bigint>()
  let bitCount = 0n
  const areExclusive = (a: bigint, b: bigint) => choiceMasks.some((mask) => ((a | b) & mask) === mask)

  for (const vertex of buildTopology({ nodes, edges: graph.edges }).sorted) {
    const { node, incoming, outgoing } = vertex
    const inputs = incoming.map((link) => excludedByLink.get(link)!)
    const ownJoin = getDescriptor(node.kind).getJoin?.(node.config)
    const isMerge =
      !ownJoin && inputs.length > 1 && inputs.every((a, i) => inputs.slice(0, i).every((b) => areExclusive(a, b)))
    if (isMerge) merges.add(node.id)
    const needsAll = !isMerge && (ownJoin ?? node.execution?.join ?? "all") === "all"
    const excluded = inputs.reduce((a, b) => (needsAll ? a | b : a & b), inputs[0] ?? 0n)

    for (const link of outgoing) excludedByLink.set(link, excluded)
    for (const choice of listChoices(vertex)) {
      if (choice.size < 2) continue
      const mask = ((1n << BigInt(choice.size)) - 1n) << bitCount
      choiceMasks.push(mask)
      for (const links of choice.values()) {
        const otherBits = mask ^ (1n << bitCount++)
        for (const link of links as Link<GraphNode>[]) excludedByLink.set(link, excludedByLink.get(link)! | otherBits)
      }
    }
  }
  return merges
}
