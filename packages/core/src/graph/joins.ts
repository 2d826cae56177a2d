import { MAX_TRACKED } from "../values/limits.ts"
import { getEdgeCondition, getJoin, isErrorEdge } from "./decisions.ts"
import type { BrokenNode } from "./decode.ts"
import { formatNodeName } from "./problem.ts"
import type { GraphNode } from "./schema.ts"
import type { Link, Topology, Vertex } from "./topology.ts"

type AnyNode = GraphNode | BrokenNode

/** The branches that a path has taken, and those that it therefore cannot. Each branch is a bit. */
interface Path {
  readonly needs: bigint
  readonly rulesOut: bigint
}

const ANY_PATH: Path = { needs: 0n, rulesOut: 0n }
const combine = (a: Path, b: Path = ANY_PATH): Path => ({ needs: a.needs | b.needs, rulesOut: a.rulesOut | b.rulesOut })

/** A node's outgoing edges, grouped by each choice that it makes: its decision, and whether it fails. */
export const listChoices = ({ node, outgoing }: Vertex<AnyNode>) => [
  Map.groupBy(
    outgoing.filter(({ edge }) => isErrorEdge(edge) || getEdgeCondition(node, edge) !== null),
    ({ edge }) => getEdgeCondition(node, edge),
  ),
  Map.groupBy(outgoing, ({ edge }) => isErrorEdge(edge)),
]

const isRouted = ({ node, outgoing }: Vertex<AnyNode>) =>
  outgoing.some(({ edge }) => isErrorEdge(edge) || getEdgeCondition(node, edge) !== null)

/** Reports the nodes that wait for two branches of which only one ever runs. */
export function checkJoins({ sorted }: Topology<AnyNode>, report: (node: AnyNode, message: string) => void): void {
  if (!sorted.some(isRouted)) return
  const deciders: AnyNode[] = []
  const branches = new Map<Link<AnyNode>, Path>()
  const paths = new Map<Vertex<AnyNode>, Path>()
  for (const vertex of sorted) {
    const { node } = vertex
    let path = ANY_PATH
    for (const link of node.kind !== "broken" && getJoin(node) === "all" ? vertex.incoming : [])
      path = combine(combine(path, paths.get(link.from)), branches.get(link))
    const conflict = path.needs & path.rulesOut
    if (conflict) {
      const decider = formatNodeName(deciders[conflict.toString(2).length - 1]!)
      const fix = node.kind === "aggregate" ? "Set config.partial." : `Set execution.join to "any".`
      report(node, `this node waits for two branches of ${decider}, and only one ever runs. ${fix}`)
    }
    paths.set(vertex, conflict ? ANY_PATH : path)

    for (const choice of isRouted(vertex) ? listChoices(vertex) : []) {
      if (choice.size < 2) continue
      const allBits = ((1n << BigInt(choice.size)) - 1n) << BigInt(deciders.length)
      for (const links of choice.values()) {
        const bit = 1n << BigInt(deciders.length)
        for (const link of links)
          branches.set(link, combine({ needs: bit, rulesOut: allBits ^ bit }, branches.get(link)))
        if (deciders.push(node) > MAX_TRACKED)
          return report(node, `with this node, the graph has over ${MAX_TRACKED} branches.`)
      }
    }
  }
}
