import { drizzleByProxy } from "./drizzle.ts"
import type { BatchOptions, SqlConnection, SqlValue, WfDb } from "./sql.ts"

/** A Drizzle handle whose queries run on `driver`, with `options`. */
export function createDrizzleDb(driver: SqlConnection, options?: BatchOptions): WfDb {
  const batch = async (queries: { sql: string; params: SqlValue[]; method: string }[]) => {
    const statements = queries.map(({ sql, params }) => ({ text: sql, params, asArrays: true }))
    const results = await driver.batch(statements, options)
    return results.map((rows, i) => ({ rows: (queries[i]!.method === "get" ? rows[0] : rows) as unknown[] }))
  }
  return Object.assign(
    drizzleByProxy(async (sql, params, method) => (await batch([{ sql, params, method }]))[0]!, batch),
    { driver },
  )
}

/** Identifies a database. Two handles on one D1 binding differ, but share it as their client. */
export const getConnectionId = (db: WfDb) => ("$client" in db ? db.$client : db.driver) as object
