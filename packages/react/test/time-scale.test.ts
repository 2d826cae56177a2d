import { expect, it } from "vitest"
import { formatDuration } from "../src/kit/format.ts"
import { createTimeScale, measureTree } from "../src/viewer/trace/scale.ts"

const DAY_MS = 86_400_000
const createNode = (startedAt, finishedAt, isWait = false) => ({ startedAt, finishedAt, isWait, children: [] })

it("shortens a wait of a day, so that the steps around it keep most of the width", () => {
  const nodes = [createNode(0, 100), createNode(100, DAY_MS, true), createNode(DAY_MS, DAY_MS + 100)]
  const { range, idleIntervals } = measureTree(nodes, 2 * DAY_MS)
  expect(idleIntervals).toEqual([[100, DAY_MS]])
  const { locate, ticks } = createTimeScale(range, idleIntervals)
  expect([0, 100, DAY_MS, DAY_MS + 100].map((time) => Math.round(100 * locate(time)))).toEqual([0, 45, 55, 100])
  expect(ticks.map(locate)).toEqual(ticks.map(locate).toSorted((a, b) => a - b))
  expect(createTimeScale(range, []).locate(100)).toBeCloseTo(0)
})

it("shortens no time in which a step works, and measures an open wait until now", () => {
  const { range, idleIntervals } = measureTree([createNode(0, null, true), createNode(0, 60_000)], DAY_MS)
  expect([range, idleIntervals]).toEqual([[0, DAY_MS], [[60_000, DAY_MS]]])
})

it("writes a duration of two days or more in days", () => {
  expect([47, 60, 72].map((hours) => formatDuration(hours * 3_600_000))).toEqual(["47.0 h", "2.5 days", "3 days"])
})
