import * as Effect from "effect/Effect"
import { Address, RunCancelledError, type RunError, storeError } from "#internal/core"
import { sql, type Statement } from "../db/sql.ts"
import { admitBacklog, admitNext } from "./admission.ts"
import { type AuditRecord, insertAuditRecord } from "./audit-writes.ts"
import { CURSORS_PER_EPOCH } from "./cursors.ts"
import { markRunsDue, STOP } from "./inbox.ts"
import { type RunRow, truncateErrorMessage } from "./rows.ts"
import type { Store } from "./Store.ts"

/**
 * The ids of a run and of all its descendants. A child is in its parent's workspace. Given that condition too, or a plain
 * join, PostgreSQL may compare each run of the tree with every run of the workspace.
 */
export const selectTree = (runId: string | Statement) => sql`(WITH RECURSIVE tree(id) AS (
  SELECT id FROM wf_run WHERE id = ${runId} UNION ALL SELECT child.id FROM tree
    CROSS JOIN (SELECT id, parent_run_id FROM every.wf_run INDEXED BY wf_run_children WHERE TRUE) AS child ON LATERAL(parent_run_id = tree.id))
  SELECT id FROM tree)`

/** Closes what ended runs leave open. A call that may have started becomes an open reconciliation. */
export const closeWaits = (runIds: Statement) => sql`
  UPDATE wf_wait SET status = CASE kind WHEN 'reconciliation' THEN 'open' ELSE 'cancelled' END
  WHERE run_id IN ${runIds} AND status IN ('held', 'open')`

/**
 * Terminating a tree computes its sets of runs once, as rows of `wf_staged_value` that the same batch deletes, since D1
 * has no temporary tables. A row's key is `<root>:<set>:<run id>`.
 */
const hasKeyPrefix = (prefix: string) => sql`id > ${`${prefix}:`} AND id < ${`${prefix};`}`
const selectStagedIds = (prefix: string) => sql`(SELECT content FROM wf_staged_value WHERE ${hasKeyPrefix(prefix)})`

export interface TerminateOptions {
  /** Ends even the runs that have writes to undo. */
  readonly force?: boolean | undefined
  /** Stored if this changes the run. */
  readonly audit?: AuditRecord | undefined
}

/**
 * Stops a run and its descendants from outside, whether they are queued, waiting or running. Raising the epoch
 * rejects every later write of the workers that have them. The descendants are always cancelled. A run that may have
 * writes to undo becomes `compensating` and due, and ends in its next execution. All others end here.
 * The first statement returns the ids of the runs that change.
 */
