// Operations on a long run read and write it in pages, and let the event loop run in between.
import { describe, expect, it } from "vitest"
import { selectTree, sql } from "#internal/sql"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { NonRetryableError } from "weft-sdk/engine"
import { waitForStatus } from "../../../test/conformance/wait.ts"
import { countIterations } from "../../../test/support/event-loop.ts"
import { each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { IDEMPOTENT } from "../../../test/support/host.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { createRunId, insertRuns, runStatements } from "../../../test/support/run-rows.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { PAGE_ROW_COUNT } from "../../sql/src/store/pages.ts"

const postgres = usePostgres()
const ITEM_COUNT = PAGE_ROW_COUNT + 100
const items = Array.from({ length: ITEM_COUNT }, (_, index) => index)
const list = each(ref("t"), { count: tool("count", { index: ref("item") }) }, { concurrency: 64, stopOnError: true })

/** Records the rows that `weft` reads, by event loop iteration. `afterBatch` is awaited before each result is returned. */
function recordReads(weft, afterBatch = (_statements): unknown => undefined) {
  const { driver } = weft.db
  const batch = driver.batch.bind(driver)
  const reads = { maxQueryRowCount: 0, maxIterationRowCount: 0 }
  let iterationRowCount = 0
  driver.batch = async (statements, options) => {
    const results = await batch(statements, options)
    if (iterationRowCount === 0) setImmediate(() => (iterationRowCount = 0))
    iterationRowCount += results.flat().length
    reads.maxIterationRowCount = Math.max(reads.maxIterationRowCount, iterationRowCount)
    reads.maxQueryRowCount = Math.max(reads.maxQueryRowCount, ...results.map((rows) => rows.length))
    await afterBatch(statements)
    return results
  }
  return reads
}

const countRows = async (weft, table) =>
  (await weft.db.driver.batch([{ text: `SELECT count(*) AS n FROM ${table}`, params: [] }]))[0][0].n

describe.each([
  ["SQLite", openWeft],
  ["PostgreSQL", (spec?, options?) => postgres.openWeft(spec, options)],
])("on %s", (_name, open) => {
  it("reads, resumes, replays and deletes a long run in pages", async () => {
    let callCount = 0
    const count = ({ index }) => {
      if (++callCount === ITEM_COUNT) throw new NonRetryableError("The last call fails.")
      return index
    }
    const spec = { tools: { count: { run: count, ...IDEMPOTENT } } }
    const first = await open(spec)
    const ask = node("approval", { title: "Go?" })
    const failed = await first.start({ graph: graph({ list, ask }), triggerInput: items })
    await expect(failed.result()).rejects.toThrow("The last call fails.")
    await waitForStatus(failed, "failed")

    const firstReads = recordReads(first)
    const { id } = await failed.resume()
    await waitForStatus(first.getRun(id), "waiting")
    await first.close()
    const weft = await open(spec, first.location)
    let onBatch
    const reads = recordReads(weft, (statements) => onBatch?.(statements))
    const run = weft.getRun(id)
    await weft.decide((await weft.listWaits())[0].id, { approved: true })
    await run.result()
    await waitForStatus(run, "completed")
    expect(callCount).toBeLessThanOrEqual(ITEM_COUNT + 64)

    const steps = await run.steps()
    expect(steps).toHaveLength(3 * ITEM_COUNT + 4)
    expect(steps.slice(0, 3).map(({ path }) => path)).toEqual(["t", "list", "list/0/item"])
    const outputs = steps.filter(({ nodeId }) => nodeId === "count").map(({ output }) => output)
    expect(outputs.toSorted((a, b) => a - b)).toEqual(items)
    expect((await run.fixture()).entries.length).toBeGreaterThan(ITEM_COUNT)

    expect((await Array.fromAsync(run.events())).length).toBeGreaterThan(3 * ITEM_COUNT)

    const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
    const page = await client.listRunItems({ runId: id, path: "list", status: "completed", offset: 990, limit: 20 })
    expect([page.total, page.items.map(({ index }) => index)]).toEqual([ITEM_COUNT, items.slice(990, 1010)])

    for (const { maxQueryRowCount, maxIterationRowCount } of [firstReads, reads]) {
      expect(maxQueryRowCount).toBe(PAGE_ROW_COUNT)
      // A first batch has a page of each of two tables.
      expect(maxIterationRowCount).toBeLessThan(3.1 * PAGE_ROW_COUNT)
    }

    // The deletion is interrupted after the transaction that deletes the runs, while `steps()` is between two pages.
    const deletion = Promise.withResolvers()
    onBatch = async ([{ text }]) => {
      if (!text.startsWith("SELECT * FROM wf_run WHERE")) return
      onBatch = ([{ text }]) => {
        if (text.includes("FROM wf_blob_deletion")) throw new Error("The process has crashed.")
      }
      await weft.deleteRuns({ runId: failed.id }).then(deletion.resolve, deletion.resolve)
    }
    await expect(run.steps()).rejects.toMatchObject({ _tag: "NotFoundError" })
    expect(await deletion.promise).toMatchObject({ _tag: "StorageError" })
    onBatch = undefined
    expect(await weft.listRuns()).toEqual([])
    expect(await countRows(weft, "wf_run_step")).toBeGreaterThan(PAGE_ROW_COUNT)
    await weft.deleteRuns({ runId: failed.id })
    for (const table of ["wf_run_step", "wf_run_entry", "wf_run_log"]) expect(await countRows(weft, table)).toBe(0)
  })
})

it("lets the event loop run between the definitions of an import", async () => {
  const weft = await openWeft()
  const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
  await weft.workflows.create({ name: "w", body: graph({ echo: tool("echo") }) })
  const [meta, { content }] = await client.exportSpecs()
  const files = items
    .slice(0, 30)
    .map((index) => ({ path: `workflows/w${index}.json`, content: { ...content, slug: `w${index}` } }))
  const getIterationCount = countIterations()
  expect((await client.importSpecs({ files: [meta, ...files] })).changes).toHaveLength(30)
  expect(getIterationCount()).toBeGreaterThan(30)
})

it("commits a group once although the guard that begins one of its batches fails", async () => {
  const { driver } = (await openWeft()).db
  const run = (...texts) => driver.batch(texts.map((text) => ({ text, params: [] })))
  const refuse = "INSERT INTO wf_guard SELECT 1"
  await run("CREATE TABLE numbers (n)")
  // A rollback does not reset this counter.
  const countChanges = async () => (await run("SELECT total_changes() AS n"))[0][0].n
  const before = await countChanges()
  const insert = (n) => `INSERT INTO numbers VALUES (${n})`
  const getStatuses = async (...batches) => (await Promise.allSettled(batches)).map(({ status }) => status)
  const statuses = ["fulfilled", "rejected", "fulfilled"]
  expect(await getStatuses(run(insert(1)), run(refuse, insert(2)), run(insert(3)))).toEqual(statuses)
  expect((await countChanges()) - before).toBe(2)
  expect(await getStatuses(run(insert(4)), run(insert(5), refuse), run(insert(6)))).toEqual(statuses)
  expect((await run("SELECT n FROM numbers"))[0].map(({ n }) => n)).toEqual([1, 3, 4, 6])
})

it("finds the children of each run of a tree through their index on PostgreSQL", async () => {
  const weft = await postgres.openWeft()
  const ids = items.slice(0, 200).map((index) => createRunId(1, index))
  await insertRuns(
    weft,
    ids.map((id, index) => ({ id, status: "waiting", createdAt: 1, parentRunId: index ? ids[0] : undefined })),
  )
  const [lines] = await runStatements(weft, [
    sql`EXPLAIN ANALYZE SELECT id FROM wf_run WHERE id IN ${selectTree(ids[0])}`,
  ])
  const plan = lines.map((line) => line["QUERY PLAN"]).join("\n")
  expect(plan).toMatch(/Index Cond: \(parent_run_id = tree\w*\.id\)/)
  expect(plan).not.toContain("Rows Removed by Join Filter")
})
