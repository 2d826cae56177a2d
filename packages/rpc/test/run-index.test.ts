// Checks the dashboard and the run list against a plain recount of the same runs.
import { DatabaseSync } from "node:sqlite"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import { sql } from "#internal/sql"
import { waitForOpenWaits, waitForStatus } from "../../../test/conformance/wait.ts"
import { graph, node, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { createRunId, indexRuns, insertRuns, runStatements } from "../../../test/support/run-rows.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"
import { migrations } from "../../sql/src/db/migrations.generated.ts"
import { createClient, getRejection } from "./support/open.ts"

const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000]
/** The runs span the end of daylight saving time in Europe, America and Cuba, where midnight occurs twice. */
const START = Date.UTC(2025, 9, 20)
const SPAN_MS = 20 * DAY_MS
const TIME_ZONES = ["UTC", "Europe/Paris", "America/Los_Angeles", "America/Havana", "Asia/Kathmandu", "Pacific/Chatham"]
const PRICES = { small: 1, large: 15 }
const ERRORS = {
  declined: (number) => `Card ending ${number} was declined for "Order ${number}".`,
  outage: (number) => `The bank responded with HTTP 503 to /pay/${number}.`,
  missing: (number) => `The bank responded with HTTP 404 to /pay/${number}.`,
}
const WORDS = ["refund", "Müller", "ÉCOLE", "Привет", "ΟΔΟΣ", 'say "hi"', "100%", "a_b", "東京タワー", "İzmir STRAẞE"]
const WORKFLOW_NAMES = ["Payouts", "Returns", "Refund desk"]
const spec = { listModels: () => Object.entries(PRICES).map(([id, costPerMTok]) => ({ id, label: id, costPerMTok })) }

const oneOf = fc.constantFrom
const rarely = (arbitrary, freq = 10) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: freq }, { arbitrary, weight: 1 })
const integer = (min, max) => fc.noBias(fc.integer({ min, max }))
const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 21, numRuns, unbiased: true })
const sum = (items, getValue) => items.reduce((total, item) => total + getValue(item), 0)
const countBy = (items, getKey) =>
  Object.fromEntries([...Map.groupBy(items, getKey)].map(([key, { length }]) => [key, length]))

async function generateRuns(workflowIds) {
  const usage = fc.record({
    modelId: oneOf("small", "large"),
    inputTokens: integer(1, 900),
    outputTokens: integer(1, 90),
  })
  const fields = fc.record({
    createdAt: integer(START, START + SPAN_MS),
    durationMs: fc.tuple(integer(1, 99), oneOf(1, 100, 10_000)).map(([digits, scale]) => digits * scale),
    status: oneOf("completed", "completed", "completed", "completed", "failed", "failed", "cancelled", "waiting"),
    workflowId: oneOf(undefined, ...workflowIds),
    triggerKind: rarely(oneOf("webhook"), 300),
    correlationId: oneOf("acme", "globex", undefined),
    kind: rarely(oneOf("trial", "eval", "child"), 4),
    errorKind: oneOf(...Object.keys(ERRORS)),
    word: rarely(oneOf(...WORDS), 30),
    usage: fc.uniqueArray(usage, { selector: ({ modelId }) => modelId, maxLength: 2 }),
    stepCount: integer(0, 2),
  })
  let root
  return (await sample(fields, 2000)).map(({ kind, word = "", triggerKind = "manual", ...run }, index) => {
    const parent = kind === "child" ? root : undefined
    const generated = {
      ...run,
      id: createRunId(run.createdAt, index),
      triggerKind,
      workflowName: WORKFLOW_NAMES[workflowIds.indexOf(run.workflowId)],
      parentRunId: parent?.id,
      rootWorkflowId: (parent ?? run).workflowId,
      isTrial: kind === "trial",
      isEval: kind === "eval",
      subjectId: `Ticket-${100_000 + index}`,
      input: { text: `About ${word} please` },
      finishedAt: run.status === "waiting" ? undefined : run.createdAt + run.durationMs,
      error: run.status === "failed" ? ERRORS[run.errorKind](index) : undefined,
    }
    if (!parent) root = generated
    return generated
  })
}

