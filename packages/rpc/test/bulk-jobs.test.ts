import { expect, it } from "vitest"
import { waitUntil } from "../../../test/conformance/wait.ts"
import { graph, literal, ref, tool } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool } from "../../../test/support/host.ts"
import { openWeft, sqliteBackend } from "../../../test/support/sqlite.ts"
import { waitForEnd } from "./support/client.ts"
import { createClient, getRejection } from "./support/open.ts"

const NO_RETRIES = { retries: { limit: 0 } }

async function runJob(client, action, filter = {}) {
  const { jobId } = await client.startBulkJob({ action, filter })
  return waitUntil(async () => {
    const job = (await client.listBulkJobs()).find(({ id }) => id === jobId)
    expect(job.status).toBe("completed")
    return job
  })
}

/** A tool that fails until `recover` is called. */
function createFlakyTool() {
  let isDown = true
  const run = (args) => {
    if (isDown) throw new Error("The bank is closed.")
    return args
  }
  return { run, sideEffect: "read", recover: () => void (isDown = false) }
}

async function startFailedRuns(client, count, request) {
  const runs = await Promise.all(
    Array.from({ length: count }, (_, index) => client.startRun({ triggerInput: { index }, ...request })),
  )
  for (const run of runs) await waitForEnd(client, run)
  return runs.map(({ runId }) => runId)
}

it("restarts each run once, though its worker is killed halfway and a second job follows", async () => {
  const { recover, ...check } = createFlakyTool()
  const { weft, restart } = await sqliteBackend.open({ tools: { check } })
  const client = createClient(weft)
  await startFailedRuns(client, 45, { graph: graph({ c: tool("check", { index: ref("t", "index") }, NO_RETRIES) }) })
  recover()
  await client.startBulkJob({ action: "restart", filter: { status: "failed" } })
  while ((await client.listRuns({ limit: 1 })).total === 45) await new Promise(setImmediate)
  await restart()
  const second = await runJob(client, "restart", { status: "failed" })
  expect((await client.listBulkJobs())[1]).toMatchObject({ status: "completed", total: 45, appliedCount: 45 })
  expect(second.appliedCount + second.skippedCount).toBe(45)
  await waitUntil(async () => expect((await client.listRuns()).statusCounts).toEqual({ failed: 45, completed: 45 }))
  expect(await runJob(client, "restart")).toMatchObject({ appliedCount: 0, skipped: { repeated: { count: 45 } } })
})

it("repeats no write, and says which runs it skipped", async () => {
  const { recover, ...check } = createFlakyTool()
  const pay = createRecordingTool(() => "paid")
  const client = createClient(await openWeft({ tools: { check, pay } }))
  const runIds = await startFailedRuns(client, 2, {
    graph: graph({ p: tool("pay"), c: tool("check", {}, NO_RETRIES) }),
  })
  recover()
  expect((await runJob(client, "restart")).skipped).toEqual({
    "repeats-writes": { count: 2, runIds: expect.arrayContaining(runIds) },
  })
  expect(await runJob(client, "resume")).toMatchObject({ appliedCount: 2, skippedCount: 0 })
  await waitUntil(async () => expect((await client.listRuns()).statusCounts).toEqual({ failed: 2, completed: 2 }))
  expect(pay.calls).toHaveLength(2)
})

it("cancels a backlog that fills the workspace, and starts none of it", async () => {
  const gate = createGate()
  const block = createRecordingTool(() => gate.pass(), { sideEffect: "read" })
  const weft = await openWeft({ tools: { block } })
  await weft.setLimits({ maxConcurrentRuns: 1 })
  for (let index = 0; index < 15; index++)
    await weft.start({ graph: graph({ b: tool("block", { index: literal(index) }) }) })
  await gate.reached
  const client = createClient(weft)
  expect(await runJob(client, "cancel")).toMatchObject({ total: 15, appliedCount: 15 })
  expect([(await client.listRuns()).statusCounts, block.calls.length]).toEqual([{ cancelled: 15 }, 1])
})

it("takes only the runs that the caller could take one at a time", async () => {
  const weft = await openWeft({ tools: { check: createFlakyTool().run } })
  const host = createClient(weft)
  const failing = graph({ c: tool("check", {}, NO_RETRIES) })
  for (const [correlationId, label] of [
    ["acme", "open"],
    ["acme", "locked"],
    ["globex", "open"],
  ])
    await startFailedRuns(host, 1, { graph: failing, correlationId, label })
  const authorize = (_, action, run) => action !== "retry" || run.label !== "locked"
  const tenant = createClient(weft, { userId: "a", runFilter: { correlationId: "acme" } }, { authorize })
  const job = await runJob(tenant, "resume")
  expect(job).toMatchObject({ total: 1, createdBy: "a" })
  expect((await host.listRuns({ limit: 1 })).runs).toMatchObject([
    { correlationId: "acme", label: "open", sourceRunId: expect.any(String) },
  ])

  const other = createClient(weft, { userId: "b", runFilter: { correlationId: "globex" } })
  expect([await other.listBulkJobs(), (await getRejection(other.cancelBulkJob(job.id)))[0]]).toEqual([[], 404])
  const reader = createClient(weft, { scopes: ["runs:inspect", "runs:cancel"] })
  expect((await getRejection(reader.startBulkJob({ action: "resume", filter: {} })))[0]).toBe(403)
  const fork = await weft
    .getRun(job.id)
    .restart({ confirmWrites: true })
    .catch((error) => error)
  await expect(fork instanceof Error ? Promise.reject(fork) : fork.result()).rejects.toThrow(/apply/)
})
