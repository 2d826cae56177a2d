// Positions new and resized cards, so that they cover nothing and move as few others as possible.
import type { Card } from "../../canvas/geometry.ts"
import { doRectsIntersect, getBottom, getRight, inflateRect, type Point, type Rect } from "../../canvas/rects.ts"
import { COLUMN_GAP, ROW_GAP } from "../../graph/layout.ts"
import type { Graph } from "../../graph/model.ts"

type Cards = ReadonlyMap<string, Card>

/** Cards that are nearer than this leave no lane for an edge. */
const MIN_GAP = 28

export const isTooClose = (a: Rect, b: Rect) => doRectsIntersect(inflateRect(a, MIN_GAP), b)
const translateRect = (rect: Rect, { x, y }: Point): Rect => ({ ...rect, x: rect.x + x, y: rect.y + y })

/** The offset that takes `rect` past `blocker`. */
const ESCAPES = {
  right: (rect: Rect, blocker: Rect) => ({ x: getRight(blocker) + COLUMN_GAP - rect.x, y: 0 }),
  left: (rect: Rect, blocker: Rect) => ({ x: blocker.x - COLUMN_GAP - getRight(rect), y: 0 }),
  down: (rect: Rect, blocker: Rect) => ({ x: 0, y: getBottom(blocker) + ROW_GAP - rect.y }),
  up: (rect: Rect, blocker: Rect) => ({ x: 0, y: blocker.y - ROW_GAP - getBottom(rect) }),
}
export type Direction = keyof typeof ESCAPES
export const ALL_DIRECTIONS = Object.keys(ESCAPES) as Direction[]

/** The shortest offset in one of `directions` that takes all of `rects` clear of `obstacles`. */
export function findFreeOffset(
  rects: readonly Rect[],
  obstacles: readonly Rect[],
  directions: readonly Direction[] = ["right"],
): Point {
  function findOffset(direction: Direction) {
    let offset = { x: 0, y: 0 }
    // Each step passes an obstacle for good. The bound is for coordinates so large that a step is lost to rounding.
    for (let stepCount = 0; stepCount < rects.length * obstacles.length; stepCount++) {
      const step = rects
        .values()
        .map((rect) => translateRect(rect, offset))
        .flatMap((rect) =>
          obstacles.filter((other) => isTooClose(rect, other)).map((other) => ESCAPES[direction](rect, other)),
        )
        .next().value
      if (!step) break
      offset = { x: offset.x + step.x, y: offset.y + step.y }
    }
    return offset
  }
  return directions.map(findOffset).toSorted((a, b) => Math.hypot(a.x, a.y) - Math.hypot(b.x, b.y))[0]!
}

export const moveNodes = (graph: Graph, positions: ReadonlyMap<string, Point>): Graph => ({
  ...graph,
  nodes: graph.nodes.map((node) => (positions.has(node.id) ? { ...node, position: positions.get(node.id) } : node)),
})

/** Moves cards down to at least `minYs`, and with them the successors and neighbors that they would otherwise reach. */
export function pushCardsDown(graph: Graph, cards: Cards, minYs: ReadonlyMap<string, number>): Graph {
  const outgoing = Map.groupBy(graph.edges, ({ source }) => source)
  const ys = new Map(minYs)
  const positions = new Map<string, Point>()
  for (const [id, card] of [...cards].toSorted(([, a], [, b]) => a.y - b.y)) {
    const y = ys.get(id) ?? card.y
    if (y <= card.y) continue
    positions.set(id, { x: card.x, y })
    for (const [otherId, other] of cards) {
      const gap = other.y - getBottom(card)
      const isInColumn = isTooClose(card, { ...other, y: card.y })
      if (gap < 0 || !(isInColumn || outgoing.get(id)?.some(({ target }) => target === otherId))) continue
      ys.set(otherId, Math.max(ys.get(otherId) ?? -Infinity, y + card.height + Math.min(gap, ROW_GAP)))
    }
  }
  return moveNodes(graph, positions)
}

/** Moves the cards that the card `id` has come too close to by growing from `oldCard`. */
export function clearGrownCard(graph: Graph, cards: Cards, id: string, oldCard: Card): Graph {
  const card = cards.get(id)!
  const affected = [...cards].filter(
    ([otherId, other]) => otherId !== id && isTooClose(card, other) && !doRectsIntersect(oldCard, other),
  )
  const movedCards = new Map(cards)
  const positions = new Map<string, Point>()
  const minYs = new Map<string, number>()
  for (const [otherId, other] of affected) {
    if (other.y >= getBottom(oldCard))
      minYs.set(otherId, getBottom(card) + Math.min(other.y - getBottom(oldCard), ROW_GAP))
    else if (card.width > oldCard.width && other.x >= getRight(oldCard)) {
      movedCards.delete(otherId)
      const position = { x: other.x + findFreeOffset([other], [...movedCards.values()]).x, y: other.y }
      movedCards.set(otherId, { ...other, ...position })
      positions.set(otherId, position)
    }
  }
  return pushCardsDown(moveNodes(graph, positions), movedCards, minYs)
}