const isListed = (run) => !run.parentRunId && !run.isEval
const isCounted = (run) => isListed(run) && !run.isTrial
const getCost = (usage) =>
  sum(usage, (model) => ((model.inputTokens + model.outputTokens) * PRICES[model.modelId]) / 1e6)
const isBetween = (since, until) => (run) => run.createdAt >= since && run.createdAt <= until

function recount(runs) {
  const counted = runs.filter(isCounted)
  const { completed = 0, failed = 0, cancelled = 0 } = countBy(counted, ({ status }) => status)
  const usage = runs.flatMap((run) => run.usage)
  return {
    runs: counted.length,
    completed,
    failed,
    cancelled,
    deletedRuns: sum(counted, (run) => (run.isDeleted ? 1 : 0)),
    steps: sum(runs, (run) => run.stepCount),
    avgDurationMs: completed
      ? sum(counted, (run) => (run.status === "completed" ? run.durationMs : 0)) / completed
      : null,
    totalTokens: sum(usage, (model) => model.inputTokens + model.outputTokens),
    costUsd: expect.closeTo(getCost(usage), 9),
  }
}

function expectPercentiles(figures, runs) {
  const durations = runs.flatMap((run) => (isCounted(run) && run.status === "completed" ? run.durationMs : []))
  durations.sort((a, b) => a - b)
  for (const percent of [50, 95, 99]) {
    const exact = durations[Math.ceil((durations.length * percent) / 100) - 1]
    const reported = figures[`p${percent}DurationMs`]
    const isRoundedUp =
      exact === undefined ? reported === null : reported >= exact && reported <= Math.max((exact * 4) / 3, 10)
    expect(isRoundedUp, `p${percent} is ${reported}, for ${exact}`).toBe(true)
  }
}

function getBucketStart(time, bucket, timeZone) {
  const zoned = Temporal.Instant.fromEpochMilliseconds(time).toZonedDateTimeISO(timeZone)
  return bucket === "day"
    ? zoned.startOfDay().epochMilliseconds
    : time - (zoned.minute * 60 + zoned.second) * 1000 - zoned.millisecond
}

async function expectDashboard(client, allRuns, query) {
  const { since, until, bucket, timeZone } = query
  const runs = allRuns.filter(isBetween(since, until))
  const { totals, series, workflows, models, causes, backlog, recentFailures } = await client.getDashboard(query)
  expect(totals, JSON.stringify(query)).toMatchObject(recount(runs))
  expectPercentiles(totals, runs)

  const getStart = (time) => Math.max(getBucketStart(time, bucket, timeZone), since)
  const runsByStart = Map.groupBy(runs, ({ createdAt }) => getStart(createdAt))
  expect(series.map(({ at }) => at)).toEqual(series.map(({ at }) => getStart(at)))
  expect(series).toMatchObject(series.map(({ at }) => recount(runsByStart.get(at) ?? [])))
  expect(sum(series, (point) => point.runs)).toBe(totals.runs)

  for (const workflow of workflows) {
    const own = runs.filter((run) => (run.rootWorkflowId ?? null) === workflow.workflowId)
    expect(workflow).toMatchObject(recount(own))
    expectPercentiles(workflow, own)
  }
  expect(sum(workflows, (workflow) => workflow.runs)).toBe(totals.runs)
  const usageByModel = Map.groupBy(
    runs.flatMap((run) => run.usage),
    ({ modelId }) => modelId,
  )
  expect(Object.fromEntries(models.map(({ modelId, runs, costUsd }) => [modelId, [runs, costUsd]]))).toEqual(
    Object.fromEntries([...usageByModel].map(([id, usage]) => [id, [usage.length, expect.closeTo(getCost(usage), 9)]])),
  )

  const failures = runs.filter((run) => isCounted(run) && run.status === "failed")
  const storedFailures = failures.filter((run) => !run.isDeleted).toSorted((a, b) => b.id.localeCompare(a.id))
  expect(recentFailures.map(({ id }) => id)).toEqual(storedFailures.slice(0, 10).map(({ id }) => id))
  expect(causes.map((cause) => cause.runs)).toEqual(
    Object.values(countBy(failures, (run) => run.errorKind)).toSorted((a, b) => b - a),
  )
  for (const { cause, latestRun } of causes.filter((cause) => cause.latestRun)) {
    const { errorKind } = runs.find(({ id }) => id === latestRun.id)
    const same = storedFailures.filter((run) => run.errorKind === errorKind)
    expect(await client.listRuns({ since, until, cause, limit: 1 })).toMatchObject({
      total: same.length,
      runs: [{ id: same[0].id }],
    })
    expect(latestRun.id).toBe(same[0].id)
  }
  expect(Object.fromEntries(backlog.map(({ workflowId, status, runs }) => [`${workflowId} ${status}`, runs]))).toEqual(
    countBy(
      allRuns.filter((run) => isCounted(run) && !run.finishedAt),
      (run) => `${run.workflowId ?? null} ${run.status}`,
    ),
  )
  expect((await client.listRuns({ since, until })).total).toBe(totals.runs - totals.deletedRuns)
}

