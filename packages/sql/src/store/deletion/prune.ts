import * as Effect from "effect/Effect"
import { getIdPrefix, Host } from "#internal/core"
import { bindList, guard, sql, type Statement } from "../../db/sql.ts"
import { deleteUnusedSnapshots } from "../orphans.ts"
import { Storage, type Store } from "../Store.ts"
import { bindRunIds, deleteLinkedRuns, type LinkedRun, loadLinkedRuns, ROOTS_PER_BATCH } from "./linked-runs.ts"
import { recordPrunedRuns } from "./pruned-runs.ts"

export interface PruneOptions {
  /** How long a run is kept after it has ended. */
  readonly olderThanMs: number
}

/** An id begins with its creation time, so a run that ended by `endedBy` has an id below this one. */
const getIdUpperBound = (endedBy: number) => getIdPrefix(endedBy + 1)

/** Whether `run` is a root that ended by `endedBy`, and so did the latest run of its thread. */
const isExpiredRoot = (endedBy: number) => sql`run.id < ${getIdUpperBound(endedBy)} AND run.parent_run_id IS NULL
  AND run.finished_at <= ${endedBy} AND (run.thread_id IS NULL OR (
    SELECT finished_at FROM every.wf_run INDEXED BY wf_run_thread WHERE workspace = run.workspace AND thread_id = run.thread_id
    ORDER BY rowid DESC LIMIT 1) <= ${endedBy})`

/** Lists the workspaces that have expired runs or enqueued blobs. It reads no run that was created within `olderThanMs`. */
export const listPrunableWorkspaces = Effect.fnUntraced(function* ({ olderThanMs }: PruneOptions) {
  const store = yield* Storage
  const rows = yield* store.rows<{ workspace: string }>(sql`
    SELECT +workspace AS workspace FROM every.wf_run AS run WHERE ${isExpiredRoot(Math.floor(store.now() - olderThanMs))}
    UNION SELECT workspace FROM every.wf_blob_deletion`)
  return rows.map(({ workspace }) => ({ workspace: store.getWorkspaceName(workspace) }))
})

/** Of the threads of `runs`, selects those with a run that had not ended by `endedBy`. */
function selectActiveThreads(runs: readonly LinkedRun[], endedBy: number): Statement {
  const threadIds = new Set(runs.flatMap(({ threadId }) => threadId ?? []))
  return sql`SELECT value FROM ${bindList([...threadIds])} AS threads WHERE EXISTS (
    SELECT 1 FROM wf_run INDEXED BY wf_run_thread WHERE thread_id = value AND (finished_at IS NULL OR finished_at > ${endedBy}))`
}

/** Removes from `runs` each that is still needed, and all that are linked to it: a repair checks its whole family. */
const excludeNeededRuns = Effect.fnUntraced(function* (store: Store, runs: readonly LinkedRun[], endedBy: number) {
  const ids = bindRunIds(runs)
  // Every cancellation stores its callback, because the process that cancels may not have the worker's config.
  const host = yield* Effect.serviceOption(Host)
  const hasCancelCallback = host._tag === "Some" && host.value.listensTo("onRunCancelled")
  const [threads = [], ...referenced] = yield* store.run([
    selectActiveThreads(runs, endedBy),
    sql`SELECT run_id FROM wf_wait INDEXED BY wf_wait_run WHERE run_id IN ${ids} AND status = 'open'`,
    sql`SELECT run_id FROM wf_callback WHERE run_id IN ${ids}
      AND (callback <> 'onRunCancelled' OR error IS NOT NULL OR ${hasCancelCallback})`,
  ])
  const activeThreadIds = new Set(threads.map(({ value }) => value))
  const neededIds = new Set(referenced.flat().map(({ run_id }) => run_id as string))
  const neighbors = new Map(runs.map(({ id }) => [id, [] as string[]]))
  for (const { id, parentRunId, sourceRunId, threadId, finishedAt } of runs) {
    if (finishedAt === null || finishedAt > endedBy || activeThreadIds.has(threadId)) neededIds.add(id)
    for (const linkedId of [parentRunId, sourceRunId]) {
      if (linkedId === null || !neighbors.has(linkedId)) continue
      neighbors.get(id)!.push(linkedId)
      neighbors.get(linkedId)!.push(id)
    }
  }
  // The iteration also visits the ids that it adds.
  for (const id of neededIds) for (const neighborId of neighbors.get(id)!) neededIds.add(neighborId)
  return runs.filter(({ id }) => !neededIds.has(id))
})

/**
 * Deletes the runs that ended at least `olderThanMs` ago, with their blobs and unused snapshots, and counts them. It keeps
 * a run with an open reconciliation or a pending callback, and one whose thread, tree or family has a run that is kept.
 * It stops after the batch that reaches `maxRunCount`.
 */
export const pruneRuns = Effect.fnUntraced(function* ({ olderThanMs }: PruneOptions, maxRunCount: number = Infinity) {
  const store = yield* Storage
  const endedBy = Math.floor(store.now() - olderThanMs)
  const hashes = new Set<string>()
  let deletedCount = 0
  for (let after = ""; deletedCount < maxRunCount;) {
    // A successor is reached through its source.
    const roots = yield* store.rows<{
      id: string
    }>(sql`SELECT id FROM wf_run AS run INDEXED BY wf_run_list WHERE id > ${after} AND ${isExpiredRoot(endedBy)}
      AND NOT EXISTS (SELECT 1 FROM wf_run WHERE id = run.source_run_id) ORDER BY id LIMIT ${ROOTS_PER_BATCH}`)
    if (roots.length === 0) break
    const rootIds = roots.map(({ id }) => id)
    const runs = yield* excludeNeededRuns(store, yield* loadLinkedRuns(store, rootIds), endedBy)
    if (runs.length > 0) {
      const count = yield* deleteLinkedRuns(store, runs, [
        guard(sql`NOT EXISTS (${selectActiveThreads(runs, endedBy)})`),
        recordPrunedRuns(bindRunIds(runs)),
      ])
      if (count === undefined) continue
      deletedCount += count
      for (const { graphHash, manifestHash } of runs) hashes.add(graphHash).add(manifestHash ?? graphHash)
    }
    after = rootIds.at(-1)!
  }
  yield* deleteUnusedSnapshots(store, hashes)
  return deletedCount
})
