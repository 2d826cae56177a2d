import * as Effect from "effect/Effect"
import { sql } from "../../db/sql.ts"
import { Storage } from "../../store/Store.ts"

interface GateRow {
  readonly kind: "key" | "thread" | "workspace"
  readonly concurrencyKey: string | null
  readonly limit: number | null
  readonly blockingRunId: string | null
}

/** What keeps a run out of the queue, with one of the runs that it waits for. `undefined` if nothing does. */
export const readGate = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const rows =
    yield* store.rows<GateRow>(sql`SELECT gate AS kind, CASE gate WHEN 'key' THEN concurrency_key END AS concurrencyKey,
      CASE gate WHEN 'key' THEN concurrency_limit WHEN 'workspace' THEN (SELECT max(max_concurrent_runs) FROM wf_workspace) END AS "limit",
      CASE gate
        WHEN 'thread' THEN (SELECT id FROM wf_run AS other INDEXED BY wf_run_thread_queue
          WHERE other.thread_id = run.thread_id AND other.is_trial = run.is_trial AND other.finished_at IS NULL AND other.id <> run.id
          ORDER BY other.rowid LIMIT 1)
        WHEN 'key' THEN (SELECT id FROM wf_run AS other INDEXED BY wf_run_admitted
          WHERE other.concurrency_key = run.concurrency_key AND other.is_trial = run.is_trial AND other.owner IS NOT NULL LIMIT 1)
      END AS blockingRunId
    FROM wf_run AS run WHERE id = ${runId} AND gate IS NOT NULL`)
  return rows.at(0)
})
