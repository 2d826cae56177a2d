// What the scheduled handler finds in one database. Each query reads only due rows, so idle workspaces cost nothing.
import * as Effect from "effect/Effect"
import { bindList, sql, Storage } from "#internal/sql"
import { LEASE_MS } from "../instance/Invocation.ts"

/** Each wake takes three of an invocation's 10,000 subrequests. */
export const MAX_WAKES_PER_SWEEP = 1000
const MAX_CALLBACK_RUNS = 200
/** By then, the batch that staged a value has ended. */
const STAGED_VALUE_RETENTION_MS = 3_600_000

const withWorkspaceNames = <Row extends { workspace: string }>(rows: readonly Row[]) =>
  Storage.useSync((store) => rows.map((row) => ({ ...row, workspace: store.getWorkspaceName(row.workspace) })))

/**
 * Lists the runs that are overdue: never started, sent a message that did not reach them, or leased past the lease's
 * expiry. The earliest of every workspace comes before the second of any.
 */
export const listOverdueRuns = Effect.fnUntraced(function* (now: number) {
  const [rows] = yield* (yield* Storage).run([
    // The index starts with the queue, which means nothing here.
    sql`WITH RECURSIVE queues(name) AS (
        SELECT min(queue) FROM every.wf_run INDEXED BY wf_run_due WHERE due_at IS NOT NULL
        UNION ALL SELECT (SELECT min(queue) FROM every.wf_run INDEXED BY wf_run_due WHERE due_at IS NOT NULL AND queue > name)
        FROM queues WHERE name IS NOT NULL)
      SELECT workspace, id AS runId FROM every.wf_run INDEXED BY wf_run_due WHERE queue IN queues AND due_at <= ${now}
      ORDER BY row_number() OVER (PARTITION BY workspace ORDER BY due_at), due_at LIMIT ${MAX_WAKES_PER_SWEEP}`,
    sql`DELETE FROM every.wf_staged_value WHERE created_at < ${now - STAGED_VALUE_RETENTION_MS}`,
  ])
  return yield* withWorkspaceNames(rows as { workspace: string; runId: string }[])
})

/** Lists the runs that have due callbacks, in the order of `listOverdueRuns`. */
export const listRunsWithCallbacks = Effect.fnUntraced(function* (now: number) {
  const rows = yield* (yield* Storage).rows<{ workspace: string; runId: string; callbackCount: number }>(
    sql`SELECT workspace, run_id AS runId, count(*) AS callbackCount FROM every.wf_callback WHERE due_at <= ${now} GROUP BY workspace, run_id
      ORDER BY row_number() OVER (PARTITION BY workspace ORDER BY min(due_at)), min(due_at) LIMIT ${MAX_CALLBACK_RUNS}`,
  )
  return yield* withWorkspaceNames(rows)
})

/** A lease is renewed here and nowhere else, and its instance is replaced only if the platform reports that it has ended. */
export const wakeOverdueRuns = (runIds: readonly string[]) =>
  Storage.use((store) => {
    const now = store.now()
    return store.rows(sql`UPDATE wf_run SET due_at = CASE WHEN owner IS NULL THEN ${now} ELSE ${now + LEASE_MS} END
      WHERE id IN ${bindList(runIds)} AND due_at <= ${now} RETURNING id AS run_id_to_wake`)
  })
