import { once } from "node:events"
import { expect, it } from "vitest"
import { waitForOpenWaits, waitForStatus, waitUntil } from "../../../test/conformance/wait.ts"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool, IDEMPOTENT } from "../../../test/support/host.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"

const backend = createWorkerdBackend({ isShared: true })
const open = (spec?, options?) => backend.open(spec, { cron: false, ...options })

const yearly = graph({ t: node("trigger", { triggerKind: "periodic", cron: "0 0 1 1 *" }), a: tool("own") })

/** Copies the rows of `table` in the tenant's workspace `count` times. In `changes`, `n` is the number of the copy. */
async function copyRows({ worker, workspace }, table, count, changes) {
  const columns = await worker.sql(`SELECT name FROM pragma_table_info('${table}')`)
  await worker.sql(
    `WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
      INSERT INTO ${table} SELECT ${columns.map(({ name }) => changes[name] ?? name).join()} FROM ${table}, copies WHERE workspace = ?`,
    count,
    workspace,
  )
}

const insertCallbacks = ({ worker, workspace }, dueAt) =>
  worker.sql(
    "INSERT INTO wf_callback (workspace, id, run_id, queue, callback, due_at) SELECT workspace, id, id, queue, 'onRunFailed', ? FROM wf_run WHERE workspace = ?",
    dueAt,
    workspace,
  )

it("wakes runs, fires schedules and delivers callbacks in each workspace with its own config, without a list", async () => {
  const tenants = []
  for (const name of ["acme", "ünï/côdé & co."]) {
    const notified = []
    const spec = { tools: { own: () => name }, onRunFailed: (ctx) => void notified.push([ctx.workspace, ctx.runId]) }
    const tenant = await open(spec, { name })
    await tenant.worker.setOutages("workflow")
    const { workflowRunId, instanceId } = await tenant.worker.startGraphRun({ graph: graph({ a: tool("own") }) })
    await tenant.worker.setOutages()
    await insertCallbacks(tenant, 0)
    await tenant.weft.workflows.create({ name: "Yearly", body: yearly })
    tenants.push({ ...tenant, name, notified, workflowRunId, instanceId })
  }
  // The sweeper has neither the tool nor the callback.
  const { worker } = await open()
  await worker.sql("UPDATE wf_schedule SET next_at = ?", Date.UTC(2020, 0, 1))
  await worker.scheduled()

  for (const { weft, worker, workspace, name, notified, workflowRunId, instanceId } of tenants) {
    const runs = await weft.listRuns()
    expect(await Promise.all(runs.map(({ id }) => weft.getRun(id).result()))).toEqual([name, name])
    expect(new Set(notified.map(String))).toEqual(new Set([`${workspace},${workflowRunId}`]))
    expect(Object.keys(await worker.usage())).toContain(instanceId)
  }
})

it("reads no more in a sweep for 2,000 idle workspaces than for one", async () => {
  const tenant = await open({ tools: { own: () => 1 } })
  const { weft, worker } = tenant
  await weft.workflows.create({ name: "Yearly", body: yearly })
  await waitForStatus(await weft.start({ graph: graph({ w: node("wait", { delayMs: 3_600_000 }) }) }), "waiting")
  await waitUntil(async () => expect(await worker.sql("SELECT owner FROM wf_run")).toEqual([{ owner: null }]))
  const measureSweep = async () => {
    const { queries, rowsRead } = await worker.scheduled()
    return { queries, rowsRead }
  }
  const before = await measureSweep()
  const workspace = "'idle' || n"
  await copyRows(tenant, "wf_run", 2000, { workspace, id: "id || n" })
  await copyRows(tenant, "wf_workflow", 2000, { workspace, id: "id || n" })
  await copyRows(tenant, "wf_schedule", 2000, { workspace, workflow_id: "workflow_id || n" })
  expect(await measureSweep()).toEqual({ queries: 4, rowsRead: before.rowsRead })
})

