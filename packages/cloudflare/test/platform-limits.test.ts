// The harness fails any test that passes one of the platform's limits. These tests come near each.
import * as Effect from "effect/Effect"
import { expect, it, onTestFinished, vi } from "vitest"
import { createWfDb } from "weft-sdk/cloudflare"
import { sql } from "#internal/sql"
import { guard, withMerge } from "../../sql/src/db/sql.ts"
import { agent, each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createGate } from "../../../test/support/host.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"
import { createUsage, withPlatformLimits } from "../../../test/support/workerd/platform-limits.ts"
import { createInstanceDispatcher } from "../src/instance/InstanceDispatcher.ts"
import { InstanceSteps } from "../src/instance/InstanceSteps.ts"
import { makeSteps } from "../src/steps/WorkflowSteps.ts"

const backend = createWorkerdBackend({ isShared: true })
const open = (spec?) => backend.open(spec, { cron: false })
const createRange = (length) => Array.from({ length }, (_, index) => index)

it("polls for a budget once for all the calls that wait", async () => {
  const gate = createGate()
  const { weft, worker } = await open({ model: () => gate.pass().then(() => "ok") })
  const loop = each(ref("t"), { a: agent() }, { concurrency: 40 })
  const run = await weft.start({ graph: graph({ loop }), triggerInput: createRange(40), budget: { maxTokens: 8000 } })
  await gate.reached
  const countQueries = async () => Object.values(await worker.usage())[0].queries
  // Each call reads and tries to reserve once. Forty that each polled would pass the limit during this pause.
  await (await weft.start({ graph: graph({ w: node("wait", { delayMs: 1500 }) }) })).result()
  expect(await countQueries()).toBeLessThan(120)
  gate.open()
  expect(await run.result()).toEqual(Array(40).fill({ text: "ok" }))
  expect(await countQueries()).toBeLessThan(400)
})

it("commits 40 MB of steps that end together, and stores each", async () => {
  const { weft, worker } = await open()
  const expand = node("transform", { expression: `$pad($string($) & '"é', 100000)` })
  const loop = each(ref("t"), { expand, count: node("transform", { expression: "$count($)" }) }, { concurrency: 4 })
  const run = await weft.start({ graph: graph({ loop }), triggerInput: createRange(400) })
  expect(await run.result()).toEqual(Array(400).fill(1))
  const rows = await worker.sql(
    "SELECT item_index, workspace, rtrim(output ->> '$') AS text, length(output ->> '$') AS length FROM wf_run_step WHERE node_id = 'expand' ORDER BY item_index",
  )
  expect(rows).toMatchObject(createRange(400).map((index) => ({ text: `${index}"é`, length: 100_000 })))
  expect(await worker.sql("SELECT id FROM wf_staged_value")).toEqual([])
})

it("commits all of a staged batch or none of it, and returns each statement's rows", async () => {
  const { harness, worker } = await open()
  const { driver } = createWfDb((await harness.getWorker().getEnv()).DB_shared)
  const large = "é".repeat(300_000)
  const insertLog = (cursor, events) =>
    withMerge(
      "first",
      String(cursor),
      sql`INSERT INTO wf_run_log (run_id, cursor, events) VALUES ('run', ${cursor}, ${events}) ON CONFLICT (run_id, cursor) DO UPDATE SET events = excluded.events`,
    )
  const statements = [
    // Quoted, this one is too long for a chunk of rows.
    insertLog(0, '"'.repeat(300_000)),
    ...createRange(40_000).map((index) => insertLog(1 + (index % 20_000), `event ${index}`)),
    sql`INSERT INTO wf_snapshot (hash, content) VALUES ('?1', ${large}) RETURNING hash, length(content) AS length`,
  ]
  const readTables = () =>
    worker.sql(`SELECT (SELECT count(*) FROM wf_staged_value) AS staged, count(*) AS count, max(events) AS last,
      max(length(events)) AS maxLength FROM wf_run_log WHERE workspace = 'acme'`)

  const rejected = driver.batch([...statements, guard(sql`FALSE`)], { workspace: "acme" })
  await expect(rejected).rejects.toThrow("wf_guard_refused")
  expect(await readTables()).toEqual([{ staged: 0, count: 0, last: null, maxLength: null }])

  const results = await driver.batch(statements, { workspace: "acme" })
  expect([results.length, results.at(-1)]).toEqual([statements.length, [{ hash: "?1", length: 300_000 }]])
  expect(await readTables()).toEqual([{ staged: 0, count: 20_001, last: "event 39999", maxLength: 300_000 }])
})

