// Adds nodes to a graph: their edges and their positions.
import type { GraphEdge, NodeKind } from "weft-sdk/graph"
import { type Card, measureCard, measureCards } from "../../canvas/geometry.ts"
import type { Anchor, EdgeOrigin } from "../../canvas/insertion-context.ts"
import { centerRect, getBottom, getBounds, getCenter, getRight, type Point } from "../../canvas/rects.ts"
import { CARD, COLUMN_GAP, ROW_GAP } from "../../graph/layout.ts"
import { findNode, type Graph, isErrorEdge, type Node } from "../../graph/model.ts"
import { connectNodes, findAncestors, insertIntoEdge, removeNodes, replaceNode } from "./edits.ts"
import { ALL_DIRECTIONS, clearGrownCard, findFreeOffset, isTooClose, pushCardsDown } from "./placement.ts"

type DecidingAgents = ReadonlySet<string> | undefined

export const hasInlet = (kind: NodeKind) => kind !== "trigger" && kind !== "note"

export const canAttach = (kind: NodeKind, anchor: Anchor) =>
  anchor.kind === "canvas" || (hasInlet(kind) && (anchor.kind === "outlet" || kind !== "output"))

export const listOutletEdges = (graph: Graph, source: string, { condition, on }: EdgeOrigin) =>
  graph.edges.filter((edge) => edge.source === source && edge.on === on && edge.condition === condition)

/** A node that follows an outlet goes into its edge if it has exactly one. Otherwise it starts a new path. */
export function getOutletAnchor(graph: Graph, source: string, origin: EdgeOrigin, kind: NodeKind): Anchor {
  const edges = listOutletEdges(graph, source, origin)
  return edges.length === 1 && kind !== "output"
    ? { kind: "edge", edgeId: edges[0]!.id }
    : { kind: "outlet", source, origin }
}

/** Each outlet has a column of its own, so that paths do not cross when they are added in any order. */
function getColumnCenter(source: Card, origin: EdgeOrigin): number {
  if (isErrorEdge(origin)) return getRight(source) + COLUMN_GAP + CARD.width / 2
  const index = Math.max(
    0,
    source.outlets.findIndex(({ condition }) => condition === origin.condition),
  )
  return getCenter(source).x + (index - Math.floor((source.outlets.length - 1) / 2)) * (CARD.width + COLUMN_GAP)
}

const withPosition = (node: Node, { x, y }: Point, offset: Point): Node => ({
  ...node,
  position: { x: Math.round(x + offset.x), y: Math.round(y + offset.y) },
})

function splitEdge(graph: Graph, edge: GraphEdge, node: Node, card: Card, cards: ReadonlyMap<string, Card>): Graph {
  const [source, target] = [cards.get(edge.source)!, cards.get(edge.target)!]
  const isDownward = target.y >= getBottom(source)
  const isMerge = graph.edges.some((other) => other !== edge && other.target === edge.target)
  const centerX = isMerge || !isDownward ? getColumnCenter(source, edge) : getCenter(target).x
  const rect = { ...card, x: Math.round(centerX - card.width / 2), y: Math.round(getBottom(source) + ROW_GAP) }
  const reversed = {
    ...graph,
    edges: graph.edges.map((other) => ({ ...other, source: other.target, target: other.source })),
  }
  // Only what runs after the new node gives way to it.
  const laterIds = findAncestors(reversed, edge.target).add(edge.target)
  const canMove = ([id, other]: [string, Card]) => isDownward && laterIds.has(id) && other.y >= getBottom(source)
  const fixedCards = [...cards].filter((entry) => !canMove(entry)).map(([, other]) => other)
  const added = withPosition(node, rect, findFreeOffset([rect], fixedCards))
  const minYs = [...cards]
    .filter(canMove)
    .filter(([id, other]) => id === edge.target || isTooClose({ ...rect, ...added.position }, other))
    .map(([id]) => [id, getBottom(rect) + ROW_GAP] as const)
  return insertIntoEdge(pushCardsDown(graph, cards, new Map(minYs)), edge, added, card.outlets[0]!.condition)
}

/** Returns `graph` if what `anchor` names no longer exists. */
export function addNode(graph: Graph, node: Node, anchor: Anchor, decidingAgents?: DecidingAgents): Graph {
  const cards = measureCards(graph, decidingAgents)
  const card = measureCard(node, [], decidingAgents)
  if (anchor.kind === "edge") {
    const edge = graph.edges.find(({ id }) => id === anchor.edgeId)
    return edge ? splitEdge(graph, edge, node, card, cards) : graph
  }
  const above = anchor.kind === "outlet" ? cards.get(anchor.source) : cards.values().toArray().at(-1)
  if (!above && anchor.kind === "outlet") return graph
  const center = anchor.center ?? {
    x: above ? (anchor.kind === "outlet" ? getColumnCenter(above, anchor.origin) : getCenter(above).x) : card.width / 2,
    y: (above ? getBottom(above) + ROW_GAP : 0) + card.height / 2,
  }
  const rect = centerRect(center, card.width, card.height)
  const offset = findFreeOffset([rect], [...cards.values()], anchor.center && ALL_DIRECTIONS)
  const extended = { ...graph, nodes: [...graph.nodes, withPosition(node, rect, offset)] }
  return anchor.kind === "outlet"
    ? connectNodes(extended, { source: anchor.source, target: node.id, ...anchor.origin })
    : extended
}

/** Adds `part` with its own layout, at `center` or else beside where it was copied from. No other node moves. */
export function pasteGraph(graph: Graph, part: Graph, center?: Point, decidingAgents?: DecidingAgents): Graph {
  const partCards = [...measureCards(part, decidingAgents).values()]
  const oldCenter = getCenter(getBounds(partCards))
  const { x, y } = center ?? oldCenter
  const rects = partCards.map((card) => ({ ...card, x: card.x + x - oldCenter.x, y: card.y + y - oldCenter.y }))
  const obstacles = [...measureCards(graph, decidingAgents).values()]
  const offset = findFreeOffset([getBounds(rects)], obstacles, center && ALL_DIRECTIONS)
  const nodes = part.nodes.map((node, i) => withPosition(node, rects[i]!, offset))
  return part.edges.reduce(connectNodes, { ...graph, nodes: [...graph.nodes, ...nodes] })
}

/** Replaces a node, and moves the cards that a longer label or a new outlet would cover. */
export function replaceAndFitNode(graph: Graph, node: Node, decidingAgents?: DecidingAgents): Graph {
  const next = replaceNode(graph, node)
  const [oldCard, card] = [graph, next].map((state) =>
    measureCard(
      findNode(state, node.id) ?? node,
      state.edges.filter(({ source }) => source === node.id),
      decidingAgents,
    ),
  ) as [Card, Card]
  if (card.width <= oldCard.width && card.height <= oldCard.height) return next
  return clearGrownCard(next, measureCards(next, decidingAgents), node.id, oldCard)
}

/** Removes a node, and connects each edge that led to it to each of its successors. */
export function bypassNode(graph: Graph, id: string): Graph {
  const targets = graph.edges.filter((edge) => edge.source === id && !isErrorEdge(edge)).map(({ target }) => target)
  return graph.edges
    .filter(({ target }) => target === id)
    .flatMap((edge) => targets.map((target) => ({ ...edge, target })))
    .reduce(
      connectNodes,
      removeNodes(graph, (other) => other === id),
    )
}
