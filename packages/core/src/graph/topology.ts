import type { GraphEdge } from "./schema.ts"

export interface Link<N> {
  readonly edge: GraphEdge
  readonly from: Vertex<N>
  readonly to: Vertex<N>
}

export interface Vertex<N> {
  readonly node: N
  readonly incoming: Link<N>[]
  readonly outgoing: Link<N>[]
}

export interface Topology<N> {
  /** In `nodes` order. Of nodes that share an id, the first. */
  readonly byId: ReadonlyMap<string, Vertex<N>>
  /** Sources before their targets. Nodes in or behind a cycle are left out. */
  readonly sorted: readonly Vertex<N>[]
}

/** Indexes a graph's edges. Edges with a missing end are ignored; validation reports them. */
export function buildTopology<N extends { readonly id: string; readonly kind: string }>(graph: {
  readonly nodes: readonly N[]
  readonly edges: readonly GraphEdge[]
}): Topology<N> {
  const byId = new Map<string, Vertex<N>>()
  for (const node of graph.nodes) if (!byId.has(node.id)) byId.set(node.id, { node, incoming: [], outgoing: [] })
  for (const edge of graph.edges) {
    const [from, to] = [byId.get(edge.source), byId.get(edge.target)]
    if (!from || !to) continue
    const link = { edge, from, to }
    from.outgoing.push(link)
    to.incoming.push(link)
  }

  const sorted = [...byId.values()]
    .filter(({ incoming }) => incoming.length === 0)
    .toSorted((a, b) => Number(b.node.kind === "trigger") - Number(a.node.kind === "trigger"))
  const seen = new Map<Vertex<N>, number>()
  for (const vertex of sorted) {
    for (const { to } of vertex.outgoing) {
      const count = (seen.get(to) ?? 0) + 1
      seen.set(to, count)
      if (count === to.incoming.length) sorted.push(to)
    }
  }
  return { byId, sorted }
}

/** The nodes from which an Output can be reached, Outputs included. */
export function findOutputAncestors<N extends { readonly kind: string }>({ byId }: Topology<N>): Set<Vertex<N>> {
  const found = new Set([...byId.values()].filter(({ node }) => node.kind === "output"))
  for (const vertex of found) for (const { from } of vertex.incoming) found.add(from)
  return found
}

/** One cycle in edge order, or nothing. */
export function findCycle<N>({ byId, sorted }: Topology<N>): Vertex<N>[] {
  if (sorted.length === byId.size) return []
  const acyclic = new Set(sorted)
  const visited = new Set<Vertex<N>>()
  // Every unsorted node has an unsorted source, so walking backwards must come round.
  let at = [...byId.values()].find((vertex) => !acyclic.has(vertex))
  while (at && !visited.has(at)) {
    visited.add(at)
    at = at.incoming.find(({ from }) => !acyclic.has(from))?.from
  }
  const path = [...visited]
  return at ? path.slice(path.indexOf(at)).toReversed() : []
}

/**
 * Answers "is this node an ancestor of that one?" for the `targets` ancestors, from one bit set per node.
 * Only indirect refs need a bit, so a long chain stays linear.
 */
export function createAncestryIndex<N>({ sorted }: Topology<N>, targets: ReadonlySet<Vertex<N>>) {
  const bits = new Map([...targets].map((vertex, i) => [vertex, 1n << BigInt(i)]))
  const ancestorBits = new Map<Vertex<N>, bigint>()
  for (const vertex of sorted) {
    ancestorBits.set(
      vertex,
      vertex.incoming.reduce((set, { from }) => set | ancestorBits.get(from)! | (bits.get(from) ?? 0n), 0n),
    )
  }
  // Behind a cycle nothing is known, and the cycle is the problem to report.
  return (ancestor: Vertex<N>, of: Vertex<N>) =>
    !ancestorBits.has(of) || (ancestorBits.get(of)! & bits.get(ancestor)!) !== 0n
}
