import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { createHash } from "node:crypto"
import { dirname, join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { describe, expect, it, vi } from "vitest"
import { step, workflow } from "weft-sdk"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { listWorkspaceTables } from "#internal/sql"
import { z } from "zod"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { callWorkflow, publish } from "../../../test/conformance/children.ts"
import { getRejection, waitForOpenWaits, waitForStep, waitUntil } from "../../../test/conformance/wait.ts"
import { agent, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createGate } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"

const postgres = usePostgres()
const LARGE = 140_000
const isPostgres = (weft) => weft.location.schema !== undefined
const query = async (weft, text, ...params) => (await weft.db.driver.batch([{ text, params }]))[0]

/** The text of every table that the database's catalog lists and, on SQLite, of every file in its directory. */
async function dumpStorage(weft) {
  const tables = isPostgres(weft)
    ? await query(weft, "SELECT tablename AS name FROM pg_tables WHERE schemaname = ?", weft.location.schema)
    : await query(weft, "SELECT name FROM sqlite_master WHERE type = 'table'")
  const dump = {}
  for (const { name } of tables) dump[name] = JSON.stringify(await query(weft, `SELECT * FROM ${name}`))
  if (isPostgres(weft)) return dump
  // Closing a descriptor releases this process's locks on the file, which is harmless while no other process has it open.
  for (const entry of readdirSync(dirname(weft.database), { recursive: true, withFileTypes: true }))
    if (entry.isFile())
      dump[join(entry.parentPath, entry.name)] = readFileSync(join(entry.parentPath, entry.name), "latin1")
  return dump
}
const findText = async (weft, ...texts) =>
  Object.entries(await dumpStorage(weft)).flatMap(([name, content]) =>
    texts.some((text) => content.includes(text)) ? name : [],
  )

const createClient = (weft, context = {}, options = {}) =>
  createInProcessWfDataClient(
    weft.createHandler({
      resolveContext: () => ({ additionalScopes: ["runs:delete", "keys:manage"], ...context }),
      ...options,
    }),
  )

const HOST = {
  model: ({ prompt }) => JSON.stringify(prompt).slice(0, 500),
  onRunFailed(...args) {
    throw new Error(/\w+-MARKER/.exec(JSON.stringify(args))[0])
  },
}

/** Stores `marker` in every table that can contain a run's content. Returns the ids of the runs. */
async function storeCustomerData(weft, subjectId, marker, workspace?) {
  const client = workspace ? weft.workspace(workspace) : weft
  const rpc = createClient(weft, workspace && { workspace })
  const start = (nodes, triggerInput = marker, options = {}) =>
    client.start({ graph: graph(nodes), triggerInput, subjectId, ...options })
  const waitForEnd = (run) => collectEvents(run).then(() => run)
  const large = marker.padEnd(LARGE, "x")

  await publish(client, `callee-${subjectId}`, graph({ e: tool("echo", { text: ref("t") }) }))
  const parent = await waitForEnd(
    await start({ c: callWorkflow(`callee-${subjectId}`), e: tool("echo", { large }) }, large),
  )
  await waitForEnd(await parent.fork({ from: "e", confirmWrites: true }))
  await waitForEnd(
    await start({ a: agent({ systemPrompt: marker }) }, marker, {
      threadId: subjectId,
      budget: { maxTokens: 100_000 },
    }),
  )
  await waitForEnd(await start({ f: tool("fail", { message: marker }) }))
  await waitUntil(async () => expect(JSON.stringify(await client.listFailingCallbacks())).toContain(marker))
  const waiting = await start({ a: node("approval", { title: marker }) })
  await waitForOpenWaits(client, waiting)
  await waiting.sendChannel("unread", marker)
  await waiting.sendChannel("unread", large)
  // A duplicate start stores no run, but has spilled its input.
  for (const _ of [1, 2]) await waitForEnd(await start({}, large, { idempotencyKey: subjectId }))

  await rpc.submitFeedback({ subjectId, rating: "down", note: marker })
  await rpc.submitFeedback({ subjectId: `message-${subjectId}`, runId: parent.id, rating: "up", body: marker })
  const { setId } = await rpc.createEvalSet({
    name: subjectId,
    targetKind: "workflow",
    targetId: `callee-${subjectId}`,
  })
  await rpc.importEvalRows({ setId, rows: [{ name: "row" }] })
  const [{ id: rowId }] = (await rpc.getEvalSet(setId)).rows
  const { evalRunId } = await rpc.createEvalRun({ setIds: [setId], total: 1 })
  await rpc.recordEvalFailure({ evalRunId, rowId, wfRunId: parent.id, error: marker })
  return (await query(weft, "SELECT id FROM wf_run WHERE subject_id = ?", subjectId)).map(({ id }) => id)
}

describe.each([
  ["SQLite", openWeft, {}],
  ["PostgreSQL", postgres.openWeft, { listen: false }],
])("%s", (_, open, withoutWakeUps) => {
  it("leaves no trace of a subject, and keeps another's data", async () => {
    const weft = await open(HOST)
    await storeCustomerData(weft, "kept", "KEPT-MARKER")
    const runIds = await storeCustomerData(weft, "erased", "ERASED-MARKER")
    const countKept = async () =>
      Object.entries(await dumpStorage(weft))
        .filter(([name]) => !/weft\.db(-\w+)?$/.test(name))
        .map(([name, content]) => [name, content.split("KEPT-MARKER").length - 1])
        .filter(([, count]) => count > 0)
    const keptBefore = await countKept()
    const tables = "callback eval_result feedback message run run_entry run_log run_step snapshot wait".split(" ")
    expect(await findText(weft, "ERASED-MARKER")).toEqual(expect.arrayContaining(tables.map((name) => `wf_${name}`)))

    expect(await weft.deleteRuns({ subjectId: "erased" })).toBe(7)
    expect(await findText(weft, "ERASED-MARKER", ...runIds)).toEqual([])
    expect(await countKept()).toEqual(keptBefore)
  })

  it("deletes the feedback and the eval results on a subject's runs that were pruned before", async () => {
    const weft = await open(HOST)
    await storeCustomerData(weft, "kept", "KEPT-MARKER")
    const runIds = await storeCustomerData(weft, "erased", "ERASED-MARKER")
    expect(await weft.prune({ olderThanMs: 0 })).toBeGreaterThan(0)
    expect(await query(weft, "SELECT 1 FROM wf_feedback JOIN wf_run ON wf_run.id = wf_feedback.run_id")).toEqual([])
    await weft.deleteRuns({ subjectId: "erased" })
    expect(await findText(weft, "ERASED-MARKER", ...runIds)).toEqual([])
    const quotes =
      "SELECT body AS text FROM wf_feedback WHERE run_id IS NOT NULL UNION ALL SELECT error FROM wf_eval_result"
    expect(await query(weft, quotes)).toEqual([{ text: "KEPT-MARKER" }, { text: "KEPT-MARKER" }])
  })

  it("leaves no trace of a workspace, which a process with caches can use again", async () => {
    const double = step({ id: "double", input: z.number(), output: z.number(), execute: ({ input }) => input * 2 })
    const flow = workflow({ id: "flow", input: z.number(), output: z.number(), durability: {} }).then(double).commit()
    const weft = await open(HOST, { definitions: [flow] })
    const other = await open(HOST, { ...weft.location, worker: false })
    await storeCustomerData(weft, "erased", "ERASED-MARKER", "erased-tenant")
    const tenant = weft.workspace("erased-tenant")
    await (await tenant.trigger(flow, 1)).result()
    await tenant.setLimits({ maxConcurrentRuns: 1 })
    await createClient(weft, { workspace: "erased-tenant" }).createApiKey({
      name: "ERASED-MARKER",
      scopes: ["executions"],
    })
    const large = "k".repeat(LARGE)
    const kept = await Promise.all(
      [weft, weft.workspace("kept")].map((client) => client.start({ graph: graph({}), triggerInput: large })),
    )

    expect((await getRejection(other.deleteWorkspace(undefined)))._tag).toBe("InvalidRequestError")
    expect(await other.deleteWorkspace("erased-tenant")).toBe(8)
    expect(await findText(weft, "ERASED-MARKER", "erased-tenant")).toEqual([])
    for (const run of kept) expect(await run.result()).toBe(large)
    expect(await (await tenant.trigger(flow, 2)).result()).toBe(4)
  })

  it("stores nothing that a worker writes after the deletion", async () => {
    const gate = createGate()
    const tools = { slow: () => gate.pass().then(() => "LATE-MARKER".padEnd(LARGE, "x")) }
    // Only its own rejected write tells this worker of the deletion.
    const weft = await open({ tools }, { worker: { pollMs: 60_000, leaseMs: 600_000 }, ...withoutWakeUps })
    const other = await open({}, { ...weft.location, worker: false })
    const run = await weft.start({ graph: graph({ s: tool("slow") }) })
    await gate.reached
    await waitForStep(run, "s", "running")
    expect(await other.deleteRuns({ runId: run.id })).toBe(1)
    gate.open()
    await weft.close()
    await waitUntil(async () => expect(await findText(other, "LATE-MARKER", run.id)).toEqual([]))
  })

  it("completes a deletion that was interrupted at any batch", async () => {
    const weft = await open()
    const other = await open({}, { ...weft.location, worker: false })
    const batch = other.db.driver.batch.bind(other.db.driver)
    const large = "ERASED-MARKER".padEnd(LARGE, "x")
    let interruptionCount = 0
    for (let isInterrupted = true; isInterrupted; interruptionCount++) {
      await collectEvents(await weft.start({ graph: graph({ e: tool("echo", { large }) }), subjectId: "erased" }))
      let remaining = interruptionCount
      other.db.driver.batch = (...args) => (remaining-- > 0 ? batch(...args) : Promise.reject(new Error("crash")))
      isInterrupted = await other.deleteRuns({ subjectId: "erased" }).then(
        () => false,
        () => true,
      )
      other.db.driver.batch = batch
      await other.deleteRuns({ subjectId: "erased" })
      expect([interruptionCount, await findText(weft, "ERASED-MARKER")]).toEqual([interruptionCount, []])
    }
    expect(interruptionCount).toBeGreaterThan(8)
  })

  it("stores no reservation for a run that was deleted before its model call", async () => {
    const [gate, reserved] = [createGate(), Promise.withResolvers()]
    const weft = await open({}, { worker: { pollMs: 60_000, leaseMs: 600_000 } })
    const other = await open({}, { ...weft.location, worker: false })
    const { driver } = weft.db
    const batch = driver.batch.bind(driver)
    driver.batch = async (statements, options) => {
      if (!statements[0].text.startsWith("INSERT INTO wf_run_spend")) return batch(statements, options)
      await gate.pass()
      return batch(statements, options).finally(reserved.resolve)
    }
    const run = await weft.start({ graph: graph({ a: agent() }), triggerInput: "Hi", budget: { maxTokens: 100_000 } })
    await gate.reached
    await other.deleteRuns({ runId: run.id })
    gate.open()
    await reserved.promise
    expect(await query(other, "SELECT id FROM wf_budget UNION ALL SELECT id FROM wf_run_spend")).toEqual([])
  })

  it("deletes an eval with its results, and keeps a row that was made from a deleted run", async () => {
    const weft = await open()
    const rpc = createClient(weft)
    await publish(weft, "target", graph({}))
    const source = await weft.start({ workflow: "target", triggerInput: "ROW-MARKER" })
    await collectEvents(source)
    const { setId } = await rpc.createEvalSet({ name: "Set", targetKind: "workflow", targetId: "target" })
    await rpc.createEvalRowFromRun({ setId, runId: source.id })
    await weft.deleteRuns({ runId: source.id })
    // The second eval starts with the snapshots of the first still cached.
    for (const _ of [1, 2]) {
      const { evalRunId } = await rpc.runEvals({ setIds: [setId] })
      await collectEvents(weft.getRun(evalRunId))
      expect((await rpc.getEvalRun(evalRunId)).results).toHaveLength(1)
      expect(await weft.deleteRuns({ runId: evalRunId })).toBe(2)
      expect(await findText(weft, evalRunId)).toEqual([])
    }
    expect((await findText(weft, "ROW-MARKER")).filter((name) => name.startsWith("wf_"))).toEqual(["wf_eval_row"])
  })

  it("rejects a fork whose source is deleted before it is stored", async () => {
    const weft = await open()
    const source = await weft.start({ graph: graph({ e: tool("echo") }) })
    await collectEvents(source)
    const { driver } = weft.db
    const batch = driver.batch.bind(driver)
    driver.batch = async (statements, options) => {
      if (statements.some(({ text }) => text.startsWith("INSERT INTO wf_run (")))
        await weft.deleteRuns({ runId: source.id })
      return batch(statements, options)
    }
    expect((await getRejection(source.fork({ from: "e", confirmWrites: true })))._tag).toBe("NotFoundError")
    expect(await weft.listRuns()).toEqual([])
  })

  it("applies retention to all workspaces", async () => {
    const first = await open()
    const large = "OLD-MARKER".padEnd(LARGE, "x")
    for (const client of [first, first.workspace("a"), first.workspace("b")])
      await collectEvents(await client.start({ graph: graph({ e: tool("echo", { large }) }) }))
    const waiting = await first.start({ graph: graph({ a: node("approval", { title: "?" }) }) })
    await first.close()

    const weft = await open({}, { ...first.location, retention: { olderThanMs: 0 } })
    const listContent = async () =>
      (await findText(weft, "OLD-MARKER")).filter((name) => !/weft\.db(-wal)?$/.test(name))
    await waitUntil(async () => expect(await listContent()).toEqual([]))
    expect(await query(weft, "SELECT id FROM wf_run")).toEqual([{ id: waiting.id }])
    expect(await query(weft, "SELECT count(*) AS total FROM wf_snapshot")).toEqual([{ total: 1 }])
  })
})

it("knows every table that has a workspace column", async () => {
  const tables = await query(
    await openWeft(),
    "SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table' AND c.name = 'workspace'",
  )
  expect(listWorkspaceTables().toSorted()).toEqual(tables.map(({ name }) => name).toSorted())
})

it("keeps a snapshot that a start on another connection is about to use", async () => {
  const weft = await postgres.openWeft()
  const body = graph({ e: tool("echo", { value: 1 }) })
  const old = await weft.start({ graph: body })
  await collectEvents(old)
  const [host, observer] = [await postgres.connect(), await postgres.connect()]
  await host.query("BEGIN")
  const run = await weft.start({ graph: body }, { transaction: host })
  const deletion = weft.deleteRuns({ runId: old.id })
  await waitUntil(async () =>
    expect((await observer.query("SELECT 1 FROM pg_locks WHERE NOT granted")).rowCount).toBe(1),
  )
  await host.query("COMMIT")
  await deletion
  expect(await query(weft, "SELECT count(*) AS total FROM wf_snapshot")).toEqual([{ total: 1 }])
  expect(await run.result()).toEqual({ value: 1 })
})

it("deletes over RPC within the caller's runFilter, if authorize allows it", async () => {
  const weft = await openWeft()
  for (const [subjectId, actorId] of [
    ["a", "ann"],
    ["a", "bo"],
    ["b", "ann"],
  ])
    await weft.start({ graph: graph({}), subjectId, actorId })
  const client = createClient(weft, { runFilter: { subjectId: "a" } })
  const restricted = createClient(weft, {}, { authorize: (_, action) => action !== "delete" })

  expect((await getRejection(client.deleteRuns({}))).status).toBe(400)
  expect((await getRejection(restricted.deleteRuns({ actorId: "ann" }))).status).toBe(403)
  expect(await client.deleteRuns({ subjectId: "b" })).toEqual({ deleted: 0 })
  expect(await client.deleteRuns({ actorId: "ann" })).toEqual({ deleted: 1 })
  expect((await weft.listRuns()).map((run) => run.subjectId + run.actorId).toSorted()).toEqual(["abo", "bann"])
})

describe("a SQLite file", () => {
  it("loses what release 0.1.0 freed, and a snapshot that it spilled", async () => {
    const directory = createTempDirectory()
    cpSync("test/stored/fixtures/0.1.0", directory, { recursive: true })
    const database = join(directory, "weft.sqlite")
    const text = JSON.stringify("OLD-MARKER")
    const hash = createHash("sha256").update(text).digest("hex")
    mkdirSync(`${database}.blobs/snapshots`)
    writeFileSync(`${database}.blobs/snapshots/${hash}`, text)
    {
      using db = new DatabaseSync(database)
      db.prepare("INSERT INTO wf_snapshot VALUES (?, ?), ('freed', ?)").run(
        hash,
        `@snapshots/${hash}`,
        text.repeat(50_000),
      )
      db.exec("DELETE FROM wf_snapshot WHERE hash = 'freed'")
    }
    const weft = await openWeft({}, { database, worker: { takesQueue: false } })
    expect(await findText(weft, "OLD-MARKER")).toContain(database)
    await weft.deleteRuns({ subjectId: "erased" })
    expect(await findText(weft, "OLD-MARKER")).toEqual([])
    expect(existsSync(`${database}.blobs/snapshots/${hash}`)).toBe(false)
  })

  it("is not vacuumed if it has the host's tables, and still has its freed pages zeroed", async () => {
    const weft = await openWeft()
    await query(weft, "CREATE TABLE notes AS SELECT 1 UNION SELECT 2")
    await query(weft, "DELETE FROM notes WHERE rowid = 1")
    await collectEvents(
      await weft.start({ graph: graph({}), triggerInput: "ERASED-MARKER".repeat(1000), subjectId: "a" }),
    )
    using logged = vi.spyOn(console, "error").mockImplementation(() => {})
    await weft.deleteRuns({ subjectId: "a" })
    expect(logged.mock.calls.join()).toContain("weft db vacuum")
    expect(await findText(weft, "ERASED-MARKER")).toEqual([])
    expect(await query(weft, "SELECT rowid FROM notes")).toEqual([{ rowid: 2 }])
  })
})
