// Routes edges around cards, and positions their labels and buttons where nothing else is drawn.
import type { GraphEdge } from "weft-sdk/graph"
import { ROW_GAP } from "../graph/layout.ts"
import { isErrorEdge } from "../graph/model.ts"
import { type Card, ERROR_OUTLET_Y, OUTLET_LABEL } from "./geometry.ts"
import { DOWN, getDistance, RIGHT, searchPath } from "./path-search.ts"
import {
  centerRect,
  getBottom,
  getCenter,
  getRight,
  inflateRect,
  type Point,
  type Rect,
  RectIndex,
  spanPoints,
} from "./rects.ts"
import { measureText } from "./text-metrics.ts"

export interface Route {
  /** The corners of an orthogonal path from the outlet to the top of the target. */
  readonly points: readonly Point[]
  readonly label?: Rect & { readonly text: string }
  readonly button: Rect
}

type Segment = Rect & { readonly edge: GraphEdge; readonly isVertical: boolean }
/** An edge crosses a soft obstacle if the detour is long. */
type Obstacle = Rect & { readonly isSoft: boolean }

/** The straight length at each end of an edge. It exceeds `CLEARANCE`. */
const STUB_LENGTH = 12
/** Covers a card's mark, which overhangs its top. */
const CLEARANCE = 10
/** An edge that is this near to straight meets its target off center, instead of bending twice. */
const MAX_SNAP_DISTANCE = 5
const BUTTON_SIZE = 18
/** From an unconnected outlet to the center of its button. */
const OUTLET_BUTTON_OFFSET = 19
const SOFT_OBSTACLE_PENALTY = 400
const SHARED_LANE_PENALTY = 120
const LANE_SHIFTS = [0, 7, -7, 14, -14]
/** How far beyond its ends an edge's search reaches, on the first attempt and on the second. */
const SEARCH_MARGINS = [80, 800]
/** Bound the time that a tangled graph takes. An edge whose search exceeds either is drawn without a detour. */
const MAX_STATE_COUNT = { edge: 6000, graph: 40_000 }

const listSegments = (points: readonly Point[]) => points.slice(1).map((to, i) => [points[i]!, to] as const)

function removeCollinearPoints(points: readonly Point[]): Point[] {
  const distinct = points.filter((point, i) => i === 0 || getDistance(point, points[i - 1]!) > 0)
  return distinct.filter((_, i) => {
    const [before, after] = [distinct[i - 1], distinct[i + 1]]
    return !before || !after || (before.x !== after.x && before.y !== after.y)
  })
}

/** Edges may share a lane where that cannot be misread: from one outlet, or into one node. */
const canShareLane = (a: GraphEdge, b: GraphEdge) =>
  a.target === b.target || (a.source === b.source && a.on === b.on && a.condition === b.condition)

class Router {
  readonly #obstacles = new RectIndex<Obstacle>()
  readonly #segments = new RectIndex<Segment>()
  #remainingStateCount = MAX_STATE_COUNT.graph

  constructor(cards: Iterable<Card>) {
    for (const card of cards) {
      // A note may lie behind other cards.
      this.#obstacles.addItem({ ...inflateRect(card, CLEARANCE), isSoft: card.isNote })
      for (const { x, isConnected } of card.outlets) {
        const center = { x: card.x + x, y: getBottom(card) + OUTLET_BUTTON_OFFSET }
        if (!isConnected) this.#obstacles.addItem({ ...centerRect(center, BUTTON_SIZE + 4), isSoft: true })
      }
    }
  }

