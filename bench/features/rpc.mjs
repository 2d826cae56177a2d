// The RPC route over loopback HTTP, on a SQLite file with 100,000 runs. Build first: `npm run build`.
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { createHttpWfDataClient } from "weft-sdk/client"
import { scriptedModel } from "weft-sdk/eval"
import { createWeft, toNodeListener } from "weft-sdk/node"

const RUNS = 100_000
const SAMPLES = 60
const DAY_MS = 86_400_000

const config = {
  getModel: () => scriptedModel("Done"),
  listModels: () => [{ id: "model", label: "Model", costPerMTok: 1 }],
  listProviders: () => [],
  buildRunDeps: () => ({}),
  triggers: {},
  toolRegistry: new Map([
    ["echo", { id: "echo", kind: "function", description: "", sideEffect: "read", build: () => (args) => args }],
  ]),
}
const ref = (nodeId, path = "") => ({ kind: "ref", nodeId, path })

function chain(triggerKind, ...middle) {
  const nodes = [
    { id: triggerKind, kind: "trigger", config: { triggerKind } },
    ...middle,
    { id: "out", kind: "output" },
  ]
  return {
    version: 1,
    nodes,
    edges: nodes.slice(1).map(({ id }, i) => ({ id: `e${i}`, source: nodes[i].id, target: id })),
  }
}
const echo = (id, from) => ({ id, kind: "tool", config: { toolId: "echo", args: { value: ref(from) } } })

/** Copies one real run, with its steps and usage, over the 30 days up to now: 20 workflows, 500 tenants, 2% failed. */
function duplicateRun(database, runId, workflowIds) {
  const db = new DatabaseSync(database)
  const copy = (table, key, changes) => {
    const columns = db.prepare(`SELECT name FROM pragma_table_info('${table}')`).all()
    const values = columns.map(({ name }) => changes[name] ?? `source.${String(name)}`)
    db.exec(
      `INSERT INTO ${table} SELECT ${values.join()} FROM copies CROSS JOIN ${table} AS source WHERE source.${key} = '${runId}'`,
    )
  }
  db.exec(`BEGIN; CREATE TEMP TABLE copies AS
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${RUNS})
    SELECT i, at, printf('%012x', at) || lower(hex(randomblob(10))) AS id
    FROM (SELECT i, ${Date.now() - 30 * DAY_MS} + i * ${(30 * DAY_MS) / RUNS} AS at FROM n)`)
  copy("wf_run", "id", {
    id: "copies.id",
    root_run_id: "copies.id",
    created_at: "at",
    finished_at: "at + 900",
    status: "CASE i % 50 WHEN 0 THEN 'failed' ELSE 'completed' END",
    workflow_id: `'${JSON.stringify(workflowIds)}' ->> (i % 20)`,
    subject_id: "'ticket-' || i",
    correlation_id: "'tenant-' || (i % 500)",
    actor_id: "'user-' || (i % 5000)",
  })
  for (const table of ["wf_run_step", "wf_run_usage"]) copy(table, "run_id", { run_id: "copies.id" })
  db.exec("COMMIT; PRAGMA wal_checkpoint(TRUNCATE)")
  db.close()
}

const directory = mkdtempSync(join(tmpdir(), "weft-bench-"))
const database = join(directory, "weft.db")
const weft = await createWeft({ config, database, synchronous: "normal" })
const handler = weft.createHandler({ resolveContext: (req) => JSON.parse(req.headers.get("x-caller") ?? "{}") })
const server = createServer(toNodeListener(handler)).listen(0, "127.0.0.1")
await once(server, "listening")
const baseUrl = `http://127.0.0.1:${server.address().port}`
const client = createHttpWfDataClient({ baseUrl })

async function runToEnd(request) {
  const run = await weft.start(request)
  for await (const _ of run.events());
  return run.id
}

let queries = 0
async function measure(name, call, samples = SAMPLES) {
  const times = []
  // The worker polls through the same driver, so the minimum is the call's own query count.
  let minQueries = Infinity
  for (let i = 0; i < samples; i++) {
    queries = 0
    const start = performance.now()
    await call()
    times.push(performance.now() - start)
    minQueries = Math.min(minQueries, queries)
  }
  const formatPercentile = (fraction) =>
    times
      .toSorted((a, b) => a - b)
      [Math.ceil(fraction * samples) - 1].toFixed(1)
      .padStart(7)
  console.log(
    `${name.padEnd(46)} p50 ${formatPercentile(0.5)} ms   p95 ${formatPercentile(0.95)} ms   ${minQueries} round trips`,
  )
}

try {
  const graph = chain("manual", echo("look", "manual"), {
    id: "answer",
    kind: "agent",
    config: { modelId: "model", systemPrompt: "Help." },
  })
  const workflowIds = []
  for (let i = 0; i < 20; i++)
    workflowIds.push((await client.createWorkflow({ name: `Workflow ${i}`, graph })).workflowId)
  duplicateRun(
    database,
    await runToEnd({ workflow: workflowIds[0], triggerInput: { text: "x".repeat(200) } }),
    workflowIds,
  )
  const items = {
    id: "each",
    kind: "iteration",
    config: {
      source: ref("manual", "list"),
      concurrency: 64,
      subgraph: chain("iteration_item", echo("a", "iteration_item"), echo("b", "a")),
    },
  }
  const runId = await runToEnd({
    graph: chain("manual", items),
    triggerInput: { list: Array.from({ length: 2500 }, (_, i) => ({ i })) },
  })

  const { driver } = weft.db
  const batch = driver.batch.bind(driver)
  driver.batch = (...args) => (queries++, batch(...args))
  const { stepCount, steps } = await client.getRun(runId)
  const { cursor } = (await client.listRunSteps({ runId, within: "each/2440" })).steps[0]

  console.log(`${(await client.listRuns()).total} runs; the long run has ${stepCount} steps, ${steps.length} to a page`)
  await measure("listWorkflows", () => client.listWorkflows())
  await measure("listToolInvocations", () => client.listToolInvocations({ toolId: "echo" }))
  await measure("getRun, first page", () => client.getRun(runId))
  await measure("getRun, a late page", () => client.getRun(runId, { settledStepCursor: cursor }))
  await measure("listRunSteps, top level", () => client.listRunSteps({ runId, within: "" }))
  await measure("listRunItems", () => client.listRunItems({ runId, path: "each" }))
} finally {
  server.close()
  await weft.close()
  rmSync(directory, { recursive: true })
}
