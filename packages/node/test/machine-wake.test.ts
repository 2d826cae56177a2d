import { DatabaseSync } from "node:sqlite"
import { expect, it } from "vitest"
import { defineMachine } from "weft-sdk/engine"
import { crashTest, replayRun } from "weft-sdk/eval"
import { waitForEventCount } from "../../../test/conformance/machine-checkpoints.ts"
import { waitForOpenWaits, waitForStatus } from "../../../test/conformance/wait.ts"
import { graph as buildGraph, loop, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig, IDEMPOTENT } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const postgres = usePostgres()
const FINAL = { type: "final" }
const COUNTER = defineMachine({
  events: { tick: null, stop: null },
  context: { n: "number" },
  machine: { initial: "a", states: { a: { on: { tick: "a", stop: "z" } }, z: FINAL } },
})

async function sendTicks(weft, run, from, to) {
  for (let n = from; n <= to; n++) await weft.getRun(run.id).sendChannel("tick", { n })
  await waitForEventCount(weft, run, to)
}

/** Opens a new worker on the same database, and returns the run's result and the rows that it took to wake it. */
async function wakeOnNewWorker(open, spec, weft, run) {
  await weft.close()
  const worker = await open(spec, { ...weft.location, worker: { pollMs: 600_000 } })
  const { driver } = worker.db
  const batch = driver.batch.bind(driver)
  let rowCount = 0
  driver.batch = async (...args) => {
    const results = await batch(...args)
    rowCount += results.flat().length
    return results
  }
  await worker.getRun(run.id).sendChannel("stop")
  return { result: await worker.getRun(run.id).result(), rowCount }
}

it.each([
  ["SQLite", openWeft],
  ["PostgreSQL", postgres.openWeft],
])("on %s, a wake reads as few rows after 1,000 events as after 40", async (_name, open) => {
  const rowCounts = []
  for (const eventCount of [40, 1000]) {
    const weft = await open()
    const run = await weft.start({ graph: COUNTER })
    await sendTicks(weft, run, 1, eventCount)
    const { result, rowCount } = await wakeOnNewWorker(open, {}, weft, run)
    expect(result.context.n).toBe(eventCount)
    rowCounts.push(rowCount)
  }
  expect(rowCounts[1]).toBeLessThanOrEqual(rowCounts[0] + 5)
  expect(rowCounts[0]).toBeLessThan(60)
})

it.each([
  ["SQLite", openWeft],
  ["PostgreSQL", postgres.openWeft],
])("on %s, a wake reads as few rows after 500 passes of a loop as after 20", async (_name, open) => {
  const rowCounts = []
  for (const passCount of [20, 500]) {
    const weft = await open()
    const count = loop(
      `sum = ${passCount}`,
      { a: tool("add", { a: ref("item", "sum"), b: 1 }) },
      { maxIterations: 500 },
    )
    const nodes = { count, stop: node("wait", { channel: "stop" }), o: output(ref("count")) }
    const run = await weft.start({ graph: buildGraph(nodes), triggerInput: { sum: 0 } })
    await waitForOpenWaits(weft, run)
    const { result, rowCount } = await wakeOnNewWorker(open, {}, weft, run)
    expect(result).toEqual({ sum: passCount })
    rowCounts.push(rowCount)
  }
  expect(rowCounts[1]).toBeLessThanOrEqual(rowCounts[0] + 5)
  expect(rowCounts[0]).toBeLessThan(60)
})

it("stores checkpoints although timers have overtaken calls, and only the active part of a conversation", async () => {
  const isSummary = (prompt) => prompt[0].content.startsWith("Summarize")
  const prompts = []
  const spec = {
    model: ({ prompt }) => (isSummary(prompt) ? "SUMMARY" : `Reply ${prompts.push(JSON.stringify(prompt))}`),
    listModels: () => [{ id: "model", label: "Model", providerId: "test", contextLength: 2000 }],
  }
  const slow = { src: "callTool", input: { name: "sleep" }, onDone: "chat" }
  const graph = defineMachine(
    {
      tools: { sleep: { toolId: "sleep", args: { ms: { kind: "literal", value: 100 } } } },
      events: { stop: null },
      machine: {
        initial: "calling",
        states: {
          calling: { invoke: slow, after: { 1: "pausing" } },
          pausing: { after: { 300: "chat" } },
          chat: { meta: { ai: true }, on: { stop: "farewell" } },
          farewell: { meta: { ai: true }, after: { 1: "z" } },
          z: FINAL,
        },
      },
    },
    { modelId: "model" },
  )
  const weft = await openWeft(spec)
  const run = await weft.start({ graph })
  for (let n = 1; n <= 100; n++) await run.sendChannel("message", `Question ${n} ${"word ".repeat(40)}`)
  await waitForEventCount(weft, run, 102)
  const { rowCount } = await wakeOnNewWorker(openWeft, spec, weft, run)
  expect([prompts.length, rowCount < 80]).toEqual([102, true])
  expect(prompts.at(-1)).toMatch(/SUMMARY.*Question 100 .*Reply 101/)
  expect(prompts.at(-1)).not.toContain("Question 50 ")
})

it("continues a run that has no checkpoints, as earlier releases stored it, and gives it some", async () => {
  const before = await openWeft()
  const run = await before.start({ graph: COUNTER })
  await sendTicks(before, run, 1, 200)
  await before.close()
  {
    using db = new DatabaseSync(before.database)
    expect(db.prepare("DELETE FROM wf_run_entry WHERE key LIKE '%/checkpoint:%'").run().changes).toBeGreaterThan(0)
    db.exec("UPDATE wf_run SET replay_index = NULL")
  }
  const after = await openWeft({}, before.location)
  await sendTicks(after, run, 201, 210)
  const { result, rowCount } = await wakeOnNewWorker(openWeft, {}, after, run)
  expect([result.context.n, rowCount < 60]).toEqual([210, true])
})

it("replays a recording with checkpoints, and survives a crash at each of them", async () => {
  const weft = await openWeft()
  const run = await weft.start({ graph: COUNTER })
  await sendTicks(weft, run, 1, 20)
  await run.sendChannel("stop")
  const output = await run.result()
  await waitForStatus(run, "completed")
  expect(await replayRun({ fixture: await run.fixture() })).toMatchObject({ divergence: undefined, output })

  const step = { src: "callTool", input: { name: "count" } }
  const states = Object.fromEntries(
    Array.from({ length: 10 }, (_, n) => [`s${n}`, { invoke: { ...step, onDone: `s${n + 1}` } }]),
  )
  const count = createRecordingTool(({ n = 0 }) => ({ n: n + 1 }), IDEMPOTENT)
  const { boundaries } = await crashTest({
    graph: defineMachine({
      tools: { count: { toolId: "count" } },
      context: { n: "number" },
      machine: { initial: "s0", states: { ...states, s10: FINAL } },
    }),
    config: createTestConfig({ tools: { count } }),
  })
  expect(boundaries.join()).toContain("machine/checkpoint:8")
})