  #getPenalty(edge: GraphEdge, from: Point, to: Point): number {
    const rect = spanPoints(from, to)
    const obstacles = this.#obstacles.findIntersecting(rect)
    if (obstacles.some(({ isSoft }) => !isSoft)) return Infinity
    const isShared = this.#segments
      .findIntersecting(rect)
      .some((other) => other.isVertical === (from.x === to.x) && !canShareLane(edge, other.edge))
    return obstacles.length * SOFT_OBSTACLE_PENALTY + (isShared ? SHARED_LANE_PENALTY : 0)
  }

  #findPath(edge: GraphEdge, start: Point, end: Point): Point[] {
    const getPenalty = (from: Point, to: Point) => this.#getPenalty(edge, from, to)
    const buildPath = (y: number) => [start, { x: start.x, y }, { x: end.x, y }, end]
    const inset = Math.min(ROW_GAP / 2 - STUB_LENGTH, (end.y - start.y) / 2)
    const preferredYs = isErrorEdge(edge) && end.x >= start.x ? [start.y] : [start.y + inset, end.y - inset]
    // Most edges need at most one horizontal segment.
    for (const y of preferredYs.flatMap((preferredY) => LANE_SHIFTS.map((shift) => preferredY + shift))) {
      if (y < start.y || y > end.y) continue
      if (listSegments(buildPath(y)).every(([from, to]) => getPenalty(from, to) === 0)) return buildPath(y)
    }
    const isEnclosed = [start, end].some((point) => getPenalty(point, point) === Infinity)
    for (const margin of isEnclosed || this.#remainingStateCount <= 0 ? [] : SEARCH_MARGINS) {
      const budget = { stateCount: MAX_STATE_COUNT.edge }
      const obstacles = this.#obstacles
        .findIntersecting(inflateRect(spanPoints(start, end), margin))
        .map((rect) => inflateRect(rect, rect.isSoft ? -CLEARANCE - 2 : -CLEARANCE))
      const path = searchPath({
        start,
        startDirection: isErrorEdge(edge) ? RIGHT : DOWN,
        end,
        obstacles,
        getPenalty,
        budget,
      })
      this.#remainingStateCount -= MAX_STATE_COUNT.edge - budget.stateCount
      if (path) return path
    }
    return buildPath((start.y + end.y) / 2)
  }

  routeEdge(edge: GraphEdge, source: Card, target: Card): Point[] {
    const outletX = source.outlets.find(({ condition }) => condition === edge.condition)?.x ?? source.width / 2
    const from = isErrorEdge(edge)
      ? { x: getRight(source), y: source.y + ERROR_OUTLET_Y }
      : { x: source.x + outletX, y: getBottom(source) }
    const centerX = getCenter(target).x
    const to = { x: Math.abs(centerX - from.x) <= MAX_SNAP_DISTANCE ? from.x : centerX, y: target.y }
    const start = isErrorEdge(edge) ? { ...from, x: from.x + STUB_LENGTH } : { ...from, y: from.y + STUB_LENGTH }
    const points = removeCollinearPoints([from, ...this.#findPath(edge, start, { ...to, y: to.y - STUB_LENGTH }), to])
    for (const [a, b] of listSegments(points))
      this.#segments.addItem({ ...inflateRect(spanPoints(a, b), 3), edge, isVertical: a.x === b.x })
    return points
  }

  /** Reserves a rect on the path, or else beside it, as near its middle as is free of cards, edges and other rects. */
  reserveRect(edge: GraphEdge, points: readonly Point[], width: number, height: number, canOffset: boolean): Rect {
    const candidates = samplePath(points).map((point) => centerRect(point, width, height))
    const offsets = [
      [width / 2 + 4, 0],
      [-width / 2 - 4, 0],
      [0, -height / 2 - 2],
      [0, height / 2 + 2],
    ] as const
    if (canOffset)
      candidates.push(
        ...offsets.flatMap(([dx, dy]) => candidates.map((rect) => ({ ...rect, x: rect.x + dx, y: rect.y + dy }))),
      )
    const isUncovered = (rect: Rect) => this.#obstacles.findIntersecting(rect).length === 0
    const isUncrossed = (rect: Rect) => this.#segments.findIntersecting(rect).every((other) => other.edge === edge)
    const reserved =
      candidates.find((rect) => isUncovered(rect) && isUncrossed(rect)) ??
      candidates.find(isUncovered) ??
      candidates[0]!
    this.#obstacles.addItem({ ...reserved, isSoft: true })
    return reserved
  }
}

const MAX_SAMPLE_COUNT = 40

/** Points along a path, from its middle outwards. */
function samplePath(points: readonly Point[]): Point[] {
  const segments = listSegments(points)
  const length = segments.reduce((sum, [from, to]) => sum + getDistance(from, to), 0)
  const step = Math.max(8, length / MAX_SAMPLE_COUNT)
  function getPointAt(distance: number): Point {
    for (const [from, to] of segments) {
      if (distance <= getDistance(from, to))
        return { x: from.x + Math.sign(to.x - from.x) * distance, y: from.y + Math.sign(to.y - from.y) * distance }
      distance -= getDistance(from, to)
    }
    return points[0]!
  }
  const samples = [getPointAt(length / 2)]
  for (let offset = step; offset < length / 2; offset += step)
    samples.push(getPointAt(length / 2 + offset), getPointAt(length / 2 - offset))
  return samples
}

/** By edge id. An edge with a missing end has no route. */
export function routeEdges(edges: readonly GraphEdge[], cards: ReadonlyMap<string, Card>): Map<string, Route> {
  const router = new Router(cards.values())
  return new Map(
    edges
      .filter(({ source, target }) => cards.has(source) && cards.has(target))
      .map((edge) => ({ edge, points: router.routeEdge(edge, cards.get(edge.source)!, cards.get(edge.target)!) }))
      .map(({ edge, points }) => {
        if (!isErrorEdge(edge)) return { edge, points }
        const text = edge.condition ?? "error"
        const width = measureText(text, OUTLET_LABEL) + 8
        return { edge, points, label: { ...router.reserveRect(edge, points, width, 16, true), text } }
      })
      .map(({ edge, ...route }) => [
        edge.id,
        { ...route, button: router.reserveRect(edge, route.points, BUTTON_SIZE, BUTTON_SIZE, false) },
      ]),
  )
}
