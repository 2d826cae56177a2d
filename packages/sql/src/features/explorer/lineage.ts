import * as Effect from "effect/Effect"
import { sql } from "../../db/sql.ts"
import type { RunOrigin, RunRow, RunSettings } from "../../store/rows.ts"
import { decode, Storage } from "../../store/Store.ts"
import { CONTINUATION_PREFIX } from "../../store/thread-writes.ts"

const MAX_SUCCESSORS = 100

type OriginRow = Pick<RunRow, "id" | "settings" | "idempotency_key" | "key_prefix" | "parent_run_id" | "source_run_id">

/** For a run that stores no origin, its keys tell all but a retry of items from a resume. */
function decodeOrigin(row: OriginRow): RunOrigin {
  const { origin } = decode<RunSettings>(row.settings)
  if (origin) return origin
  if (row.parent_run_id || row.idempotency_key?.startsWith(CONTINUATION_PREFIX)) return { mode: "resume" }
  return { mode: row.key_prefix === row.id ? "restart" : "fork" }
}

/** How a run was made from its source, and which runs were made from it. */
export const readLineage = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const select = sql`SELECT id, settings, idempotency_key, key_prefix, parent_run_id, source_run_id FROM wf_run`
  const [own = [], successors = [], [latest] = []] = yield* store.run([
    sql`${select} WHERE id = ${runId} AND source_run_id IS NOT NULL`,
    sql`${select} INDEXED BY wf_run_source WHERE source_run_id = ${runId} ORDER BY id DESC LIMIT ${MAX_SUCCESSORS}`,
    sql`WITH RECURSIVE chain(id, depth) AS (SELECT id, 0 FROM wf_run WHERE id = ${runId}
        UNION ALL SELECT next.id, depth + 1 FROM chain CROSS JOIN wf_run AS next INDEXED BY wf_run_source ON next.source_run_id = chain.id
          WHERE next.idempotency_key = ${CONTINUATION_PREFIX} || chain.id)
      SELECT id FROM chain WHERE depth > 0 ORDER BY depth DESC LIMIT 1`,
  ])
  yield* store.loadOffloadedValues([...own, ...successors], "settings")
  const listLinks = (rows: typeof own, column: "id" | "source_run_id") =>
    (rows as unknown as OriginRow[]).map((row) => ({ ...decodeOrigin(row), runId: row[column]! }))
  return {
    source: listLinks(own, "source_run_id").at(0),
    successors: listLinks(successors, "id"),
    /** The last of the resumes and item retries that continue the run, one from the other. */
    continuationId: latest?.id as string | undefined,
  }
})
