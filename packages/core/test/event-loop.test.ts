// Large graphs and values are handled in slices, and are traversed no more often than necessary.
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { createEngine } from "weft-sdk/engine"
import { countIterations } from "../../../test/support/event-loop.ts"
import { graph, node, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { NODES_PER_TICK } from "../src/engine/driver/GraphExecutor.ts"
import { compileGraph, compileTextInSlices } from "../src/graph/compile.ts"
import { estimateSize } from "../src/values/json-size.ts"
import { toStored } from "../src/values/json.ts"

const createIds = (length) => Array.from({ length }, (_, index) => `n${index}`)
const createChain = (length, config = {}) =>
  graph(Object.fromEntries(createIds(length).map((id) => [id, node("passthrough", config)])))

it("starts the nodes and the calls of a fan-out over several event loop iterations, in their order", async () => {
  const ids = createIds(3 * NODES_PER_TICK)
  const nodes = Object.fromEntries(ids.map((id) => [id, tool("record", { id })]))
  const fanOut = compileGraph(
    graph({ ...nodes, all: node("aggregate") }, `${ids.map((id) => `t>${id}>all`).join(" ")} all>o`),
  )
  const getIterationCount = countIterations()
  const calls = []
  const record = ({ id }) => calls.push({ id, iteration: getIterationCount() })
  await createEngine(createTestConfig({ tools: { record } })).run({ graph: fanOut })

  expect(calls.map(({ id }) => id)).toEqual(ids)
  expect(calls[0].iteration).toBeGreaterThanOrEqual(3)
  for (const group of Map.groupBy(calls, ({ iteration }) => iteration).values())
    expect(group.length).toBeLessThanOrEqual(512)
})

it("completes a long chain of pure nodes before a sibling's call starts, although it yields", async () => {
  const ids = createIds(2 * NODES_PER_TICK)
  const nodes = Object.fromEntries(ids.map((id) => [id, node("passthrough")]))
  const race = graph({ call: tool("answer"), ...nodes, first: node("race") }, `t>call>first t>${ids.join(">")}>first>o`)
  const engine = createEngine(createTestConfig({ tools: { answer: () => "call" } }))
  expect((await engine.run({ graph: race, triggerInput: "chain" })).output).toBe("chain")
})

it("compiles a large graph in slices, once for all concurrent callers, and a small one without a yield", async () => {
  const text = JSON.stringify(createChain(2000))
  const getIterationCount = countIterations()
  expect(Effect.runSync(compileTextInSlices(JSON.stringify(createChain(50)))).nodeCount).toBe(52)
  const [first, second] = await Promise.all([1, 2].map(() => Effect.runPromise(compileTextInSlices(text))))
  expect(getIterationCount()).toBeGreaterThan(5)
  expect(first).toBe(second)
  expect(first.graph).toEqual(compileGraph(JSON.parse(text)).graph)
})

it("rejects a large invalid graph for each concurrent caller, and again later", async () => {
  const invalid = createChain(1000)
  invalid.edges.push({ id: "stray", source: "n1", target: "missing" })
  const compile = () => Effect.runPromise(Effect.flip(compileTextInSlices(JSON.stringify(invalid))))
  for (const error of [...(await Promise.all([compile(), compile()])), await compile()])
    expect(error.message).toContain(`the target "missing" is not a node`)
})

it("copies a large input and a large result in separate event loop iterations", async () => {
  const engine = createEngine(createTestConfig())
  const getIterationCount = countIterations()
  await engine.run({ graph: createChain(1), triggerInput: { text: "x" } })
  const smallCount = getIterationCount()
  await engine.run({ graph: createChain(1), triggerInput: { text: "x".repeat(2 ** 20) } })
  expect(smallCount).toBe(0)
  expect(getIterationCount()).toBeGreaterThanOrEqual(4)
})

it("neither measures a stored value again, nor reads it twice to copy it", () => {
  const stored = toStored({ rows: Array.from({ length: 3 }, () => ({ text: "x".repeat(2 ** 20) })) }, "input")
  let readCount = 0
  const { text } = stored.rows[2]
  Object.defineProperty(stored.rows[2], "text", { enumerable: true, get: () => (readCount++, text) })
  expect(estimateSize({ wrapped: stored.rows })).toBeGreaterThan(3 * 2 ** 20)
  expect(readCount).toBe(0)
  toStored(stored, "result")
  expect(readCount).toBe(1)
})
