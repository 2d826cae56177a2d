// Deletes the blobs and snapshots that no row points to.
import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import { yieldToEventLoop } from "#internal/core"
import { bindList, DeferredParam, sql, type Statement } from "../db/sql.ts"
import { deleteRemainingTraces } from "./trace-deletion.ts"
import type { Store } from "./Store.ts"

const ROWS_PER_BATCH = 500
/** A parameter on D1 may have 2 MB. */
const HASHES_PER_BATCH = 20_000
const FIRST_PAGE_SIZE = 500
const PAGE_SIZE = 10_000
/** Sorts after every run id. */
export const MAX_ID = "g"
const BLOB_CONCURRENCY = 6
/** Release 0.1.0 stored these blobs directly under a shared prefix, so only the key itself identifies one. */
const SHARED_PREFIX_KEY = /^(snapshots|evals)\/[0-9a-f]{64}$/

/** Enqueues the blobs under each prefix that `selectPrefixes` returns as `prefix`. Batch it with the deletion of their rows. */
export const enqueueBlobDeletions = (selectPrefixes: Statement) =>
  sql`INSERT INTO wf_blob_deletion (key_prefix) SELECT prefix FROM (${selectPrefixes}) AS prefixes WHERE TRUE ON CONFLICT DO NOTHING`

/** The prefix that contains only the blob of `pointer`, which is `@<kind>/<id>/<hash>` or, from 0.1.0, `@<kind>/<hash>`. */
export const getOwnPrefix = (pointer: Statement) =>
  sql`CASE WHEN ${pointer} LIKE '@%/%/%' THEN substr(${pointer}, 2, length(${pointer}) - 66) ELSE substr(${pointer}, 2) END`

/** Deletes the enqueued blobs and the rest of their runs' traces, including those that an interrupted deletion left. */
const deleteEnqueuedBlobs = Effect.fnUntraced(function* (store: Store) {
  const deleteBlobs = (prefix: string) =>
    Effect.andThen(
      SHARED_PREFIX_KEY.test(prefix) ? store.blobs.put(prefix, "") : Effect.void,
      store.blobs.deleteByPrefix(prefix),
    )
  for (;;) {
    const rows = yield* store.rows<{ key_prefix: string }>(
      sql`SELECT key_prefix FROM wf_blob_deletion LIMIT ${ROWS_PER_BATCH}`,
    )
    if (rows.length === 0) return
    const prefixes = rows.map((row) => row.key_prefix)
    // The prefix of a run's blobs is its id.
    yield* deleteRemainingTraces(store, bindList(prefixes))
    yield* Effect.forEach(prefixes, deleteBlobs, { concurrency: BLOB_CONCURRENCY, discard: true })
    yield* store.rows(sql`DELETE FROM wf_blob_deletion WHERE key_prefix IN ${bindList(prefixes)}`, {})
  }
})

/** No index has these columns, since it would slow every run, so this reads all of the workspace's runs. */
const USED_HASHES = sql`(WITH used AS MATERIALIZED (SELECT DISTINCT graph_hash, manifest_hash FROM wf_run INDEXED BY wf_run_list)
  SELECT graph_hash FROM used UNION SELECT manifest_hash FROM used WHERE manifest_hash IS NOT NULL)`

/** Returns those of `hashes` that no run uses. It reads the newest runs first, and stops once all have been seen. */
const findUnusedHashes = Effect.fnUntraced(function* (store: Store, hashes: Iterable<string>) {
  const unused = new Set(hashes)
  for (let before = MAX_ID, limit = FIRST_PAGE_SIZE; unused.size > 0; limit = PAGE_SIZE) {
    const groups = yield* store.rows<{ graph_hash: string; manifest_hash: string; oldest_id: string }>(sql`
      SELECT graph_hash, manifest_hash, min(id) AS oldest_id FROM (
        SELECT id, graph_hash, manifest_hash FROM wf_run INDEXED BY wf_run_list WHERE id < ${before} ORDER BY id DESC LIMIT ${limit}) AS page
      GROUP BY graph_hash, manifest_hash ORDER BY oldest_id`)
    if (groups.length === 0) break
    for (const group of groups) for (const hash of [group.graph_hash, group.manifest_hash]) unused.delete(hash)
    before = groups[0]!.oldest_id
    // SQLite reads synchronously.
    yield* yieldToEventLoop
  }
  return [...unused]
})

/**
 * Deletes the snapshots that no run uses, among `hashes` or else among all, and then the enqueued blobs. A start that has
 * one cached fails its guard, and stores it again.
 */
export const deleteUnusedSnapshots = Effect.fnUntraced(function* (store: Store, hashes?: Iterable<string>) {
  hashes ??= (yield* store.rows<{ hash: string }>(sql`SELECT hash FROM wf_snapshot`)).map(({ hash }) => hash)
  for (const chunk of chunksOf(yield* findUnusedHashes(store, hashes), HASHES_PER_BATCH)) {
    const candidates = bindList(chunk)
    // `Snapshots.buildGuards` holds a shared lock until its run is visible, so the references are checked after this lock.
    yield* store.run(
      [
        sql`SELECT 1 FROM wf_snapshot WHERE hash IN ${candidates} ORDER BY hash FOR UPDATE`,
        ...buildSnapshotDeletion(
          sql`(SELECT value FROM ${candidates} AS candidates EXCEPT SELECT * FROM ${USED_HASHES} AS hashes)`,
        ),
      ],
      { skipsLocked: true },
    )
  }
  yield* deleteEnqueuedBlobs(store)
})

/** The `CASE` evaluates `hashes` for the blobs only if a snapshot has one. */
const buildSnapshotDeletion = (hashes: Statement) => [
  enqueueBlobDeletions(
    sql`SELECT ${getOwnPrefix(sql`content`)} AS prefix FROM wf_snapshot WHERE CASE WHEN substr(content, 1, 1) = '@' THEN hash IN ${hashes} ELSE FALSE END`,
  ),
  sql`DELETE FROM wf_snapshot WHERE hash IN ${hashes}`,
]

/**
 * Deletes what a batch wrote beforehand for a run that does not exist: the run was deleted meanwhile, or its insert was
 * a duplicate. `rejectedRunIds` are the runs that the batch locked, if a guard rolled it back.
 */
export const deleteOrphanedWrites = Effect.fnUntraced(function* (
  store: Store,
  statements: readonly Statement[],
  rejectedRunIds: readonly string[] = [],
) {
  const runIds = new Set(rejectedRunIds)
  for (const { params } of statements)
    for (const param of params) if (param instanceof DeferredParam && param.runId) runIds.add(param.runId)
  if (runIds.size === 0) return
  for (const { id } of yield* store.rows<{ id: string }>(
    sql`SELECT id FROM wf_run WHERE id IN ${bindList([...runIds])}`,
  ))
    runIds.delete(id)
  yield* Effect.forEach(runIds, (id) => store.blobs.deleteByPrefix(id), { discard: true })
  if (rejectedRunIds.some((id) => runIds.has(id))) yield* deleteUnusedSnapshots(store)
})
