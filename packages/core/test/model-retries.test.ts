import { APICallError } from "ai"
import { expect, it } from "vitest"
import { runWorkflowUnderConditions } from "weft-sdk/eval"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"

const createOverload = (responseHeaders = {}) =>
  new APICallError({ message: "Overloaded", url: "", requestBodyValues: {}, statusCode: 503, responseHeaders })

/** Runs on a clock that jumps to each timer, and lists the delays of the `retry` events. */
async function runWithFailures(error, { failureCount = Infinity, json = graph({ a: agent() }) } = {}) {
  const events = []
  let callCount = 0
  const outcome = await runWorkflowUnderConditions({
    graph: json,
    config: createTestConfig({ model: () => (++callCount > failureCount ? "Back." : error) }),
    skipDelays: false,
    onEvent: (event) => event.type === "retry" && events.push(event),
  }).catch((failure) => failure)
  return { outcome, callCount, events, delays: events.map(({ delayMs }) => delayMs) }
}
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0)

it.each([{}, { "retry-after": "0" }])("retries an outage with %j for five minutes, with jitter", async (headers) => {
  const { outcome, delays, callCount } = await runWithFailures(createOverload(headers))
  expect([outcome._tag, callCount]).toEqual(["ModelError", delays.length + 1])
  expect([sum(delays) >= 300_000, sum(delays.slice(0, -1)) < 300_000]).toEqual([true, true])
  const ratios = delays.map((delayMs, index) => delayMs / Math.min(2000 * 2 ** index, 30_000))
  expect(ratios.filter((ratio) => ratio < 1 || ratio > 1.25)).toEqual([])
  expect(new Set(ratios).size).toBeGreaterThan(5)
})

it("completes once the provider has recovered, and reports each retry", async () => {
  const { outcome, events } = await runWithFailures(createOverload(), { failureCount: 6 })
  expect(outcome.output).toEqual({ text: "Back." })
  expect(events).toMatchObject(
    [1, 2, 3, 4, 5, 6].map((attempt) => ({ path: "a", modelId: "model", attempt, error: { statusCode: 503 } })),
  )
})

it("waits at least as long as Retry-After asks", async () => {
  const { delays } = await runWithFailures(createOverload({ "retry-after": "120" }))
  expect(delays.map((delayMs) => delayMs >= 120_000 && delayMs <= 127_500)).toEqual([true, true, true])
})

it("follows a node's own retries exactly", async () => {
  const json = graph({ a: agent({}, { execution: { retries: { limit: 2, delayMs: 100 } } }) })
  expect((await runWithFailures(createOverload({ "retry-after": "0" }), { json })).delays).toEqual([100, 200])
})

it("retries an error of unknown cause three times, and a bug in the model's setup never", async () => {
  expect((await runWithFailures(new Error("Unexpected."))).delays).toEqual([2000, 4000, 8000])
  expect((await runWithFailures(new TypeError("options.x is not a function"))).callCount).toBe(1)
})

it("stops retrying when the run fails elsewhere", async () => {
  const nodes = { a: agent(), w: node("wait", { delayMs: 3000 }), f: tool("fail", { message: "Declined." }) }
  const { outcome, callCount } = await runWithFailures(createOverload(), { json: graph(nodes, "t>a>o t>w>f") })
  expect([outcome._tag, callCount]).toEqual(["ToolError", 2])
})
