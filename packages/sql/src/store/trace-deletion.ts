// The trace of a run has no size limit, so the transaction that deletes the run takes only its first page. The rest is
// unreachable from then on, and is deleted with the run's enqueued blobs.
import * as Effect from "effect/Effect"
import { sql, Statement } from "../db/sql.ts"
import { PAGE_ROW_COUNT } from "./pages.ts"
import type { Store } from "./Store.ts"

const KEY_COLUMNS = { wf_run_step: "path", wf_run_entry: "cursor", wf_run_log: "cursor" }
export const TRACE_TABLES = Object.keys(KEY_COLUMNS)
const TABLES = Object.entries(KEY_COLUMNS).map(([table, column]) => ({
  table: new Statement(table, []),
  key: new Statement(`run_id, ${column}`, []),
}))

/** Deletes a page of the rows of the runs `ids` from each table of the trace. */
export const buildTracePageDeletion = (ids: Statement): Statement[] =>
  TABLES.map(
    ({ table, key }) =>
      sql`DELETE FROM ${table} WHERE (${key}) IN (SELECT ${key} FROM ${table} WHERE run_id IN ${ids} LIMIT ${PAGE_ROW_COUNT})`,
  )

/** Deletes what is left of the traces of the deleted runs `ids`. */
export const deleteRemainingTraces = Effect.fnUntraced(function* (store: Store, ids: Statement) {
  const selectAnyRow = TABLES.map(({ table }) => sql`SELECT 1 FROM ${table} WHERE run_id IN ${ids} LIMIT 1`)
  while ((yield* store.lookUp(...selectAnyRow)).flat().length > 0)
    yield* store.run(buildTracePageDeletion(ids), { keys: ["trace"] })
})
