// The run list, its search and the dashboard with 1,000,000 stored runs, over loopback HTTP. Build first.
// Usage: node bench/features/run-list.mjs [sqlite] [postgres] [--runs=1000000] [--directory=<path>] [--cache=warm|cold] [--call=<pattern>]
// With `--directory`, the databases are kept there, and are loaded only if they are missing.
// `--cache` is the state of the operating system's page cache. The default is both, and `cold` requires GNU dd.
import { execFileSync, fork } from "node:child_process"
import { once } from "node:events"
import { chmodSync, mkdirSync } from "node:fs"
import { createServer } from "node:http"
import { dirname, join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"
import { createHttpWfDataClient } from "weft-sdk/client"
import { scriptedModel } from "weft-sdk/eval"
import { createWeft, toNodeListener } from "weft-sdk/node"
import { buildGraph } from "../engines/weft.mjs"
import { createTempDatabase, expectEqual, measureMs } from "../lib/feature.mjs"

const { values, positionals } = parseArgs({
  options: {
    runs: { type: "string", default: "1000000" },
    directory: { type: "string" },
    cache: { type: "string", multiple: true, default: ["warm", "cold"] },
    call: { type: "string", default: "" },
    /** Set for the child process that measures one call. */
    measure: { type: "string" },
  },
  allowPositionals: true,
})
const RUN_COUNT = Number(values.runs)
const WORKFLOW_COUNT = 20
const SAMPLE_COUNT = 20
const DAY_MS = 86_400_000
const config = {
  getModel: () => scriptedModel("Done"),
  listModels: () => [{ id: "model-0", label: "Model", costPerMTok: 1 }],
}

const execute = async (weft, text) => (await weft.db.driver.batch([{ text, params: [] }]))[0]

/**
 * 30 days of runs, each with a step and its tokens: 20 workflows, 500 tenants, 3% failed for six causes, 0.2% waiting and
 * 1% trials. Each has its own subject, order number and email address.
 */
async function insertRuns(weft, workflowIds, { schema = "", toHex }) {
  const now = Date.now()
  const choose = (index, items) =>
    `CASE ${index} % ${items.length} ${items.map((item, i) => `WHEN ${i} THEN '${item}'`).join(" ")} END`
  const topics = [
    "Where is my parcel",
    "I was charged twice",
    "Please refund the damaged item",
    "Change my address",
    "Cancel it",
  ]
  const errors = [
    "Card declined",
    "The bank is closed",
    "No such order",
    "Rate limit reached",
    "Bad address",
    "Timed out",
  ]
  const status =
    "CASE WHEN mix % 500 = 0 THEN 'waiting' WHEN mix % 100 < 4 AND mix % 100 > 0 THEN 'failed' WHEN i % 50000 = 7 THEN 'cancelled' ELSE 'completed' END"
  for (let first = 0; first < RUN_COUNT; first += 50_000) {
    const rows = `(WITH RECURSIVE n(i) AS (SELECT CAST(${first} AS bigint) UNION ALL SELECT i + 1 FROM n WHERE i < ${Math.min(first + 50_000, RUN_COUNT) - 1})
      SELECT i, at, mix, ${status} AS status, ${toHex("at", 12)} || ${toHex("mix * 7919", 12)} || ${toHex("mix", 8)} AS id
      FROM (SELECT i, ${now - 30 * DAY_MS} + i * ${Math.floor((30 * DAY_MS) / RUN_COUNT)} AS at, (i * 2654435761 + i * i % 1009) % 4294967291 AS mix FROM n) AS mixed) AS generated`
    await execute(
      weft,
      `INSERT INTO ${schema}wf_run (id, status, epoch, queue, needs, graph_hash, trigger_kind, is_eval, is_trial, key_prefix, root_run_id,
        created_at, finished_at, settings, workflow_id, subject_id, correlation_id, error, input)
      SELECT id, status, 1, 'default', '[]', 'none', CASE WHEN i % 100000 = 3 THEN 'webhook' ELSE 'manual' END, FALSE, mix % 101 = 0, id, id,
        at, CASE WHEN status <> 'waiting' THEN at + 300 + (mix % 97) * (mix % 89) END, '{}', ${choose("mix / 1000", workflowIds)}, 'Ticket-' || i, 'tenant-' || (mix / 7 % 500),
        CASE status WHEN 'failed' THEN ${choose("mix / 100", errors)} || ' for order ' || (mix % 10000000) END,
        '{"email":"user' || (mix % 1000003) || '@example.com","order":"A-' || (mix % 10000000) || '","text":"Hello. ' || ${choose("i", topics)} || '? Thank you."}'
      FROM ${rows}`,
    )
    await execute(
      weft,
      `INSERT INTO ${schema}wf_run_usage (run_id, model_id, input_tokens, output_tokens) SELECT id, 'model-' || (mix % 3), 900, 100 FROM ${rows}`,
    )
    await execute(
      weft,
      `INSERT INTO ${schema}wf_run_step (run_id, path, node_id, node_kind, sequence, status, announced, started_at)
      SELECT id, 'a', 'a', 'agent', 1, 'completed', FALSE, at FROM ${rows}`,
    )
  }
}

/** Waits for a worker to index the runs, which it would have done as they ended. */
async function waitForIndex(options, { schema = "" }) {
  await using weft = await createWeft({ config, ...options })
  const countRows = async (rows) => (await execute(weft, `SELECT count(*) AS count FROM ${schema}${rows}`))[0].count
  const countBlocks = () => countRows("wf_run_block WHERE is_indexed")
  const isUnfinished = async () =>
    (await countBlocks()) < Math.floor((RUN_COUNT - 100) / 256) ||
    (await countRows("wf_run_block WHERE NOT is_indexed")) > 0 ||
    (await countRows("wf_tally_pending WHERE NOT is_summed")) > 0 ||
    (await countRows("wf_slot_figures WHERE totals IS NULL")) > 0
  if (!(await isUnfinished())) return
  while ((await countBlocks()) === 0) await sleep(100)
  const ms = await measureMs(async () => {
    while (await isUnfinished()) await sleep(500)
  })
  console.log(`Indexing took ${Math.round((ms * 1000) / RUN_COUNT)} µs a run.`)
}

/** Autovacuum would do this within a minute of the indexing, but the server is restarted sooner than that. */
async function vacuumIndex(url) {
  const { Client } = await import("pg")
  const client = new Client(url)
  await client.connect()
  await client.query("VACUUM ANALYZE bench.wf_run_filter, bench.wf_run_block, bench.wf_slot_figures")
  await client.end()
}

function listCalls(client, tenant, { now, workflowId, cause }) {
  const pick = (sample) => Math.floor((((sample + 1) * 0.6180339887) % 1) * RUN_COUNT)
  const list = (getQuery) => (sample) => client.listRuns(getQuery(sample))
  const getSince = (days, sample) => now - days * DAY_MS + sample * 987_654
  return {
    "dashboard, 30 days": (sample) => client.getDashboard({ since: getSince(30, sample), timeZone: "Asia/Kolkata" }),
    "dashboard, 7 days": (sample) => client.getDashboard({ since: getSince(7, sample), timeZone: "America/New_York" }),
    "dashboard, 24 hours": (sample) => client.getDashboard({ since: getSince(1, -sample) }),
    "dashboard, one tenant of 500": () => tenant.getDashboard({ since: now - 30 * DAY_MS }),
    list: list(() => ({})),
    "list, failed": list(() => ({ status: "failed" })),
    "list, a rare status": list(() => ({ status: "cancelled" })),
    "list, a rare trigger": list(() => ({ triggerKind: "webhook" })),
    "list, one workflow's failures": list(() => ({ workflowId, status: "failed" })),
    "list, one cause": list(() => ({ cause })),
    "list, one model": list(() => ({ modelId: "model-1" })),
    "list, an old day": list((sample) => ({ since: getSince(25, sample), until: getSince(24, sample) })),
    "list, one tenant of 500": () => tenant.listRuns(),
    "list, offset 5,000": list(() => ({ offset: 5000 })),
    "search, a subject": async (sample) => {
      const { runs } = await client.listRuns({ search: `TICKET-${pick(sample)}`, trials: "include" })
      expectEqual(runs.length > 0, true)
    },
    "search, an email address": list((sample) => ({ search: `user${pick(sample)}@example.com` })),
    "search, an error": list(() => ({ search: "bank is closed" })),
    "search, several words": list((sample) => ({ search: `hello ticket-${pick(sample)} workflow` })),
    "search, a frequent text": list(() => ({ search: "refund" })),
    "search, no match": list((sample) => ({ search: `nowhere${sample}` })),
    "trigger kinds": () => client.listRunTriggerKinds(),
  }
}

async function loadDatabase(options, dialect) {
  // Only a worker creates the tables.
  await (await createWeft({ config, ...options })).close()
  await using writer = await createWeft({ config, ...options, worker: false })
  if ((await execute(writer, `SELECT id FROM ${dialect.schema ?? ""}wf_run LIMIT 1`)).length > 0) return
  const workflowIds = []
  for (let index = 0; index < WORKFLOW_COUNT; index++)
    workflowIds.push(
      (
        await writer.workflows.create({
          name: `Workflow ${index}`,
          body: buildGraph([{ id: "a", kind: "passthrough" }]),
        })
      ).id,
    )
  await insertRuns(writer, workflowIds, dialect)
  if (dialect.schema) await execute(writer, "ANALYZE")
}

/** Checks that the database has every run, and returns the values that the calls filter by. */
async function readParameters(options, { schema = "" }) {
  await using weft = await createWeft({ config, ...options, worker: false })
  const [parameters] = await execute(
    weft,
    `SELECT cause, workflow_id AS "workflowId", (SELECT created_at FROM ${schema}wf_run ORDER BY id DESC LIMIT 1) AS now
    FROM ${schema}wf_run WHERE cause IS NOT NULL LIMIT 1`,
  )
  await using server = await serveRpc(weft)
  const client = createClient(server)
  expectEqual((await client.listRuns({ trials: "include" })).total, RUN_COUNT)
  const { workflows } = await client.getDashboard({ since: parameters.now - DAY_MS })
  expectEqual(workflows.filter((workflow) => workflow.name).length, WORKFLOW_COUNT)
  return parameters
}

async function serveRpc(weft) {
  const handler = weft.createHandler({ resolveContext: (req) => JSON.parse(req.headers.get("x-caller") ?? "{}") })
  const server = createServer(toNodeListener(handler)).listen(0, "127.0.0.1")
  await once(server, "listening")
  return server
}

const createClient = (server, caller = {}) =>
  createHttpWfDataClient({
    baseUrl: `http://127.0.0.1:${server.address().port}`,
    headers: { "x-caller": JSON.stringify(caller) },
  })

/** Runs in a new process, so that the first sample has no compiled code, prepared statement or page in the database's cache. */
async function measureCall({ options, parameters, title }) {
  await using weft = await createWeft({ config, ...options })
  await using server = await serveRpc(weft)
  const client = createClient(server)
  // The hub's first request. It also loads `fetch`, which is the client's cost.
  await client.getCaller()
  const call = listCalls(client, createClient(server, { runFilter: { correlationId: "tenant-7" } }), parameters)[title]
  const times = []
  for (let sample = 0; sample < SAMPLE_COUNT; sample++) times.push(Math.round(await measureMs(() => call(sample))))
  const sorted = times.toSorted((a, b) => a - b)
  process.send({ first: times[0], p50: sorted[SAMPLE_COUNT / 2 - 1], p95: sorted[SAMPLE_COUNT * 0.95 - 1] })
}

/** Reads the files under `path` into the page cache, or evicts them from it. */
function setPageCache(path, state) {
  const command =
    state === "warm"
      ? ["cat", "{}", "+"]
      : ["dd", "of={}", "oflag=nocache", "conv=notrunc,fdatasync", "count=0", "status=none", ";"]
  execFileSync("find", [path, "-type", "f", "-size", "+1024k", "-exec", ...command], { stdio: ["ignore", "ignore", 2] })
}

async function measureBackend(name, path, options, dialect, restart = async () => {}) {
  await loadDatabase(options, dialect)
  await waitForIndex(options, dialect)
  if (dialect.schema) await vacuumIndex(options.database)
  const parameters = await readParameters(options, dialect)
  const titles = Object.keys(listCalls(undefined, undefined, parameters)).filter((title) => title.match(values.call))
  for (const state of values.cache) {
    const rows = {}
    for (const title of titles) {
      await restart()
      setPageCache(path, state)
      const measurement = JSON.stringify({ options, parameters, title })
      const child = fork(import.meta.filename, [`--runs=${RUN_COUNT}`, `--measure=${measurement}`])
      child.on("message", (figures) => (rows[title] = figures))
      expectEqual((await once(child, "close"))[0], 0)
    }
    console.log(`${name} with a ${state} page cache, in ms`)
    console.table(rows)
  }
}

async function measureBackends(backends) {
  const directory = resolve(values.directory ?? dirname(createTempDatabase()))
  const [file, cluster] = [join(directory, "weft.db"), join(directory, "postgres")]
  mkdirSync(cluster, { recursive: true })
  // The user that runs PostgreSQL must be able to enter it.
  chmodSync(directory, 0o755)
  if (backends.includes("sqlite")) {
    const dialect = { toHex: (value, length) => `printf('%0${length}x', ${value})` }
    await measureBackend("SQLite", file, { database: file, synchronous: "normal" }, dialect)
  }
  if (backends.includes("postgres")) {
    const { startPostgres } = await import("../../scripts/postgres.mjs")
    const server = await startPostgres({}, cluster)
    const dialect = { schema: "bench.", toHex: (value, length) => `lpad(to_hex(${value}), ${length}, '0')` }
    const restart = () => server.shutDown("SIGINT").then(server.start)
    const options = { database: server.url, schema: "bench" }
    await measureBackend("PostgreSQL", join(cluster, "data/base"), options, dialect, restart).finally(() =>
      server.shutDown("SIGINT"),
    )
  }
}

if (values.measure) await measureCall(JSON.parse(values.measure))
else await measureBackends(positionals.length > 0 ? positionals : ["sqlite", "postgres"])
