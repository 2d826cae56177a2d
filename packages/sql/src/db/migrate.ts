import { StorageError, toStorageError } from "./errors.ts"
import { migrations as sqliteMigrations } from "./migrations.generated.ts"
import { type BoundValue, type SqlConnection, type SqlValue, Statement } from "./sql.ts"

/** The migrations of one dialect. */
export interface MigrationSet {
  readonly migrations: readonly { readonly name: string; readonly statements: readonly string[] }[]
  /** Returns a row if the table `wf_migration` exists. */
  readonly findLedger: Statement<BoundValue>
  /** Runs in each migration's transaction, before its statements. */
  readonly prologue: readonly Statement<BoundValue>[]
}

const createStatement = (text: string) => new Statement<SqlValue>(text, [])

const SQLITE_MIGRATIONS: MigrationSet = {
  migrations: sqliteMigrations,
  findLedger: createStatement("SELECT name FROM sqlite_master WHERE name = 'wf_migration'"),
  prologue: [],
}

/** The names of the migrations that the database still needs. It rejects one that a newer release has written to. */
export async function listPendingMigrations(
  driver: SqlConnection,
  { migrations, findLedger } = SQLITE_MIGRATIONS,
): Promise<string[]> {
  const [tables = []] = await driver.batch([findLedger])
  const [applied = []] = tables.length > 0 ? await driver.batch([createStatement("SELECT name FROM wf_migration")]) : []
  const unknown = applied.find((row) => !migrations.some(({ name }) => name === row.name))
  if (unknown) {
    const message = `The database was written by a newer release of Weft (it has the migration "${unknown.name}"). Upgrade weft-sdk.`
    throw new StorageError({ message, permanent: true })
  }
  return migrations.map(({ name }) => name).filter((name) => !applied.some((row) => row.name === name))
}

/**
 * Brings the `wf_*` tables up to date, each migration in one transaction. The ledger is Weft's own table, and each
 * migration file enters itself there, so it makes no difference whether this function or `wrangler` applied it.
 */
export async function migrate(driver: SqlConnection, set = SQLITE_MIGRATIONS): Promise<void> {
  const pending = await listPendingMigrations(driver, set)
  for (const { name, statements } of set.migrations.filter(({ name }) => pending.includes(name))) {
    try {
      await driver.batch([...set.prologue, ...statements.map(createStatement)])
    } catch (thrown) {
      // Another process may have applied it first.
      if ((await listPendingMigrations(driver, set)).includes(name)) throw toStorageError(thrown)
    }
  }
}
