import { getCenter, type Rect } from "../../canvas/rects.ts"
import type { Graph } from "../../graph/model.ts"

export const ARROW_VECTORS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] } as const

/** The node that an arrow key leads to from `id`: along an edge if one runs that way, and otherwise the nearest. */
export function findNeighbor(
  graph: Graph,
  cards: ReadonlyMap<string, Rect>,
  id: string,
  [dx, dy]: readonly [number, number],
) {
  const getTop = (card: Rect) => ({ x: getCenter(card).x, y: card.y })
  const from = getTop(cards.get(id)!)
  const linkedIds = new Set(
    graph.edges.flatMap(({ source, target }) => (source === id ? [target] : target === id ? [source] : [])),
  )
  const candidates = [...cards].flatMap(([otherId, card]) => {
    const [x, y] = [getTop(card).x - from.x, getTop(card).y - from.y]
    const [along, across] = [x * dx + y * dy, Math.abs(x * dy + y * dx)]
    return along > 0
      ? [{ id: otherId, isLinked: dy !== 0 && linkedIds.has(otherId), distance: along + 3 * across }]
      : []
  })
  return candidates.toSorted((a, b) => Number(b.isLinked) - Number(a.isLinked) || a.distance - b.distance)[0]?.id
}