const foldCase = (text) => text.toLowerCase().replaceAll("ς", "σ")

async function expectList(client, runs, query) {
  const { since = 0, until = Infinity, trials = "exclude", modelId, search = "", status, offset = 0 } = query
  const matching = runs
    .filter((run) => !run.isDeleted && isBetween(since, until)(run))
    .filter((run) => (modelId ? run.usage.some((model) => model.modelId === modelId) : isListed(run)))
    .filter((run) => (trials === "only" ? run.isTrial : trials === "include" || modelId || !run.isTrial))
    .filter((run) =>
      ["workflowId", "triggerKind", "correlationId"].every((name) => !query[name] || run[name] === query[name]),
    )
    .filter((run) => !query.unfinished || !run.finishedAt)
    .filter((run) => {
      const text = [run.id.slice(-8), run.subjectId, run.error, run.input.text, run.workflowName].join("\n")
      const hasWords = search.split(" ").every((word) => foldCase(text).includes(foldCase(word)))
      return hasWords || (search.length >= 8 && run.id.startsWith(search))
    })
  const expected = matching.filter((run) => !status || run.status === status).map(({ id }) => id)
  const page = await client.listRuns({ ...query, limit: 20 })
  expect(
    page.runs.map(({ id }) => id),
    JSON.stringify(query),
  ).toEqual(
    expected
      .toSorted()
      .toReversed()
      .slice(offset, offset + 20),
  )
  expect([page.total, page.statusCounts, page.isCountExact], JSON.stringify(query)).toEqual([
    expected.length,
    countBy(matching, (run) => run.status),
    true,
  ])
}

const period = fc
  .tuple(integer(START - DAY_MS, START + SPAN_MS), integer(0, 1000), oneOf(60_000, HOUR_MS / 4, HOUR_MS / 2))
  .map(([since, count, unitMs]) => ({ since, until: since + count * unitMs }))
const dashboardQuery = fc.tuple(period, oneOf("hour", "day", "day"), oneOf(...TIME_ZONES))
const SEARCHES = [
  "müller",
  "MÜLL",
  "école",
  "ПРИВЕТ",
  "οδος",
  "İzmir",
  "straße",
  'say "hi"',
  "100%",
  "a_b",
  "京タ",
  "ticket-10171",
  "HTTP 503",
  "503 BANK",
  "declined returns",
  "desk refund",
  "payouts",
  "müller nowhere",
  "nowhere",
]
const listQuery = (workflowIds) =>
  fc.tuple(
    rarely(period, 1),
    fc.record({
      status: rarely(oneOf("completed", "failed", "waiting", "queued"), 1),
      workflowId: rarely(oneOf(...workflowIds), 2),
      triggerKind: rarely(oneOf("webhook", "manual"), 4),
      correlationId: rarely(oneOf("acme"), 6),
      modelId: rarely(oneOf("large"), 5),
      trials: rarely(oneOf("include", "only"), 3),
      search: rarely(oneOf(...SEARCHES), 2),
      offset: rarely(oneOf(20, 300), 3),
    }),
  )

