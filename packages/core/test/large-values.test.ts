import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { z } from "zod"
import { step, workflow } from "weft-sdk/engine"
import { countIterations } from "../../../test/support/event-loop.ts"
import { isOversized } from "../src/values/json-size.ts"
import { copyLazily } from "../src/values/lazy-copy.ts"
import { filterInSlices, mapInSlices, SLICE_WEIGHT } from "../src/values/slices.ts"

const createRows = (length) => Array.from({ length }, (_, id) => ({ id, tags: ["a"] }))
const any = z.any()
const passOn = step({ id: "pass", input: any, output: any, execute: ({ input }) => input })
const runBranch = (predicate, input) =>
  workflow({ id: "flow", input: any, output: any })
    .branch([[predicate, passOn]], step({ id: "otherwise", input: any, output: any, execute: () => "otherwise" }))
    .commit()
    .run(input)

it("runs one slice of a loop in each event loop iteration", async () => {
  const getIterationCount = countIterations()
  const rows = createRows(2.5 * SLICE_WEIGHT)
  const iterations = await Effect.runPromise(mapInSlices(rows, getIterationCount))
  const getSliceSizes = (values) => [...Map.groupBy(values, (value) => value).values()].map(({ length }) => length)
  expect(getSliceSizes(iterations)).toEqual([SLICE_WEIGHT, SLICE_WEIGHT, SLICE_WEIGHT / 2])
  const weighted = mapInSlices(rows.slice(0, 5), getIterationCount, () => SLICE_WEIGHT / 2)
  expect(getSliceSizes(await Effect.runPromise(weighted))).toEqual([2, 2, 1])
  expect(await Effect.runPromise(filterInSlices(rows, (_, index) => index === SLICE_WEIGHT))).toEqual([
    rows[SLICE_WEIGHT],
  ])
})

it("copies only the parts of a large value that are read", () => {
  let readCount = 0
  const rows = Array.from({ length: 5000 }, () => ({
    get id() {
      return ++readCount
    },
  }))
  const copy = copyLazily({ rows })
  expect([copy.rows.length, readCount]).toEqual([5000, 0])
  expect([copy.rows[7].id, copy.rows[7].id, readCount]).toEqual([1, 1, 1])
})

it.each([
  ["assignment", ({ rows }) => (rows[0].tags[0] = "b")],
  ["sorting", ({ rows }) => rows.sort((a, b) => b.id - a.id)[0].tags.pop()],
  ["removal", ({ rows }) => rows.splice(5, 5).map((row) => delete row.id)],
  ["a spread", ({ rows }) => [...rows][9].tags.push("b")],
  ["a descriptor", ({ rows }) => Object.getOwnPropertyDescriptor(rows, 3).value.tags.push("b")],
  ["a frozen array", ({ rows }) => Object.freeze(rows)[3].tags.push("b")],
  ["a read-only element", ({ rows }) => Object.defineProperty(rows, 3, { writable: false })[3].tags.push("b")],
  ["structuredClone", ({ rows }) => rows.pop() && structuredClone(rows).length === 1999],
])("keeps a large value intact when a predicate changes it through %s", async (_name, change) => {
  expect(await runBranch((value) => Boolean(change(value)), { rows: createRows(2000) })).toEqual({
    rows: createRows(2000),
  })
})

it("gives a predicate a large value that equals the original", async () => {
  const text = JSON.stringify({ rows: createRows(2000) }).replace('"rows"', '"__proto__":{"id":1},"rows"')
  const isEqual = (value) => Array.isArray(value.rows) && JSON.stringify(value) === text
  expect(await runBranch(isEqual, JSON.parse(text))).not.toBe("otherwise")
})

it("rejects an oversized input before its schema reads it, and stops measuring at the limit", async () => {
  let [parseCount, readCount] = [0, 0]
  const text = "x".repeat(2 ** 20)
  const createPart = () => ({
    get text() {
      readCount++
      return text
    },
  })
  const input = z.any().refine(() => ++parseCount)
  const flow = workflow({ id: "flow", input, output: any }).then(passOn).commit()
  await expect(flow.run(Array.from({ length: 1000 }, createPart))).rejects.toThrow("larger than 64 MiB")
  expect([parseCount, readCount]).toEqual([0, 64])
})

it("leaves a circular input to its schema, which may drop the cycle", () => {
  const order = { text: "x".repeat(2 ** 20), lines: [] }
  order.lines.push({ order }, { order })
  expect(isOversized(order)).toBe(false)
})
