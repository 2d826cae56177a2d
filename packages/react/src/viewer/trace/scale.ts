// The time axis. A wait may last for days and would hide every other bar, so idle time can be shortened.
import type { TraceNode } from "./tree.ts"

type Interval = readonly [start: number, end: number]

export interface TimeScale {
  /** The position of a time, from 0 to 1. */
  readonly locate: (time: number) => number
  /** The idle intervals that are drawn shorter than they are. */
  readonly gaps: readonly Interval[]
  /** The times to label. */
  readonly ticks: readonly number[]
}

const MIN_GAP_MS = 2000
const MAX_GAPS = 12
/** The width of one gap, and at most of all gaps, as a fraction of the width of the other time. */
const GAP_WIDTH = 0.12
const MAX_GAPS_WIDTH = 0.5
const TICK_COUNT = 6
const MIN_TICK_DISTANCE = 0.12

/** The first and last time of `nodes`, and their longest intervals in which something waits and nothing else works. */
export function measureTree(roots: readonly TraceNode[], now: number) {
  let [start, end] = [Infinity, 0]
  const busy: Interval[] = []
  const waits: Interval[] = []
  function visitNode({ startedAt, finishedAt, retriedAt, isWait, children, childRunId }: TraceNode) {
    const interval = [startedAt, Math.max(finishedAt ?? now, startedAt)] as const
    start = Math.min(start, startedAt)
    end = Math.max(end, interval[1])
    if (retriedAt) waits.push([interval[1], Math.min(retriedAt, now)])
    if (isWait || (childRunId && children.length === 0)) waits.push(interval)
    else if (children.length === 0) busy.push(interval)
    for (const child of children) visitNode(child)
  }
  for (const root of roots) visitNode(root)
  const range: Interval = [Math.min(start, end), end]
  const longWaits = waits.filter(([from, to]) => to - from >= MIN_GAP_MS)
  if (longWaits.length === 0) return { range, idleIntervals: [] }

  const idle: Interval[] = []
  let busyUntil = start
  for (const [from, to] of [...busy.toSorted((a, b) => a[0] - b[0]), [end, end] as const]) {
    if (from - busyUntil >= MIN_GAP_MS) idle.push([busyUntil, from])
    busyUntil = Math.max(busyUntil, to)
  }
  const idleIntervals = idle
    .filter(([from, to]) =>
      longWaits.some((wait) => Math.min(to, wait[1]) - Math.max(from, wait[0]) >= (to - from) / 2),
    )
    .toSorted((a, b) => b[1] - b[0] - (a[1] - a[0]))
    .slice(0, MAX_GAPS)
    .toSorted((a, b) => a[0] - b[0])
  return { range, idleIntervals }
}

const TICK_STEPS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500]
  .concat([1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1000))
  .concat([1, 2, 3, 6, 12, 24].map((hours) => hours * 3_600_000))

export function createTimeScale([start, end]: Interval, idleIntervals: readonly Interval[]): TimeScale {
  const candidates = idleIntervals
    .map(([from, to]): Interval => [Math.max(from, start), Math.min(to, end)])
    .filter(([from, to]) => to > from)
  const sumLengths = (intervals: readonly Interval[]) => intervals.reduce((sum, [from, to]) => sum + to - from, 0)
  const busyMs = Math.max(end - start - sumLengths(candidates), 1)
  const gapMs = busyMs * Math.min(GAP_WIDTH, MAX_GAPS_WIDTH / candidates.length)
  const gaps = candidates.filter(([from, to]) => to - from > gapMs)
  const getOffset = (time: number) =>
    gaps.reduce((offset, [from, to]) => {
      const insideMs = Math.min(Math.max(time - from, 0), to - from)
      return offset - insideMs + (insideMs * gapMs) / (to - from)
    }, time - start)
  const width = getOffset(end) || 1
  const locate = (time: number) => Math.min(Math.max(getOffset(time) / width, 0), 1)

  const minStepMs = width / TICK_COUNT
  const stepMs = TICK_STEPS_MS.find((step) => step >= minStepMs) ?? Math.ceil(minStepMs / 86_400_000) * 86_400_000
  const ticks: number[] = []
  // Each stretch between two gaps has its own ticks.
  for (const [index, from] of [start, ...gaps.map((gap) => gap[1])].entries()) {
    for (let time = from; time <= (gaps[index]?.[0] ?? end); time += stepMs)
      if (ticks.length === 0 || locate(time) - locate(ticks.at(-1)!) >= MIN_TICK_DISTANCE) ticks.push(time)
  }
  return { locate, gaps, ticks }
}
