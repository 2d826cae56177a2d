// SQLite runs one writer at a time, and the stores rely on that within a run tree, a thread, a concurrency key and a
// workspace's definitions. These locks give PostgreSQL the same property. Each later statement of the transaction
// takes a new snapshot, so it sees all that the previous holder committed.
import { type BatchOptions, bindList, type BoundValue, sql, type Statement } from "#internal/sql"

/** Names share this many advisory locks, which keeps them well within the server's default lock table. */
const BUCKET_MASK = 1023

/**
 * The statements that take the locks of all `batches`. Every transaction takes names before rows, each in ascending
 * order, so none waits for another in a cycle.
 */
export function buildLockStatements(schema: string, batches: readonly BatchOptions[]): Statement<BoundValue>[] {
  const keys: string[] = []
  const runIds: string[] = []
  const rootIds: string[] = []
  const admittedIds: string[] = []
  for (const { workspace, locks = { keys: ["workspace"] } } of batches) {
    for (const key of locks.keys ?? []) keys.push(`${workspace}/${key}`)
    for (const id of locks.runIds ?? []) runIds.push(id)
    for (const id of locks.rootRunIds ?? []) rootIds.push(id)
    for (const id of (locks.changesAdmission && locks.runIds) || []) admittedIds.push(id)
  }
  const statements = keys.length + admittedIds.length > 0 ? [lockNames(schema, keys, admittedIds)] : []
  if (runIds.length > 0)
    statements.push(
      lockRuns(sql`= ANY(ARRAY(SELECT root_run_id FROM wf_run WHERE id IN ${bindList(runIds.concat(rootIds))}))`),
    )
  else if (rootIds.length > 0) statements.push(lockRuns(sql`IN ${bindList(rootIds)}`))
  return statements
}

const lockNames = (schema: string, keys: readonly string[], admittedIds: readonly string[]) =>
  sql`SELECT count(pg_advisory_xact_lock(hashtext(${`weft ${schema}`}), bucket)) FROM (
    SELECT DISTINCT hashtext(value) & ${BUCKET_MASK} AS bucket FROM (
      SELECT value FROM ${bindList(keys)} AS named
      UNION ALL SELECT unnest(ARRAY[workspace || '/thread/' || thread_id, workspace || '/key/' || concurrency_key,
          (SELECT workspace || '/limits' FROM wf_workspace WHERE workspace = run.workspace AND max_concurrent_runs IS NOT NULL)])
        FROM wf_run AS run WHERE id IN ${bindList(admittedIds)}) AS names
    WHERE value IS NOT NULL ORDER BY bucket) AS buckets`

const lockRuns = (idCondition: Statement<BoundValue>) =>
  sql`SELECT count(*) FROM (SELECT 1 FROM wf_run WHERE id ${idCondition} ORDER BY id FOR UPDATE) AS roots`
