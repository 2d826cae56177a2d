// Starting and cancelling a run tree, and publishing a large graph, do a bounded amount of work at once.
import { setImmediate as yieldToEventLoop } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { sql } from "#internal/sql"
import { countIterations } from "../../../test/support/event-loop.ts"
import { each, graph, node, ref } from "../../../test/support/graphs.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { createRunId, insertRuns, runStatements } from "../../../test/support/run-rows.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { MAX_BUFFERED_CHANGES } from "../../sql/src/runtime/lease/SqlJournal.ts"

const postgres = usePostgres()

describe.each([
  ["SQLite", openWeft],
  ["PostgreSQL", (spec?, options?) => postgres.openWeft(spec, options)],
])("on %s", (_name, open) => {
  it("walks a run tree once to cancel it, and leaves no staged row", async () => {
    const weft = await open()
    const ids = Array.from({ length: 20 }, (_, index) => createRunId(1, index))
    const getParentId = (index) => (index > 1 ? ids[Math.floor(index / 2)] : undefined)
    await insertRuns(
      weft,
      ids.map((id, index) => ({ id, status: "waiting", createdAt: 1, parentRunId: getParentId(index) })),
    )
    const { driver } = weft.db
    const batch = driver.batch.bind(driver)
    let walkCount = 0
    driver.batch = (statements, options) => {
      for (const { text } of statements) walkCount += text.split("WITH RECURSIVE tree").length - 1
      return batch(statements, options)
    }
    expect(await weft.getRun(ids[1]).cancel()).toBe("cancelled")
    expect(walkCount).toBe(1)

    const [runs, staged] = await runStatements(weft, [
      sql`SELECT id, status FROM wf_run`,
      sql`SELECT id FROM wf_staged_value`,
    ])
    expect(runs.filter(({ status }) => status !== "cancelled")).toEqual([{ id: ids[0], status: "waiting" }])
    expect(staged).toEqual([])
  })
})

it("pauses a run whose trace rows outpace its commits", async () => {
  const weft = await openWeft()
  const items = Array.from({ length: 8 * MAX_BUFFERED_CHANGES }, (_, index) => index)
  const { driver } = weft.db
  const batch = driver.batch.bind(driver)
  let maxStatementCount = 0
  driver.batch = async (statements, options) => {
    maxStatementCount = Math.max(maxStatementCount, statements.length)
    for (let count = 0; count < 50; count++) await yieldToEventLoop()
    return batch(statements, options)
  }
  const list = each(ref("t"), {}, { concurrency: 1 })
  const run = await weft.start({ graph: graph({ list }), triggerInput: items })
  expect(await run.result()).toEqual(items)
  expect(maxStatementCount).toBeLessThan(3 * MAX_BUFFERED_CHANGES)
})

it("claims a backlog of child runs a few at a time", async () => {
  const weft = await openWeft()
  await weft.workflows.create({ name: "callee", body: graph({ echo: node("passthrough") }) })
  const ids = Array.from({ length: 100 }, (_, index) => `n${index}`)
  const calls = Object.fromEntries(ids.map((id) => [id, node("workflow", { workflowId: "callee" })]))
  const fanOut = graph({ ...calls, all: node("aggregate") }, `${ids.map((id) => `t>${id}>all`).join(" ")} all>o`)
  const getIterationCount = countIterations()
  const claimIterations = []
  const { driver } = weft.db
  const batch = driver.batch.bind(driver)
  driver.batch = (statements, options) => {
    if (statements.some(({ text }) => text.includes("AS has_run_limit"))) claimIterations.push(getIterationCount())
    return batch(statements, options)
  }
  await (await weft.start({ graph: fanOut })).result()
  expect(claimIterations.length).toBeGreaterThanOrEqual(ids.length)
  for (const claims of Map.groupBy(claimIterations, Number).values()) expect(claims.length).toBeLessThanOrEqual(32)
})

it("lets the event loop run while it validates a large graph, its bindings included", async () => {
  const weft = await openWeft()
  const body = graph(Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`n${index}`, node("passthrough")])))
  const getIterationCount = countIterations()
  await weft.workflows.create({ name: "large", body })
  expect(getIterationCount()).toBeGreaterThan(20)
})
