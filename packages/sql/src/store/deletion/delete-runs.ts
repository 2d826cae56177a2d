import * as Effect from "effect/Effect"
import { RunCancelledError } from "#internal/core"
import { InvalidRequestError } from "../../db/errors.ts"
import { sql, type Statement } from "../../db/sql.ts"
import { joinConditions } from "../inspect.ts"
import { deleteUnusedSnapshots, enqueueBlobDeletions, getOwnPrefix, MAX_ID } from "../orphans.ts"
import { Storage, type Store } from "../Store.ts"
import { terminateRun } from "../terminate.ts"
import { bindRunIds, deleteLinkedRuns, loadLinkedRuns, ROOTS_PER_BATCH } from "./linked-runs.ts"
import { fromPrunedRuns } from "./pruned-runs.ts"

/** Which runs `deleteRuns` deletes: those that match every given property. At least one is required. */
export interface DeletionFilter {
  readonly runId?: string
  readonly threadId?: string
  readonly subjectId?: string
  readonly correlationId?: string
  readonly actorId?: string
}

/** A staged value that is older than this belongs to a batch whose process has crashed. */
const STAGED_VALUE_TIMEOUT_MS = 5 * 60_000
/** Concurrent writes share a commit, during which SQLite blocks the event loop. */
const CANCELLATIONS_PER_COMMIT = 25
const FILTER_KEYS = ["runId", "threadId", "subjectId", "correlationId", "actorId"] as const

/** An `undefined` property is rejected too: ignoring it would delete more than the caller meant. */
export function findDeletionFilterError(filter: { readonly [Key in keyof DeletionFilter]?: string | undefined } = {}) {
  const keys = FILTER_KEYS.filter((key) => key in filter)
  const emptyKey = keys.find((key) => !filter[key])
  const problem = emptyKey
    ? `filter.${emptyKey} must be a non-empty string, not ${JSON.stringify(filter[emptyKey])}`
    : keys.length === 0 && `filter must have at least one of ${FILTER_KEYS.join(", ")}`
  return problem ? new InvalidRequestError({ message: `deleteRuns: ${problem}. Nothing was deleted.` }) : undefined
}

const buildRunCondition = ({ runId, threadId, subjectId, correlationId, actorId }: DeletionFilter) =>
  joinConditions(
    runId !== undefined && sql`id = ${runId}`,
    threadId !== undefined && sql`id IN (SELECT id FROM wf_run INDEXED BY wf_run_thread WHERE thread_id = ${threadId})`,
    subjectId !== undefined &&
      sql`id IN (SELECT id FROM wf_run INDEXED BY wf_run_subject WHERE subject_id = ${subjectId})`,
    correlationId !== undefined &&
      sql`id IN (SELECT id FROM wf_run INDEXED BY wf_run_correlation WHERE correlation_id = ${correlationId})`,
    actorId !== undefined && sql`id IN (SELECT id FROM wf_run INDEXED BY wf_run_actor WHERE actor_id = ${actorId})`,
  )

/** Feedback has these ids too, and may have no run. */
const buildFeedbackCondition = ({ runId, threadId, subjectId, correlationId, actorId }: DeletionFilter) =>
  joinConditions(
    threadId !== undefined && sql`FALSE`,
    runId !== undefined && sql`run_id = ${runId}`,
    subjectId !== undefined && sql`subject_id = ${subjectId}`,
    correlationId !== undefined && sql`correlation_id = ${correlationId}`,
    actorId !== undefined && sql`rater_user_id = ${actorId}`,
  )

/** Deletes the eval results that match `condition`. Results from 0.1.0 with equal text share a blob, which the last one takes. */
export const buildEvalResultDeletion = (condition: Statement): Statement[] => [
  enqueueBlobDeletions(sql`SELECT ${getOwnPrefix(sql`check_results`)} AS prefix FROM wf_eval_result AS result
    WHERE ${condition} AND CASE substr(check_results, 1, 7) WHEN '@evals/' THEN NOT EXISTS (
      SELECT 1 FROM wf_eval_result WHERE check_results = result.check_results AND (${condition}) IS NOT TRUE)
    ELSE substr(check_results, 1, 1) = '@' END`),
  sql`DELETE FROM wf_eval_result WHERE ${condition}`,
]

