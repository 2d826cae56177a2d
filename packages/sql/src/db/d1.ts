import { fitsInOneRequest, type SendBatch, sendStagedBatch } from "./d1-staging.ts"
import { toSqliteQuery } from "./dialect/sqlite.ts"
import { drizzleOnD1 } from "./drizzle.ts"
import { migrate } from "./migrate.ts"
import type { Row, SqlConnection, WfDb } from "./sql.ts"

/** The part of a D1 binding that Weft uses. */
export interface D1Like {
  prepare(query: string): { bind(...values: unknown[]): unknown }
  batch(statements: never[]): Promise<readonly { results?: unknown[] }[]>
}

function createD1Connection(d1: D1Like): SqlConnection {
  const send: SendBatch = async (queries) => {
    const results = await d1.batch(queries.map(({ text, values }) => d1.prepare(text).bind(...values) as never))
    return results.map(({ results = [] }) => results as Row[])
  }
  return {
    async batch(statements, { workspace } = {}) {
      if (statements.length === 0) return []
      const queries = statements.map((statement) => ({
        ...toSqliteQuery(statement, workspace),
        merge: statement.merge,
      }))
      const results = await (workspace === undefined || fitsInOneRequest(queries)
        ? send(queries)
        : sendStagedBatch(send, queries, workspace))
      // A batch returns only objects, so a query for arrays must not select two columns with one name.
      return results.map((rows, i) => (queries[i]!.asArrays ? (rows.map(Object.values) as never) : rows))
    },
  }
}

/** Weft's handle on a D1 database. */
export const createWfDb = (d1: D1Like): WfDb =>
  Object.assign(drizzleOnD1(d1 as never), { driver: createD1Connection(d1) }) as unknown as WfDb

/** Creates or updates the `wf_*` tables in a D1 database. It is safe to call on every start. */
export const migrateWfDb = (d1: D1Like): Promise<void> => migrate(createD1Connection(d1))