describe.each([
  ["SQLite", openWeft],
  ["PostgreSQL", usePostgres().openWeft],
])("on %s", (_, open) => {
  it("gives the figures and the lists of a plain recount, as runs are indexed, end and are deleted", async () => {
    const weft = await open(spec)
    const client = createClient(weft)
    const workflowIds = []
    for (const name of WORKFLOW_NAMES)
      workflowIds.push((await client.createWorkflow({ name, graph: graph({}) })).workflowId)
    const runs = await generateRuns(workflowIds)
    const dashboardQueries = (await sample(dashboardQuery, 24)).map(([period, bucket, timeZone]) => ({
      ...period,
      bucket,
      timeZone,
    }))
    const listQueries = (await sample(listQuery(workflowIds), 120)).map(([period, filter]) => ({
      ...period,
      ...filter,
    }))
    async function expectFigures(dashboards = dashboardQueries.splice(0, 6)) {
      for (const query of dashboards) await expectDashboard(client, runs, query)
      for (const query of listQueries.splice(0, 30)) await expectList(client, runs, query)
    }
    await insertRuns(weft, runs)
    await expectFigures()

    await indexRuns(weft)
    const [blocks] = await runStatements(weft, [sql`SELECT 1 FROM wf_run_block WHERE is_indexed`])
    expect(blocks).toHaveLength(7)
    await expectFigures()
    for (const search of [...SEARCHES, runs[7].id.slice(-8)])
      await expectList(client, runs, { search, trials: "include" })
    for (const filter of [{}, { workflowId: workflowIds[0], since: START + DAY_MS + 1 }, { search: "ticket-101" }])
      await expectList(client, runs, { ...filter, unfinished: true })
    const child = runs.find((run) => run.parentRunId)
    expect((await client.listRuns({ search: child.id.toUpperCase() })).runs).toMatchObject([{ id: child.id }])
    expect((await client.listRuns({ search: child.id.slice(0, 30) })).runs).toMatchObject([{ id: child.id }])
    const prefixGroups = Map.groupBy(runs, ({ id }) => id.slice(0, 8))
    const [sharedPrefix] = [...prefixGroups].find(([, group]) => group.filter(isCounted).length > 1)
    await expectList(client, runs, { search: sharedPrefix })
    const acmeRuns = runs.filter((run) => run.correlationId === "acme")
    const tenant = createClient(weft, { runFilter: { correlationId: "acme" } })
    await expectDashboard(tenant, acmeRuns, {
      since: START,
      until: START + SPAN_MS,
      bucket: "day",
      timeZone: "America/Havana",
    })

    const ending = runs.filter((run, index) => !run.finishedAt && index % 8 === 0)
    for (const run of ending)
      Object.assign(run, { status: "failed", finishedAt: run.createdAt + 1, error: ERRORS[run.errorKind]("late-7") })
    await runStatements(
      weft,
      ending.map(
        ({ id, finishedAt, error }) =>
          sql`UPDATE wf_run SET status = 'failed', epoch = epoch + 1, finished_at = ${finishedAt}, error = ${error}, failure = '{"nodeId":"pay"}' WHERE id = ${id}`,
      ),
    )
    // These are claimed, and wait again or are still running.
    const claimed = runs.filter((run, index) => !run.finishedAt && index % 3 === 0 && run.usage.length > 0)
    for (const [index, run] of claimed.entries()) {
      run.status = index % 2 ? "running" : "waiting"
      for (const usage of run.usage) usage.inputTokens += 1000
    }
    await runStatements(
      weft,
      claimed.flatMap(({ id, status }) => [
        sql`UPDATE wf_run SET status = ${status}, epoch = epoch + 1 WHERE id = ${id}`,
        sql`UPDATE wf_run_usage SET input_tokens = input_tokens + 1000 WHERE run_id = ${id}`,
      ]),
    )
    await expectList(client, runs, { search: "late-7" })
    await expectList(client, runs, { unfinished: true })
    const [summed] = await runStatements(weft, [sql`SELECT DISTINCT run_id FROM wf_waiting_sum`])
    expect(summed).toHaveLength(runs.filter(({ status }) => status === "waiting").length)
    await expectFigures()

    const hasFamily = (run) => run.parentRunId ?? runs.some(({ parentRunId }) => parentRunId === run.id)
    for (const run of runs.filter((run, index) => index % 150 === 0 && run.finishedAt && !hasFamily(run))) {
      await weft.deleteRuns({ runId: run.id })
      run.isDeleted = true
    }
    await indexRuns(weft)
    // Only whole hours remember a deleted run.
    const toHour = (time) => time - (time % HOUR_MS)
    await expectFigures(
      dashboardQueries.map((query) => ({
        ...query,
        since: toHour(query.since),
        until: toHour(query.until) + HOUR_MS - 1,
      })),
    )
  })

  /** Moves the mark past every stored run, and puts them into a block, as the passing of two minutes would. */
  async function indexRecentRuns(weft) {
    await runStatements(weft, [
      sql`INSERT INTO wf_tally_pending (run_id) SELECT id FROM wf_run`,
      sql`INSERT INTO wf_tally_mark (run_id) SELECT max(id) FROM wf_run`,
      sql`INSERT INTO wf_run_block (last_id, after_id) SELECT max(id), '' FROM wf_run`,
    ])
    await indexRuns(weft)
  }

  it("counts a summed waiting run once after it is approved, cancelled or deleted", async () => {
    const weft = await open()
    const client = createClient(weft)
    const start = () => weft.start({ graph: graph({ ask: node("approval", { title: "Pay?" }) }) })
    const [approved, cancelled, deleted, waiting] = [await start(), await start(), await start(), await start()]
    for (const run of [approved, cancelled, deleted, waiting]) await waitForStatus(run, "waiting")
    const countSummed = async () => {
      await indexRuns(weft)
      return (await runStatements(weft, [sql`SELECT 1 FROM wf_tally_pending WHERE is_summed`]))[0].length
    }
    await indexRecentRuns(weft)
    await expect.poll(countSummed).toBe(4)
    await weft.decide((await waitForOpenWaits(weft, approved))[0].id, { approved: true })
    await waitForStatus(approved, "completed")
    await cancelled.cancel()
    await deleted.cancel()
    await weft.deleteRuns({ runId: deleted.id })
    expect((await client.listRuns()).statusCounts).toEqual({ completed: 1, cancelled: 1, waiting: 1 })
    expect((await client.getDashboard({})).backlog).toMatchObject([{ runs: 1 }])
  })

  it("finds a completed run by the error that its child had after its result", async () => {
    const gate = createGate()
    const weft = await open({
      tools: { notify: () => gate.pass().then(() => Promise.reject(new Error("Mailbox full"))) },
    })
    const client = createClient(weft)
    const notify = tool("notify", {}, { retries: { limit: 0 } })
    await client.createWorkflow({ name: "Child", graph: graph({ notify }, "t>o t>notify") })
    const parent = await weft.start({ graph: graph({ call: node("workflow", { workflowId: "child" }) }) })
    await waitForStatus(parent, "completed")
    await indexRecentRuns(weft)
    // The end of the child would otherwise discard the filter of the block that the two share.
    await runStatements(weft, [sql`DELETE FROM wf_tally_pending`])
    gate.open()
    await expect.poll(async () => (await parent.describe()).error).toContain("Mailbox full")
    expect((await client.listRuns({ search: "mailbox" })).runs).toMatchObject([{ id: parent.id }])
  })

  it("lists a trial with live tools as real, whatever its settings contain, also if release 0.1.0 stored it", async () => {
    const weft = await open({ tools: { pay: createRecordingTool() } })
    const client = createClient(weft)
    const start = (options) => weft.start({ graph: graph({ p: tool("pay") }), simulate: true, ...options })
    const promptVariables = { policy: "x".repeat(200_000) }
    const live = await start({ liveToolIds: ["pay"], promptVariables })
    const others = [await start({ promptVariables }), await start({ fixtures: { pay: { liveToolIds: ["pay"] } } })]
    for (const run of [live, ...others]) await waitForStatus(run, "completed")
    async function expectOnlyLiveRun() {
      expect(await client.listRuns()).toMatchObject({ total: 1, runs: [{ id: live.id, isTrial: false }] })
      expect(await client.listToolInvocations({ toolId: "pay" })).toMatchObject([{ runId: live.id }])
    }
    await expectOnlyLiveRun()
    await runStatements(weft, [sql`UPDATE wf_run SET has_live_tools = NULL`])
    await indexRecentRuns(weft)
    await expectOnlyLiveRun()
  })
})

