// A run is deleted with every run that contains its content: its descendants, and the runs that were made from it.
import * as Effect from "effect/Effect"
import { bindList, guard, sql, Statement } from "../../db/sql.ts"
import { enqueueBlobDeletions } from "../orphans.ts"
import { invalidateBlocks } from "../run-blocks.ts"
import { countDeletedRuns, invalidateSlots, RUN_INDEX_LOCK, subtractWaitingRuns } from "../run-sums.ts"
import type { Store } from "../Store.ts"
import { buildThreadDeletion, getThreadLock } from "../thread-writes.ts"
import { buildTracePageDeletion } from "../trace-deletion.ts"

export interface LinkedRun {
  readonly id: string
  readonly rootRunId: string
  readonly parentRunId: string | null
  readonly sourceRunId: string | null
  readonly threadId: string | null
  readonly finishedAt: number | null
  readonly graphHash: string
  readonly manifestHash: string | null
  readonly instanceId: string | null
}

/** How many roots one transaction deletes, with their linked runs. */
export const ROOTS_PER_BATCH = 200

const COLUMNS = sql`id, root_run_id AS rootRunId, parent_run_id AS parentRunId, source_run_id AS sourceRunId, thread_id AS threadId,
  finished_at AS finishedAt, graph_hash AS graphHash, manifest_hash AS manifestHash, cloudflare_run_id AS instanceId`

const selectChildren = (ids: Statement) => sql`FROM wf_run INDEXED BY wf_run_children WHERE parent_run_id IN ${ids}`
const selectSuccessors = (ids: Statement) => sql`FROM wf_run INDEXED BY wf_run_source WHERE source_run_id IN ${ids}`

export const bindRunIds = (runs: readonly LinkedRun[]) => bindList(runs.map(({ id }) => id))

/**
 * Loads `rootIds` and, transitively, their children and successors. A child that inherited from one of them brings its
 * own root, which contains that child's output.
 */
export const loadLinkedRuns = Effect.fnUntraced(function* (store: Store, rootIds: readonly string[]) {
  const runs = new Map<string, LinkedRun>()
  for (let pendingIds = rootIds; pendingIds.length > 0;) {
    const ids = bindList(pendingIds)
    const [found = [], ...links] = (yield* store.run([
      sql`SELECT ${COLUMNS} FROM wf_run WHERE id IN ${ids}`,
      sql`SELECT id ${selectChildren(ids)}`,
      sql`SELECT root_run_id AS id ${selectSuccessors(ids)}`,
    ])) as unknown as LinkedRun[][]
    for (const run of found) runs.set(run.id, run)
    pendingIds = [...new Set(links.flat().map(({ id }) => id))].filter((id) => !runs.has(id))
  }
  return [...runs.values()]
})

/** The tables whose rows are deleted with their run, besides those of its trace. */
export const RUN_TABLES = ["wf_run_usage", "wf_wait", "wf_message", "wf_callback", "wf_audit"]

/**
 * Deletes the ended `runs` and enqueues their blobs, in one transaction that begins with `statements`. Returns how many
 * it deleted, or `undefined` if a guard failed or another run was linked to them since they were loaded.
 */
export function deleteLinkedRuns(store: Store, runs: readonly LinkedRun[], statements: readonly Statement[]) {
  const ids = bindRunIds(runs)
  const idSet = new Set<string | null>(runs.map(({ id }) => id))
  const linkCount = runs.flatMap((run) => [run.parentRunId, run.sourceRunId]).filter((id) => idSet.has(id)).length
  const batch = [
    guard(sql`(SELECT count(*) ${selectChildren(ids)}) + (SELECT count(*) ${selectSuccessors(ids)}) = ${linkCount}`),
    ...statements,
    countDeletedRuns(ids),
    invalidateSlots(ids),
    ...invalidateBlocks(ids),
    ...buildTracePageDeletion(ids),
    ...RUN_TABLES.map((table) => sql`DELETE FROM ${new Statement(table, [])} WHERE run_id IN ${ids}`),
    ...subtractWaitingRuns(ids),
    sql`DELETE FROM wf_tally_pending WHERE run_id IN ${ids}`,
    sql`DELETE FROM wf_run_spend WHERE budget_id IN ${ids}`,
    sql`DELETE FROM wf_budget WHERE id IN ${ids}`,
    enqueueBlobDeletions(sql`SELECT value AS prefix FROM ${ids} AS ids`),
    sql`DELETE FROM wf_run WHERE id IN ${ids} RETURNING id`,
  ]
  const threadIds = [...new Set(runs.flatMap(({ threadId }) => threadId ?? []))]
  const threadDeletion = threadIds.length > 0 ? buildThreadDeletion(ids, bindList(threadIds)) : []
  const locks = {
    runIds: runs.filter(({ parentRunId }) => parentRunId === null).map(({ id }) => id),
    // `createRun` takes these for a successor, and for a run of a thread.
    keys: ["repair", RUN_INDEX_LOCK, ...threadIds.map(getThreadLock)],
  }
  return store.batch([...batch, ...threadDeletion], locks).pipe(
    Effect.map((results) => {
      for (const { id } of runs) store.live.markStale(id)
      return results[batch.length - 1]!.length
    }),
    Effect.catchTag("PreconditionFailedError", () => Effect.undefined),
  )
}
