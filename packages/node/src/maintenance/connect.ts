// Connections that, unlike those of `createWeft`, neither migrate a database nor require it to be migrated.
import { existsSync } from "node:fs"
import { DatabaseSync } from "node:sqlite"
import * as Effect from "effect/Effect"
import { listPendingMigrations, type MigrationSet, type Row, type SqlConnection, toSqliteQuery } from "#internal/sql"
import { getPostgresMigrations } from "../postgres/migrations.ts"
import { DEFAULT_SCHEMA, type PostgresWeftOptions } from "../postgres/options.ts"
import { openPool } from "../postgres/pool.ts"
import { PostgresDriver } from "../postgres/PostgresDriver.ts"
import { createOpenError } from "../storage/layer.ts"

export type DatabaseLocation = Pick<PostgresWeftOptions, "database" | "schema" | "blobs">

/** Reports a rejection of `work` as a `StorageError` that names the database. */
export const tryDatabase = <A>(name: string, work: () => Promise<A>) =>
  Effect.tryPromise({ try: work, catch: (thrown) => createOpenError(name, thrown) })

/** Lists the pending migrations, and rejects if not even the first has been applied. */
export async function requireTables(driver: SqlConnection, migrations?: MigrationSet): Promise<string[]> {
  const pending = await listPendingMigrations(driver, migrations)
  if (pending[0]?.startsWith("0000")) throw new Error("it has no Weft tables.")
  return pending
}

/** Opens an existing SQLite file until the scope closes. `driver` begins no transaction of its own. */
export const connectToSqlite = Effect.fnUntraced(function* (file: string, options: { readonly readOnly: boolean }) {
  if (!existsSync(file)) return yield* createOpenError(file, new Error("there is no such file."))
  const db = yield* Effect.acquireRelease(
    tryDatabase(file, async () => new DatabaseSync(file, { ...options, timeout: 1000 })),
    (db) => Effect.sync(() => db.close()),
  )
  const driver: SqlConnection = {
    batch: async (statements) =>
      statements.map((statement) => {
        const { text, values } = toSqliteQuery(statement, undefined)
        return db.prepare(text).all(...values) as Row[]
      }),
  }
  return { name: file, db, driver, migrations: undefined }
})

/** Opens a pool until the scope closes. `name` contains no credentials. */
export const connectToPostgres = Effect.fnUntraced(function* ({ database, schema = DEFAULT_SCHEMA }: DatabaseLocation) {
  const { pool, name } = yield* openPool({ database, schema, listen: false })
  return { name, pool, schema, driver: new PostgresDriver(pool, schema), migrations: getPostgresMigrations(schema) }
})