/** Deletes the rows of other features that quote the runs `ids`. Pruning keeps them. */
const buildQuoteDeletion = (ids: Statement): Statement[] => [
  sql`DELETE FROM wf_feedback WHERE run_id IN ${ids}`,
  sql`DELETE FROM wf_feedback WHERE subject_id IN ${ids}`,
  ...buildEvalResultDeletion(sql`wf_run_id IN ${ids}`),
  ...buildEvalResultDeletion(sql`eval_run_id IN ${ids}`),
  sql`DELETE FROM wf_eval_run WHERE id IN ${ids}`,
]

/** Cancels and deletes `rootIds` with their linked runs, and returns how many runs that was. */
const deleteRoots = Effect.fnUntraced(function* (store: Store, rootIds: readonly string[]) {
  const error = new RunCancelledError({ message: "The run was cancelled: it is being deleted." })
  for (;;) {
    const runs = yield* loadLinkedRuns(store, rootIds)
    if (runs.length === 0) return 0
    const unfinishedRootIds = new Set(runs.filter((run) => run.finishedAt === null).map((run) => run.rootRunId))
    // Newest first, so that no cancellation admits a later run of the same thread.
    yield* Effect.forEach(
      [...unfinishedRootIds].toSorted().toReversed(),
      (id) => terminateRun(store, id, error, store.now(), { force: true }),
      { concurrency: CANCELLATIONS_PER_COMMIT, discard: true },
    )
    if (unfinishedRootIds.size > 0) continue
    yield* store.eraser.eraseRuns?.(runs) ?? Effect.void
    const deletedCount = yield* deleteLinkedRuns(store, runs, buildQuoteDeletion(bindRunIds(runs)))
    if (deletedCount !== undefined) return deletedCount
  }
})

/** Is called with each page of root runs before it is deleted. A failure stops the deletion. */
type CheckRoots<E, R> = (rootIds: readonly string[]) => Effect.Effect<unknown, E, R>

/** Deletes the root runs that match `condition`, newest first, and returns how many runs it deleted. */
export const deleteMatchingRuns = Effect.fnUntraced(function* <E = never, R = never>(
  store: Store,
  condition: Statement,
  checkRoots?: CheckRoots<E, R>,
) {
  let deletedCount = 0
  for (let before = MAX_ID; ;) {
    const roots = yield* store.rows<{ id: string }>(
      sql`SELECT id FROM wf_run INDEXED BY wf_run_list WHERE ${condition} AND parent_run_id IS NULL AND id < ${before} ORDER BY id DESC LIMIT ${ROOTS_PER_BATCH}`,
    )
    if (roots.length === 0) return deletedCount
    const rootIds = roots.map(({ id }) => id)
    if (checkRoots) yield* checkRoots(rootIds)
    deletedCount += yield* deleteRoots(store, rootIds)
    before = rootIds.at(-1)!
  }
})

/** The last part of a deletion. It depends on no deleted row, so a repeated deletion completes an interrupted one. */
export const eraseDeletedContent = Effect.fnUntraced(function* (store: Store) {
  yield* store.rows(sql`DELETE FROM wf_staged_value WHERE created_at < ${store.now() - STAGED_VALUE_TIMEOUT_MS}`, {})
  yield* deleteUnusedSnapshots(store)
  yield* store.eraser.eraseFreeSpace ?? Effect.void
})

/** Deletes the runs that match `filter`, with all that contains their content, and returns how many runs it deleted. */
export const deleteRuns = Effect.fnUntraced(function* <E = never, R = never>(
  filter: DeletionFilter,
  checkRoots?: CheckRoots<E, R>,
) {
  const error = findDeletionFilterError(filter)
  if (error) return yield* error
  const store = yield* Storage
  const condition = buildRunCondition(filter)
  if (filter.runId !== undefined) {
    const [run] = yield* store.rows<{ rootId: string }>(
      sql`SELECT root_run_id AS rootId FROM wf_run WHERE ${condition}`,
    )
    if (run && run.rootId !== filter.runId)
      return yield* new InvalidRequestError({
        message: `deleteRuns: run ${filter.runId} is a descendant of run ${run.rootId}, which contains its input and output. Delete that run.`,
      })
  }
  const deletedCount = yield* deleteMatchingRuns(store, condition, checkRoots)
  const prunedRuns = fromPrunedRuns(filter)
  yield* store.run([
    sql`DELETE FROM wf_feedback WHERE ${buildFeedbackCondition(filter)}`,
    ...buildQuoteDeletion(sql`(SELECT id ${prunedRuns})`),
    sql`DELETE ${prunedRuns}`,
  ])
  yield* eraseDeletedContent(store)
  return deletedCount
})
