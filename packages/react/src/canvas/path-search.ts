// A* for an orthogonal path, on the grid of lines that run beside the obstacles.
import { getBottom, getRight, type Point, type Rect } from "./rects.ts"

/** Right, down, left, up. */
const STEPS = [
  [1, 0],
  [0, 1],
  [-1, 0],
  [0, -1],
] as const
export const [RIGHT, DOWN] = [0, 1]
const BEND_COST = 40
/** Above 1, the search expands far fewer states, and its path may be slightly longer than the shortest. */
const HEURISTIC_WEIGHT = 1.4
/** Distances from an obstacle. There are two, so that two paths can pass it side by side. */
const LANE_OFFSETS = [14, 26]

interface State {
  readonly column: number
  readonly row: number
  readonly direction: number
  readonly cost: number
  readonly estimate: number
  readonly previous?: State
}

interface Search {
  readonly start: Point
  readonly startDirection: number
  /** The path leaves it downwards. */
  readonly end: Point
  readonly obstacles: readonly Rect[]
  /** The cost of a segment on top of its length. `Infinity` forbids it. */
  readonly getPenalty: (from: Point, to: Point) => number
  /** Decremented for each expanded state. The search fails at 0. */
  readonly budget: { stateCount: number }
}

const listLanes = (ends: number[], ranges: (readonly [number, number])[]) =>
  [
    ...new Set([...ends, ...ranges.flatMap(([min, max]) => LANE_OFFSETS.flatMap((by) => [min - by, max + by]))]),
  ].toSorted((a, b) => a - b)

export const getDistance = (a: Point, b: Point) => Math.abs(a.x - b.x) + Math.abs(a.y - b.y)

export function searchPath({ start, startDirection, end, obstacles, getPenalty, budget }: Search): Point[] | undefined {
  const xs = listLanes(
    [start.x, end.x],
    obstacles.map((rect) => [rect.x, getRight(rect)]),
  )
  const ys = listLanes(
    [start.y, end.y],
    obstacles.map((rect) => [rect.y, getBottom(rect)]),
  )
  const getPoint = ({ column, row }: Pick<State, "column" | "row">) => ({ x: xs[column]!, y: ys[row]! })
  /** Sorted by descending estimate. */
  const open: State[] = [
    { column: xs.indexOf(start.x), row: ys.indexOf(start.y), direction: startDirection, cost: 0, estimate: 0 },
  ]
  const closed = new Set<number>()
  for (let state = open.pop(); state && budget.stateCount > 0; state = open.pop()) {
    const key = (state.row * xs.length + state.column) * STEPS.length + state.direction
    if (closed.has(key)) continue
    closed.add(key)
    budget.stateCount--
    const point = getPoint(state)
    if (getDistance(point, end) === 0 && state.direction !== (DOWN ^ 2)) {
      const path: Point[] = []
      for (let step: State | undefined = state; step; step = step.previous) path.push(getPoint(step))
      return path.toReversed()
    }
    for (const [direction, [dx, dy]] of STEPS.entries()) {
      const [column, row] = [state.column + dx, state.row + dy]
      if (direction === (state.direction ^ 2) || xs[column] === undefined || ys[row] === undefined) continue
      const next = getPoint({ column, row })
      const bendCost = direction === state.direction ? 0 : BEND_COST
      const cost = state.cost + getDistance(point, next) + bendCost + getPenalty(point, next)
      if (cost === Infinity) continue
      const estimate = cost + HEURISTIC_WEIGHT * getDistance(next, end)
      const index = open.findLastIndex((other) => other.estimate >= estimate) + 1
      open.splice(index, 0, { column, row, direction, cost, estimate, previous: state })
    }
  }
  return undefined
}
