import { sql, Statement, withMerge } from "../db/sql.ts"
import { BULK_TRIGGER } from "./StoredRun.ts"

/** Fewer runs with the concurrency key of `run` are executing than its limit allows. A waiting run takes no slot. */
const IS_BELOW_CONCURRENCY_LIMIT = sql`(SELECT count(*) FROM wf_run AS other INDEXED BY wf_run_admitted
  WHERE other.concurrency_key = run.concurrency_key AND other.owner IS NOT NULL AND other.id <> run.id
    AND other.is_trial = run.is_trial) < run.concurrency_limit`

export const HAS_RUN_LIMIT = sql`EXISTS (SELECT 1 FROM wf_workspace WHERE max_concurrent_runs IS NOT NULL)`

/** The workspace has as many other runs executing as its `maxConcurrentRuns` allows. */
const IS_WORKSPACE_FULL = sql`EXISTS (SELECT 1 FROM wf_workspace WHERE max_concurrent_runs IS NOT NULL AND max_concurrent_runs <=
  (SELECT count(*) FROM wf_run AS other INDEXED BY wf_run_admitted WHERE other.owner IS NOT NULL AND other.id <> run.id))`

/**
 * What blocks `run`, or NULL. A blocked run leaves the queue, so a backlog costs other runs nothing.
 * A bulk job must not wait behind the backlog that it cancels.
 */
export const BLOCKED_REASON = sql`CASE
  WHEN run.thread_id IS NOT NULL AND EXISTS (SELECT 1 FROM wf_run AS other INDEXED BY wf_run_thread_queue
    WHERE other.thread_id = run.thread_id AND other.is_trial = run.is_trial AND other.rowid < run.rowid AND other.finished_at IS NULL) THEN 'thread'
  WHEN run.concurrency_key IS NOT NULL AND NOT ${IS_BELOW_CONCURRENCY_LIMIT} THEN 'key'
  WHEN run.trigger_kind <> '${new Statement(BULK_TRIGGER, [])}' AND ${IS_WORKSPACE_FULL} THEN 'workspace' END`

/** Puts the next run with the same key, and the next of the same thread, as each of `runIds` back in the queue. */
export const admitNext = (runIds: Statement, now: number): Statement => sql`
  UPDATE wf_run AS run SET gate = NULL, due_at = ${now}
  WHERE id IN (
    SELECT (SELECT id FROM wf_run INDEXED BY wf_run_gated WHERE gate = 'key' AND concurrency_key = ended.concurrency_key AND is_trial = ended.is_trial ORDER BY rowid LIMIT 1)
    FROM wf_run AS ended WHERE ended.id IN ${runIds}
    UNION
    SELECT (SELECT id FROM wf_run INDEXED BY wf_run_thread_queue WHERE thread_id = ended.thread_id AND is_trial = ended.is_trial AND finished_at IS NULL ORDER BY rowid LIMIT 1)
    FROM wf_run AS ended WHERE ended.id IN ${runIds}
  ) AND gate IS NOT NULL AND gate IS DISTINCT FROM ${BLOCKED_REASON}
  RETURNING id AS run_id_to_wake`

const ADMIT_BACKLOG = sql`UPDATE wf_run AS run SET gate = NULL, due_at = ${0}
  WHERE id = (SELECT id FROM wf_run INDEXED BY wf_run_backlog WHERE gate = 'workspace' ORDER BY rowid LIMIT 1) AND NOT ${IS_WORKSPACE_FULL}
  RETURNING id AS run_id_to_wake`.text

/** Puts the oldest run that waits for the workspace's limit back in the queue. Its claim admits the next, while slots are free. */
export const admitBacklog = (now: number): Statement => withMerge("last", "", new Statement(ADMIT_BACKLOG, [now]))
