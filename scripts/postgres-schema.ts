// The PostgreSQL tables, derived from the Drizzle schema for `npm run migration`.
import { is, sql } from "drizzle-orm"
import * as pg from "drizzle-orm/pg-core"
import { getTableConfig, type SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core"
import * as schema from "../packages/sql/src/schema.ts"

/** Ids and paths are compared by bytes, as in SQLite. */
const text = pg.customType({ dataType: () => 'text COLLATE "C"' })

/** SQLite keeps insertion order in `rowid`, and at the end of every index. These tables and indexes rely on it. */
const ORDERED_TABLES = ["wf_run", "wf_wait"]
const INDEX_COLUMNS: Record<string, (columns: string[]) => string[]> = {
  wf_run_thread: (columns) => [...columns, "rowid"],
  wf_run_thread_queue: (columns) => [...columns, "rowid"],
  wf_run_gated: (columns) => [...columns, "rowid"],
  wf_run_backlog: () => ["workspace", "rowid"],
  wf_message_run: (columns) => [...columns, "id"],
  wf_message_unread: (columns) => [...columns, "id"],
  // A covering index would limit a label's length, and make each change of status rewrite every index.
  wf_run_list: (columns) => columns.slice(0, 2),
}

function convertColumn(column: SQLiteColumn) {
  const { name, columnType, notNull, primary, isUnique } = column
  if ("autoIncrement" in column && column.autoIncrement)
    return pg.bigint(name, { mode: "number" }).primaryKey().generatedByDefaultAsIdentity()
  const builders: Record<string, (name: string) => pg.PgColumnBuilder> = {
    SQLiteInteger: () => pg.bigint(name, { mode: "number" }),
    SQLiteBoolean: pg.boolean,
    SQLiteReal: pg.doublePrecision,
  }
  const builder = (builders[columnType] ?? text)(name)
  if (notNull) builder.notNull()
  if (primary) builder.primaryKey()
  if (isUnique) builder.unique()
  return column.default === undefined ? builder : builder.default(column.default)
}

function convertTable(table: SQLiteTable) {
  const { name, columns, indexes, primaryKeys, checks } = getTableConfig(table)
  const builders = Object.fromEntries(columns.map((column) => [column.name, convertColumn(column)]))
  if (ORDERED_TABLES.includes(name))
    builders.rowid = pg.bigint("rowid", { mode: "number" }).generatedByDefaultAsIdentity()
  return pg.pgTable(name, builders, (converted) => {
    const select = (names: string[]) => names.map((name) => converted[name]) as [pg.ExtraConfigColumn]
    const listNames = (columns: readonly unknown[]) => columns.map((column) => (column as SQLiteColumn).name)
    return [
      ...primaryKeys.map(({ columns }) => pg.primaryKey({ name: `${name}_pkey`, columns: select(listNames(columns)) })),
      ...checks.map((check) => pg.check(check.name, sql`FALSE`)),
      ...indexes.map(({ config }) => {
        const names = (INDEX_COLUMNS[config.name] ?? ((names) => names))(listNames(config.columns))
        const index = (config.unique ? pg.uniqueIndex : pg.index)(config.name).on(...select(names))
        return config.where ? index.where(config.where) : index
      }),
    ]
  })
}

const tables = Object.entries(schema).filter(([, table]) => is(table, SQLiteTable))

export const postgresTables = {
  ...Object.fromEntries(tables.map(([name, table]) => [name, convertTable(table as SQLiteTable)])),
  wfBlob: pg.pgTable("wf_blob", { key: text("key").primaryKey(), content: text("content").notNull() }),
}