it("serves a workspace behind another's backlog in the first sweep, within the invocation's limits", async () => {
  const notified = []
  const spec = { tools: { own: () => 1 }, onRunFailed: ({ workspace }) => void notified.push(workspace) }
  const [busy, quiet] = [await open(spec), await open(spec)]
  for (const { weft } of [busy, quiet]) {
    await (await weft.start({ graph: graph({}) })).result()
    await weft.workflows.create({ name: "Yearly", body: yearly })
  }
  const { worker } = quiet
  // The backlog's runs have ended and its schedules have no version, so they cost queries but no instance.
  await copyRows(busy, "wf_run", 1500, { id: "id || n", due_at: "0" })
  await copyRows(busy, "wf_workflow", 1500, { id: "id || n", slug: "slug || n" })
  await copyRows(busy, "wf_schedule", 1500, { workflow_id: "workflow_id || n", next_at: "0" })
  await insertCallbacks(busy, 0)
  await insertCallbacks(quiet, 1)
  await worker.sql("UPDATE wf_schedule SET next_at = ? WHERE workspace = ?", Date.UTC(2020, 0, 1), quiet.workspace)
  await worker.setOutages("workflow")
  await worker.startGraphRun({ graph: graph({}) })
  await worker.setOutages()

  const { queries } = await worker.scheduled()
  expect(queries).toBeGreaterThan(700)
  expect(queries).toBeLessThanOrEqual(1000)
  expect(notified).toContain(quiet.workspace)
  await waitUntil(async () =>
    expect((await quiet.weft.listRuns()).map(({ status }) => status)).toEqual(Array(3).fill("completed")),
  )
})

it("executes at most maxConcurrentRuns of one workspace, and those of another meanwhile", async () => {
  const gate = createGate()
  const work = createRecordingTool(gate.pass, IDEMPOTENT)
  const [limited, other] = [await open({ tools: { work } }), await open()]
  await limited.weft.setLimits({ maxConcurrentRuns: 2 })
  const runs = await Promise.all([1, 2, 3, 4, 5].map(() => limited.weft.start({ graph: graph({ a: tool("work") }) })))
  await waitUntil(async () => {
    expect(await limited.worker.sql("SELECT id FROM wf_run WHERE gate = 'workspace'")).toHaveLength(3)
    expect(work.calls).toHaveLength(2)
  })
  expect(await (await other.weft.start({ graph: graph({}), triggerInput: 1 })).result()).toBe(1)
  gate.open("done")
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(Array(5).fill("done"))
})

it("serves a run's socket from its workspace's rows, and not to another workspace", async () => {
  const [owner, other] = [await open(), await open()]
  const run = await owner.weft.start({
    graph: graph({ a: agent({ stream: true }), ask: node("approval", { title: "Go?" }) }),
  })
  const [wait] = await waitForOpenWaits(owner.weft, run)
  const connect = ({ socketUrl }) => new WebSocket(socketUrl({ runId: run.id }).replace("http", "ws"))
  await once(connect(other), "error")

  const socket = connect(owner)
  const messages = []
  socket.addEventListener("message", ({ data }) => void messages.push(JSON.parse(data)))
  await waitUntil(() => expect(messages[0]).toMatchObject({ type: "snapshot", data: { status: "waiting" } }))
  await owner.weft.decide(wait.id, { approved: true })
  await waitUntil(() => expect(messages.at(-1)).toMatchObject({ type: "status", data: "completed" }))
  socket.close()
})

it("keeps each workspace's large values and files apart, and prunes only its own", async () => {
  const tenants = [await open(), await open()]
  const runIds = []
  for (const { weft, worker, workspace } of tenants) {
    await worker.putFile("report", workspace)
    const run = await weft.start({ graph: graph({}), triggerInput: workspace.repeat(20_000), idempotencyKey: "same" })
    expect(await run.result()).toBe(workspace.repeat(20_000))
    runIds.push(run.id)
  }
  const [{ weft, worker }, other] = tenants
  const hasBlobs = async (runId) => (await worker.listBucket("weft/")).some((key) => key.includes(runId))
  expect(await Promise.all(runIds.map(hasBlobs))).toEqual([true, true])
  expect(await weft.prune({ olderThanMs: 0 })).toBe(1)
  expect(await Promise.all(runIds.map(hasBlobs))).toEqual([false, true])
  for (const { worker, workspace } of tenants) expect(await worker.getFile("report")).toBe(workspace)
  expect(await other.weft.getRun(runIds[1]).result()).toBe(other.workspace.repeat(20_000))
})