it("stops counting a frequent text, and says so", async () => {
  const weft = await openWeft()
  const runs = Array.from({ length: 4000 }, (_, index) => ({
    id: createRunId(START + index, index),
    createdAt: START + index,
    finishedAt: START + index,
    status: "completed",
    input: index === 3 ? "A rare complaint" : "A refund",
  }))
  await insertRuns(weft, runs)
  await indexRuns(weft)
  const client = createClient(weft)
  const frequent = await client.listRuns({ search: "refund" })
  expect([frequent.runs.length, frequent.isCountExact, frequent.total > 2000]).toEqual([50, false, true])
  expect(await client.listRuns({ search: "complaint" })).toMatchObject({ total: 1, isCountExact: true })
  const restricted = createClient(weft, {}, { authorize: () => false })
  expect(await restricted.listRuns({ search: "complaint" })).toMatchObject({ total: 0, statusCounts: {} })
  expect(await getRejection(client.getDashboard({ timeZone: "Mars/Olympus" }))).toEqual([
    400,
    expect.stringContaining("timeZone must be"),
  ])
})

it("keeps the sums of the runs that were pruned before the migration", async () => {
  const database = `${createTempDirectory()}/weft.db`
  {
    using db = new DatabaseSync(database)
    for (const { statements } of migrations.slice(0, 4)) db.exec(statements.join("\n"))
    const id = createRunId(START, 0)
    db.exec(`INSERT INTO wf_tally (hour, model_id, runs, completed, failed, cancelled, duration_ms, steps, input_tokens, output_tokens)
        VALUES (${START / HOUR_MS}, '', 5, 4, 1, 0, 4000, 9, 0, 0), (${START / HOUR_MS}, 'small', 0, 0, 0, 0, 0, 0, 70, 30);
      INSERT INTO wf_tally_mark (run_id) VALUES ('${id}');
      INSERT INTO wf_run (id, status, epoch, queue, needs, graph_hash, trigger_kind, is_eval, key_prefix, root_run_id, created_at, finished_at, settings)
        VALUES ('${id}', 'completed', 1, 'default', '[]', 'none', 'manual', 0, '${id}', '${id}', ${START}, ${START + 100}, '{}');
      INSERT INTO wf_run_usage (run_id, model_id, input_tokens, output_tokens) VALUES ('${id}', 'small', 7, 3)`)
  }
  const client = createClient(await openWeft(spec, { database }))
  const { totals, series } = await client.getDashboard({ since: START, until: START + DAY_MS })
  const expected = { runs: 5, completed: 4, failed: 1, deletedRuns: 4, avgDurationMs: 1000, steps: 9, totalTokens: 100 }
  expect([totals, series[0]]).toMatchObject([expected, expected])
  expect((await client.listRuns()).total).toBe(1)
})
