// SQLite commits that would block the event loop run in a thread.
import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync, StatementSync } from "node:sqlite"
import { Worker } from "node:worker_threads"
import { expect, it, onTestFinished, vi } from "vitest"
import { createTempDirectory } from "../../../test/support/sqlite.ts"
import { SqliteDriver } from "../src/sqlite/SqliteDriver.ts"

const LARGE_COUNT = 5000
const createInsert = (id) => ({ text: "INSERT INTO item VALUES (?) RETURNING id", params: [id] })
const createInserts = (count, firstId = 0) => Array.from({ length: count }, (_, index) => createInsert(firstId + index))

async function openDriver(stepMs = 0.1) {
  const file = join(createTempDirectory(), "weft.db")
  const own = new SqliteDriver(file)
  onTestFinished(() => own.close())
  await own.batch([{ text: "CREATE TABLE item (id INTEGER PRIMARY KEY)", params: [] }])
  const driver = {
    batch: (statements, options = { workspace: "" }) => own.batch(statements, options),
    flush: () => own.flush(),
    close: () => own.close(),
  }
  // Each query and each `COMMIT` seems to take `stepMs`.
  let now = performance.now()
  vi.spyOn(performance, "now").mockImplementation(() => (now += stepMs))
  const spy = vi.spyOn(StatementSync.prototype, "all")
  const countInlineInserts = () => spy.mock.contexts.filter(({ sourceSQL }) => sourceSQL.startsWith("INSERT")).length
  const countRows = async () => (await driver.batch([{ text: "SELECT count(*) AS n FROM item", params: [] }]))[0][0].n
  return { file, driver, countInlineInserts, countRows }
}

it("commits a long group in a thread, in order, and rejects only the batch at fault", async () => {
  const { driver, countInlineInserts, countRows } = await openDriver()
  const large = driver.batch(createInserts(LARGE_COUNT))
  const faulty = driver.batch([createInsert(-1), createInsert(0)]).catch((error) => error)
  driver.flush()
  const later = driver.batch([{ text: "DELETE FROM item WHERE id < 10 RETURNING id", params: [] }])
  driver.flush()
  expect(await countRows()).toBe(0)

  expect((await large).flat().map(({ id }) => id)).toEqual([...Array(LARGE_COUNT).keys()])
  expect(await faulty).toBeInstanceOf(Error)
  expect(await faulty).toMatchObject({ message: "UNIQUE constraint failed: item.id", errcode: 1555 })
  expect((await later)[0]).toHaveLength(10)
  expect(countInlineInserts()).toBeLessThan(LARGE_COUNT / 10)
  expect(await countRows()).toBe(LARGE_COUNT - 10)
})

it("commits in a thread once syncs are slow", async () => {
  const { driver, countInlineInserts, countRows } = await openDriver(5)
  for (const insert of createInserts(9)) await driver.batch([insert])
  expect(countInlineInserts()).toBeLessThan(9)
  expect(await countRows()).toBe(9)
})

it("waits for another connection's lock", async () => {
  const { file, driver, countRows } = await openDriver()
  const commit = driver.batch(createInserts(LARGE_COUNT))
  driver.flush()
  using other = new DatabaseSync(file)
  other.exec("BEGIN IMMEDIATE; INSERT INTO item VALUES (-1)")
  const posted = vi.spyOn(Worker.prototype, "postMessage")
  await vi.waitUntil(() => posted.mock.calls.filter(([slice]) => slice.batchLengths).length > 1, { timeout: 10_000 })
  other.exec("COMMIT")
  await commit
  expect(await countRows()).toBe(LARGE_COUNT + 1)
})

it("finishes its commits when it is closed, and leaves one file", async () => {
  const { file, driver } = await openDriver()
  const commits = [driver.batch(createInserts(LARGE_COUNT))]
  // The second attempt is in the thread.
  driver.flush()
  driver.flush()
  commits.push(driver.batch([createInsert(-1)]))
  await driver.close()
  await Promise.all(commits)
  expect(existsSync(`${file}-wal`)).toBe(false)
  using db = new DatabaseSync(file)
  expect(db.prepare("SELECT count(*) AS n FROM item").get().n).toBe(LARGE_COUNT + 1)
})

it("commits without a thread if that cannot open the file", async () => {
  const { file, driver, countInlineInserts } = await openDriver()
  rmSync(file)
  await driver.batch(createInserts(LARGE_COUNT))
  expect(countInlineInserts()).toBeGreaterThanOrEqual(LARGE_COUNT)
  expect(existsSync(file)).toBe(false)
})

it("keeps a host's own statements on its connection", async () => {
  const { driver, countInlineInserts } = await openDriver()
  await driver.batch(createInserts(LARGE_COUNT), {})
  expect(countInlineInserts()).toBe(LARGE_COUNT)
})
