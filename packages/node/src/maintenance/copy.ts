// Copies a SQLite database to PostgreSQL in one transaction on each side. That on the source is rolled back.
import type { DatabaseSync } from "node:sqlite"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as pg from "pg"
import {
  BlobStore,
  confineBlobs,
  listWorkspaceTables,
  migrate,
  quoteIdentifier,
  readBlob,
  type Row,
  sql,
  type SqlConnection,
  type SqlValue,
  Statement,
} from "#internal/sql"
import { createTableBlobStore } from "../postgres/blobs.ts"
import { fileBlobs } from "../sqlite/blobs.ts"
import { connectToPostgres, connectToSqlite, type DatabaseLocation, requireTables, tryDatabase } from "./connect.ts"

const MAX_ROWS_PER_INSERT = 250
const MAX_INSERT_LENGTH = 4_000_000
const SQLITE_BUSY = 5
/** The columns that number a table's rows in insertion order. */
const SEQUENCE_COLUMNS: Record<string, string> = { wf_run: "rowid", wf_wait: "rowid", wf_message: "id" }
const BLOB_POINTER = /^@(?:[0-9a-f]{32}|evals|snapshots|(?:snapshots|eval-results)\/[0-9a-f]+)\/[0-9a-f]{64}$/

const createStatement = (text: string, params: SqlValue[] = []) => new Statement<SqlValue>(text, params)
const readFirstValue = async (driver: SqlConnection, text: string) =>
  Object.values((await driver.batch([createStatement(text)]))[0]![0] ?? {})[0]

/** Locks and migrates the source until the scope closes. */
const openSource = Effect.fnUntraced(function* (file: string) {
  const { db, driver } = yield* connectToSqlite(file, { readOnly: false })
  yield* tryDatabase(file, async () => {
    try {
      // Every open connection to a WAL database holds a shared lock, so this also detects an idle worker.
      db.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    } catch (error) {
      if ((error as { errcode: number }).errcode !== SQLITE_BUSY) throw error
      throw new Error("another process has it open. Stop every process that uses it, then copy it.", { cause: error })
    }
    await requireTables(driver)
    await migrate(driver)
  })
  return db
})

/** Begins a transaction on the target, migrates it, and checks that `tables` are empty. Closing the scope rolls it back. */
const openTarget = Effect.fnUntraced(function* (location: DatabaseLocation, tables: readonly string[]) {
  const { name, pool, schema, migrations, driver: pooled } = yield* connectToPostgres(location)
  const client: pg.PoolClient = yield* Effect.acquireRelease(
    tryDatabase(name, async () => (await pool.connect()).on("error", () => {})),
    (client) => Effect.sync(() => client.release(true)),
  )
  const driver: SqlConnection = { batch: (statements) => pooled.batch(statements, { transaction: client }) }
  const qualifyTable = (table: string) => `${quoteIdentifier(schema)}.${table}`
  yield* tryDatabase(name, async () => {
    await client.query("BEGIN ISOLATION LEVEL READ COMMITTED")
    await client.query("SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0")
    await migrate(driver, migrations)
    await client.query(`LOCK ${tables.map(qualifyTable).join(", ")} IN EXCLUSIVE MODE`)
    for (const table of tables)
      if (await readFirstValue(driver, `SELECT 1 FROM ${table} LIMIT 1`))
        throw new Error(
          `the table ${schema}.${table} has rows. Copy into an empty schema, before any worker starts on it.`,
        )
  })
  return { name, schema, driver, qualifyTable, commit: tryDatabase(name, () => client.query("COMMIT")) }
})

/** Reads `table` in pages of bounded size, and in insertion order if it has a sequence. */
function* readPages(db: DatabaseSync, table: string): Generator<Row[]> {
  const columns = SEQUENCE_COLUMNS[table] === "rowid" ? "rowid, *" : "*"
  const order = table in SEQUENCE_COLUMNS ? "ORDER BY rowid" : ""
  let page: Row[] = []
  let length = 0
  for (const row of db.prepare(`SELECT ${columns} FROM ${table} ${order}`).iterate() as Iterable<Row>) {
    for (const value of Object.values(row)) length += typeof value === "string" ? value.length : 0
    if (page.push(row) < MAX_ROWS_PER_INSERT && length < MAX_INSERT_LENGTH) continue
    yield page
    page = []
    length = 0
  }
  if (page.length > 0) yield page
}

function buildInsert(table: string, rows: readonly Row[]) {
  const columns = Object.keys(rows[0]!)
  const placeholders = `(${columns.map(() => "?").join(", ")})`
  return createStatement(
    `INSERT INTO ${table} (${columns.map(quoteIdentifier).join(", ")}) VALUES ${rows.map(() => placeholders).join(", ")}`,
    rows.flatMap((row) => Object.values(row)),
  )
}

const buildBlobStore = (layer: Layer.Layer<BlobStore>) => Effect.map(Layer.build(layer), Context.get(BlobStore))

/** Copies every row of the SQLite database `file`, and every blob that a row points to. Returns the counts. */
export const copyToPostgres = Effect.fnUntraced(function* (file: string, location: DatabaseLocation) {
  const tables = listWorkspaceTables()
  const db = yield* openSource(file)
  const target = yield* openTarget(location, [...tables, "wf_blob"])
  const sourceBlobs = yield* buildBlobStore(BlobStore.layer(fileBlobs(`${file}.blobs`)))
  const targetBlobs = location.blobs
    ? yield* buildBlobStore(BlobStore.layer(location.blobs))
    : createTableBlobStore(target.driver)

  const rowCounts: Record<string, number> = {}
  let blobCount = 0
  for (const table of tables) {
    for (const page of readPages(db, table)) {
      for (const row of page) {
        for (const value of Object.values(row)) {
          if (typeof value !== "string" || !BLOB_POINTER.test(value)) continue
          // `readBlob` verifies the hash, so a missing or damaged blob stops the copy.
          const text = yield* readBlob(confineBlobs(sourceBlobs, row.workspace as string), value.slice(1))
          yield* confineBlobs(targetBlobs, row.workspace as string).put(value.slice(1), text)
          blobCount++
        }
      }
      yield* tryDatabase(target.name, () => target.driver.batch([buildInsert(table, page)]))
    }
    rowCounts[table] = yield* tryDatabase(target.name, async () => {
      const selectCount = `SELECT count(*) AS total FROM ${table}`
      const [expected, actual] = [
        Number(db.prepare(selectCount).get()!.total),
        await readFirstValue(target.driver, selectCount),
      ]
      if (actual !== expected)
        throw new Error(`${table} has ${actual} rows after the copy, and ${expected} in the source.`)
      return actual as number
    })
  }

  const sequenceUpdates = Object.entries(SEQUENCE_COLUMNS).map(([table, column]) => {
    // `sqlite_sequence` also counts the messages that were deleted.
    const { last } = db
      .prepare(
        `SELECT max(coalesce(max(rowid), 0), coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0)) AS last FROM ${table}`,
      )
      .get(table) as { last: number }
    return sql`SELECT setval(pg_get_serial_sequence(${target.qualifyTable(table)}, ${column}), ${last + 1}, false)`
  })
  // Without statistics, the first queries would be planned for empty tables.
  const analyze = createStatement(`ANALYZE ${tables.map(target.qualifyTable).join(", ")}`)
  yield* tryDatabase(target.name, () => target.driver.batch([...sequenceUpdates, analyze]))
  yield* target.commit
  return { target: target.name, schema: target.schema, rowCounts, blobCount }
}, Effect.scoped)