export function terminate(
  runId: string,
  error: RunError,
  now: number,
  { force = false, audit }: TerminateOptions = {},
) {
  // A run that has never started has no writes, unless it inherited some.
  const mayHaveWrites = sql`cancels_gracefully AND finished_at IS NULL AND coalesce(source_run_id, CAST(started_at AS text)) IS NOT NULL`
  const isGraceful = force
    ? sql`FALSE`
    : sql`(${mayHaveWrites} AND EXISTS (SELECT 1 FROM wf_run WHERE id = ${runId} AND ${mayHaveWrites}))`
  const endedIds = selectStagedIds(`${runId}:ended`)
  const stoppedIds = selectStagedIds(`${runId}:stopped`)
  const stageRuns = sql`INSERT INTO wf_staged_value (id, created_at, content)
    SELECT ${runId} || CASE WHEN ${isGraceful} THEN ':stopped:' ELSE ':ended:' END || id, ${now}, id FROM wf_run
    WHERE id IN ${selectTree(runId)} AND finished_at IS NULL AND NOT (${isGraceful} AND status = 'compensating')
    RETURNING content AS id`

  const status = error._tag === "RunCancelledError" ? "cancelled" : "failed"
  const inherited = new RunCancelledError({ message: "The run was cancelled with its parent." })
  const selectByRun = (format: (error: RunError, status: string) => string | undefined) =>
    sql`CASE id WHEN ${runId} THEN ${format(error, status)} ELSE ${format(inherited, "cancelled")} END`
  const failure = selectByRun((error) => JSON.stringify(storeError(error)))
  const createStatusEvent = (status: string) => ({ type: "status", status, ts: now })
  const fenceRuns = (runIds: Statement, events: Statement, assignments: Statement) => [
    sql`INSERT INTO wf_run_log (run_id, cursor, events)
      SELECT id, (epoch + 1) * ${CURSORS_PER_EPOCH} + 2, ${events} FROM wf_run WHERE id IN ${runIds}`,
    // A worker in another process watches for messages, so this one makes it abort its calls promptly.
    sql`INSERT INTO wf_message (run_id, address, sent_at) SELECT id, ${STOP}, ${now} FROM wf_run WHERE id IN ${runIds} AND owner IS NOT NULL`,
    sql`UPDATE wf_run SET ${assignments}, failure = ${failure}, epoch = epoch + 1, owner = NULL, gate = NULL
      WHERE id IN ${runIds} RETURNING id AS run_id_to_wake`,
  ]

  // A child run has the id of its parent's wait.
  const isAwaited = sql`id IN ${selectStagedIds(`${runId}:awaited`)}`
  const answerParents = [
    sql`INSERT INTO wf_staged_value (id, created_at, content) SELECT ${runId} || ':awaited:' || id, ${now}, id FROM wf_wait
      WHERE id IN ${endedIds} AND run_id NOT IN ${endedIds} AND +status = 'open' AND (deadline IS NULL OR deadline > ${now})`,
    sql`INSERT INTO wf_message (run_id, address, sent_at, payload)
      SELECT run_id, ${Address.wait("")} || id, ${now}, '{"runId":"' || id || '","error":' || ${failure} || '}' FROM wf_wait WHERE ${isAwaited}`,
    markRunsDue(sql`(SELECT run_id FROM wf_wait WHERE ${isAwaited})`, now),
    sql`UPDATE wf_wait SET status = 'answered', answered_at = ${now} WHERE ${isAwaited}`,
  ]
  const endRuns = [
    sql`INSERT INTO wf_callback (id, run_id, queue, callback, due_at)
      SELECT wait.id, run.id, run.queue, 'onWait', ${now} FROM wf_wait AS wait JOIN wf_run AS run ON run.id = wait.run_id
      WHERE wait.run_id IN ${endedIds} AND wait.status = 'held' ON CONFLICT DO NOTHING`,
    sql`INSERT INTO wf_callback (id, run_id, queue, callback, due_at)
      SELECT id, id, queue, ${status === "failed" ? "onRunFailed" : "onRunCancelled"}, ${now} FROM wf_run
      WHERE id = ${runId} AND finished_at IS NULL AND NOT ${isGraceful} AND parent_run_id IS NULL AND output_node_id IS NULL
      ON CONFLICT DO NOTHING`,
    closeWaits(endedIds),
    sql`UPDATE wf_run_step SET status = 'cancelled', finished_at = ${now} WHERE run_id IN ${endedIds} AND cursor IS NULL`,
    ...fenceRuns(
      endedIds,
      selectByRun((error, status) =>
        JSON.stringify([{ type: "error", error: storeError(error), ts: now }, createStatusEvent(status)]),
      ),
      sql`status = ${selectByRun((_, status) => status)}, error = ${selectByRun(({ message }) => truncateErrorMessage(message))},
        due_at = NULL, finished_at = ${now}`,
    ),
  ]
  const stopRuns = [
    sql`UPDATE wf_wait SET status = 'cancelled' WHERE run_id IN ${stoppedIds} AND status = 'open' AND kind IN ('approval', 'event')`,
    ...fenceRuns(
      stoppedIds,
      sql`${JSON.stringify([createStatusEvent("compensating")])}`,
      sql`status = 'compensating', due_at = ${now}, recoveries = 0`,
    ),
  ]
  const isChanged = force ? sql`finished_at IS NULL` : sql`finished_at IS NULL AND status <> 'compensating'`
  const record = audit ? [insertAuditRecord(runId, audit, now, isChanged)] : []
  const admit = [admitNext(selectStagedIds(runId), now), admitBacklog(now)]
  const clear = sql`DELETE FROM wf_staged_value WHERE ${hasKeyPrefix(runId)}`
  return [stageRuns, ...record, ...answerParents, ...endRuns, ...(force ? [] : stopRuns), ...admit, clear]
}

/** Applies `terminate`. Returns the run's status, which is unchanged if it had ended, or `undefined` if there is no such run. */
export const terminateRun = Effect.fnUntraced(function* (store: Store, ...args: Parameters<typeof terminate>) {
  const [runId] = args
  const results = yield* store.run([...terminate(...args), sql`SELECT status FROM wf_run WHERE id = ${runId}`], {
    runIds: [runId],
    changesAdmission: true,
  })
  for (const { id } of results[0] as Pick<RunRow, "id">[]) store.live.markStale(id)
  return (results.at(-1) as Pick<RunRow, "status">[]).at(0)?.status
})
