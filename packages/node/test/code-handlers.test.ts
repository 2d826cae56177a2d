import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { expect, it } from "vitest"
import { step, tool, workflow } from "weft-sdk"
import { replayRun } from "weft-sdk/eval"
import { z } from "zod"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { getRejection, waitForOpenWaits, waitForStatus } from "../../../test/conformance/wait.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

class Declined extends Schema.TaggedError<Declined>()("Declined", { limit: Schema.Finite }) {}
class Expired extends Schema.TaggedError<Expired>()("Expired", {}) {}

const numbers = { input: z.number(), output: z.number() }
const start = (id, settings = {}) => workflow({ id, input: z.unknown(), output: z.unknown(), ...settings })
const charge = step({
  id: "charge",
  ...numbers,
  errors: [Declined, Expired],
  execute: ({ input }) =>
    input > 100 ? Effect.fail(new Declined({ limit: 100 })) : input < 0 ? Effect.fail(new Expired()) : input,
})
const double = step({ id: "double", ...numbers, execute: ({ input }) => input * 2 })

it("gives a handler the declared error as an instance, and lets its output stand in", async () => {
  const onError = ({ error, input }) => (error.reason instanceof Declined ? error.reason.limit : -input)
  const flow = start("flow").then(charge, { onError }).then(double).commit()
  expect(await Promise.all([5, 500, -3].map((amount) => flow.run(amount)))).toEqual([10, 200, 6])
})

it("handles only the tags that it names, with a step that several nodes share", async () => {
  const input = z.object({ error: z.object({ reason: z.object({ limit: z.number() }) }) })
  const cap = step({ id: "cap", input, output: z.number(), execute: ({ input }) => input.error.reason.limit })
  const options = { onError: { Declined: cap } }
  const flow = start("flow")
    .then(charge, options)
    .then(double)
    .then(charge, { id: "again", ...options })
    .commit()
  expect(await flow.run(500)).toBe(100)
  expect(await getRejection(flow.run(-1))).toMatchObject({ nodeId: "charge", reason: { _tag: "Expired" } })
})

it("handles the failure of each item, and of a child workflow", async () => {
  const child = start("child").then(charge).commit()
  const flow = start("flow")
    .foreach(child, { onError: { Declined: ({ error }) => error.reason instanceof Declined } })
    .commit()
  expect(await flow.run([1, 500])).toEqual([1, true])
})

it("loops with the state, and keeps both across a checkpoint and a new worker", async () => {
  const state = z.object({ seen: z.array(z.number()).default([]) })
  const [executions, indexes] = [[], []]
  const count = step({
    id: "count",
    ...numbers,
    state,
    execute({ input, setState }) {
      executions.push(input)
      setState(({ seen }) => ({ seen: [...seen, input] }))
      return input + 1
    },
  })
  const report = step({
    id: "report",
    input: z.number(),
    output: z.unknown(),
    state,
    execute: ({ state }) => state.seen,
  })
  const flow = start("flow", { state })
    .doUntil(count, (_output, { state, index }) => (indexes.push(index), state.seen.length === 9))
    .approval()
    .then(report)
    .commit()
  const first = await openWeft({}, { definitions: [flow] })
  const { id } = await flow.trigger(0)
  const [wait] = await waitForOpenWaits(first, { id })
  await first.close()
  const second = await openWeft({}, { definitions: [flow], database: first.database })
  await second.decide(wait.id, { approved: true })
  const expected = [0, 1, 2, 3, 4, 5, 6, 7, 8]
  expect([await second.getRun(id).result(), executions, indexes]).toEqual([expected, expected, expected])
})

it("hands the limit of a loop to its handler", async () => {
  const onError = { LoopLimitError: ({ error, input }) => [input, error.lastOutput] }
  const flow = start("flow")
    .doUntil(double, () => false, { maxIterations: 3, onError })
    .commit()
  expect(await flow.run(1)).toEqual([1, 8])
})

it("undoes with a step, a tool and a function, each given the input and the output", async () => {
  const undone = []
  const state = z.object({ user: z.string().default("nobody") })
  const undoSchemas = { input: z.object({ input: z.number(), output: z.number() }), output: z.unknown() }
  const signIn = step({
    id: "signIn",
    ...numbers,
    state,
    execute: ({ input, setState }) => (setState({ user: "u1" }), input),
  })
  const byStep = step({
    id: "byStep",
    ...undoSchemas,
    state,
    execute: ({ input, state }) => undone.push({ ...input, ...state }),
  })
  const byTool = tool({ id: "byTool", ...undoSchemas, execute: (input) => undone.push(input) })
  const child = start("child", { state }).then(signIn).then(double, { compensate: byStep }).commit()
  const flow = start("flow")
    .then(double, { compensate: byTool })
    .invoke(child)
    .doUntil(double, (output) => output > 200, { id: "again", compensate: (write) => undone.push(write) })
    .then(charge)
    .commit()
  const weft = await openWeft({}, { definitions: [flow] })
  const run = weft.getRun((await flow.trigger(20)).id)
  expect(await getRejection(run.result())).toMatchObject({ reason: { _tag: "Declined" } })
  const expected = [
    { input: 160, output: 320 },
    { input: 80, output: 160 },
    { input: 40, output: 80, user: "u1" },
    { input: 20, output: 40 },
  ]
  expect(undone).toEqual(expected)

  const fixture = await run.fixture()
  const replay = await replayRun({ fixture, definitions: [flow] })
  expect(replay).toMatchObject({ divergence: undefined, error: { message: (await run.status()).error } })
  const graph = structuredClone(fixture.graph)
  delete graph.nodes.find(({ id }) => id === "double").config.compensation
  expect((await replayRun({ fixture, graph, definitions: [flow] })).divergences).toContainEqual(
    expect.objectContaining({ path: "double", kind: "compensation" }),
  )
  expect(undone).toEqual(expected)
})

it("rejects a compensation that could not run as one call", () => {
  const child = start("child").then(double).commit()
  expect(() => start("flow").then(double, { compensate: child }).commit()).toThrow(
    'has an invalid compensate for "double"',
  )
  expect(() => start("flow").then(double, { onError: "ignore" }).commit()).toThrow("not a step()")
})

it("asks for an approval only when its condition holds", async () => {
  const flow = start("flow")
    .approval({ when: (amount) => amount > 100, summary: (amount) => `Pay ${Number(amount)}` })
    .then(double)
    .commit()
  const weft = await openWeft({}, { definitions: [flow] })
  expect(await flow.triggerAndWait(5)).toBe(10)
  const [approved, denied] = [await flow.trigger(500), await flow.trigger(600)]
  const [wait] = await waitForOpenWaits(weft, approved)
  expect(wait.summary).toBe("Pay 500")
  await weft.decide(wait.id, { approved: true })
  await weft.decide((await waitForOpenWaits(weft, denied))[0].id, { approved: false })
  await Promise.all([collectEvents(approved), waitForStatus(denied, "failed")])
  expect([await approved.result(), (await weft.listRuns()).length]).toEqual([1000, 3])
})
