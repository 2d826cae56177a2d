import { computePositions, ROW_GAP } from "../graph/layout.ts"
import { type Graph, isErrorEdge } from "../graph/model.ts"
import { measureCards } from "./geometry.ts"

export function layOutGraph(graph: Graph): Graph {
  const cards = measureCards(graph)
  const positions = computePositions(
    graph.nodes.map(({ id }) => id),
    // An error edge leaves its node on the right.
    graph.edges.toSorted((a, b) => Number(isErrorEdge(a)) - Number(isErrorEdge(b))),
    ROW_GAP,
    (id) => cards.get(id)!,
  )
  return { ...graph, nodes: graph.nodes.map((node) => ({ ...node, position: positions.get(node.id) })) }
}

/** Lays a graph out only if some node has no position. */
export const ensurePositions = (graph: Graph) =>
  graph.nodes.every(({ position }) => position) ? graph : layOutGraph(graph)