it("writes a large value once, although two rows contain it and two runs store its graph", async () => {
  const { weft } = await open({ tools: { large: () => "x".repeat(200_000) } })
  const large = graph({ a: tool("large", { padding: "y".repeat(200_000) }) })
  const runs = await Promise.all([weft.start({ graph: large }), weft.start({ graph: large })])
  for (const run of runs) expect(await run.result()).toHaveLength(200_000)
})

it("executes a tool whose timeout is over a step's", async () => {
  const { weft } = await open()
  const run = await weft.start({ graph: graph({ a: tool("echo", { n: 1 }, { timeoutMs: 3_600_000 }) }) })
  expect(await run.result()).toEqual({ n: 1 })
})

/** The platform's limits around `bindings`, on a clock that the test advances. */
function limitOnFakeClock(bindings, usage = createUsage()) {
  if (!vi.isFakeTimers()) vi.useFakeTimers({ now: 0, toFake: ["Date", "setTimeout", "clearTimeout"] })
  const violations = []
  onTestFinished(() => {
    vi.useRealTimers()
    expect(violations).toEqual([])
  })
  return withPlatformLimits(bindings, { violations }, usage)
}

it("spans a call of 70 minutes with three steps, and starts it once", async () => {
  const usage = createUsage()
  const step = limitOnFakeClock({}, usage).limitedStep({ do: (_name, _config, body) => body({ attempt: 1 }) })
  const steps = new InstanceSteps(makeSteps(step), { onWake() {}, onFailure: () => expect.unreachable() })
  const attempt = vi.fn((done) => void setTimeout(() => done(), 70 * 60_000))
  steps.runAttempt("slow", { timeoutMs: 2 * 3_600_000 }, attempt)
  await vi.advanceTimersByTimeAsync(3 * 3_600_000)
  await Effect.runPromise(steps.awaitRunningSteps)
  expect(usage.steps).toEqual(["step:slow (0.1)", "continue:slow (0.2)", "continue:slow (0.3)"])
  expect(attempt).toHaveBeenCalledOnce()
})

it("creates 100 instances per second, and retries when another invocation has used them up", async () => {
  const createdIds = []
  const GRAPH_WORKFLOW = {
    createBatch: async ({ instances }) => (createdIds.push(...instances.map(({ id }) => id)), { created: instances }),
  }
  const usage = createUsage()
  const wakeNewRuns = (runIds) => {
    const rows = runIds.map((id) => ({ id, epoch: 0, finished_at: null, cloudflare_run_id: null }))
    const database = { db: { driver: { batch: async () => [rows] } } }
    const { env } = limitOnFakeClock({ GRAPH_WORKFLOW }, usage)
    return Effect.runPromise(createInstanceDispatcher(database, env.GRAPH_WORKFLOW).wakeRuns(runIds))
  }
  const runIds = createRange(260).map(String)
  const wakes = Promise.all([wakeNewRuns(runIds.slice(0, 250)), wakeNewRuns(runIds.slice(250))])
  await vi.advanceTimersByTimeAsync(20_000)
  await wakes
  expect(createdIds.toSorted((a, b) => a - b)).toEqual(runIds)
  expect(usage.rateLimitErrors).toBeGreaterThan(0)
})
