import * as Effect from "effect/Effect"
import type { Entry, Turn } from "#internal/core"
import { IdempotencyConflictError, type StorageError } from "../db/errors.ts"
import { guard, sql, type Statement, withMerge } from "../db/sql.ts"
import { type AuditRecord, insertAuditRecord } from "./audit-writes.ts"
import type { Lease } from "./claim.ts"
import { getEntryCursorSpan } from "./cursors.ts"
import { hasFamilySize } from "./family.ts"
import { insertMessage, type UnreadMessage } from "./inbox.ts"
import { HAS_LIMITS } from "./limits.ts"
import { insertEntry } from "./rows.ts"
import type { Store } from "./Store.ts"
import { insertRun, isTrial, type StoredRun } from "./StoredRun.ts"
import { appendMessage, getThreadLock } from "./thread-writes.ts"

/** What a run takes over from an earlier one. */
export interface Inheritance {
  readonly entries: readonly Entry[]
  readonly messages: readonly UnreadMessage[]
}

/** Inherited entries take cursors below the run's first epoch. Each message has a key, so the statements are idempotent. */
export function insertInheritance(store: Store, run: StoredRun, { entries, messages }: Inheritance): Statement[] {
  let cursor = 0
  const entryInserts = entries.map((entry) => {
    // Streamed text stays in the source run's timeline. In the new one, the entry's own events contain it.
    const isTurn = entry.subject?.type === "turn" && !entry.error
    const copy = isTurn ? { ...entry, value: { ...(entry.value as Turn), streamed: undefined } } : entry
    return insertEntry(store, run.id, (cursor += getEntryCursorSpan(copy)), copy)
  })
  return entryInserts.concat(
    messages.flatMap(({ address, payload, dedupeKey }) =>
      insertMessage(run.id, address, payload, run.createdAt, dedupeKey),
    ),
  )
}

/** Whether the actor of `run` began its thread, or nobody has. A trial gives no claim against a real run. */
function buildThreadOwnerCondition(run: StoredRun): Statement {
  const selectFirstRun = (condition: Statement) =>
    sql`(SELECT id FROM wf_run INDEXED BY wf_run_thread WHERE thread_id = ${run.threadId} AND ${condition} ORDER BY rowid LIMIT 1)`
  return sql`NOT EXISTS (SELECT 1 FROM wf_run WHERE actor_id IS DISTINCT FROM ${run.actorId}
    AND id = coalesce(${selectFirstRun(sql`NOT is_trial`)}, ${isTrial(run) ? selectFirstRun(sql`is_trial`) : null}))`
}

/** A batch with an unknown result is retried, so the run itself may be stored already. */
const buildIdleThreadCondition = (run: StoredRun) => sql`NOT EXISTS (SELECT 1 FROM wf_run INDEXED BY wf_run_thread_queue
  WHERE thread_id = ${run.threadId} AND is_trial = ${isTrial(run)} AND finished_at IS NULL AND id <> ${run.id})`

export const isThreadOwner = (store: Store, run: StoredRun) =>
  Effect.map(store.rows(sql`SELECT 1 WHERE ${buildThreadOwnerCondition(run)}`), (rows) => rows.length > 0)

export interface CreateRunOptions extends Inheritance {
  /** Inserts the run as already claimed, if no other run of its thread is unfinished. */
  readonly lease: Lease | undefined
  readonly requiresThreadOwner: boolean
  readonly isInHostTransaction: boolean
  /** Inserts the run only if the family of its source still has this many runs. */
  readonly expectedFamilySize: number | undefined
  /** The repair that starts the run. */
  readonly audit?: AuditRecord | undefined
}

/**
 * Inserts a run that has no parent. Returns false if its idempotency key is taken, a condition in `options` is false,
 * or what `store` had cached was out of date. The caller then checks again, and retries.
 */
export function createRun(
  store: Store,
  run: StoredRun,
  options: CreateRunOptions,
): Effect.Effect<boolean, StorageError> {
  const { lease, requiresThreadOwner, expectedFamilySize, entries } = options
  const statements = store.snapshots.buildGuards(run.graph, run.manifest)
  // Only an ordinary claim checks the workspace's limits.
  if (lease) statements.push(withMerge("first", "", guard(sql`NOT ${HAS_LIMITS}`)))
  if (lease && run.threadId) statements.push(guard(buildIdleThreadCondition(run)))
  if (expectedFamilySize !== undefined) statements.push(guard(hasFamilySize(run.sourceRunId!, expectedFamilySize)))
  if (requiresThreadOwner) statements.push(guard(buildThreadOwnerCondition(run)))
  const insertIndex = statements.push(insertRun(store, run, lease)) - 1
  if (entries.length > 0) statements.push(guard(sql`EXISTS (SELECT 1 FROM wf_run WHERE id = ${run.id})`))
  if (options.audit) statements.push(insertAuditRecord(run.id, options.audit, run.createdAt, sql`TRUE`, run.id))
  if (run.threadId) statements.push(...appendMessage(store, run))
  // The dashboard's watermark may pass the run's id before the host commits.
  if (options.isInHostTransaction)
    statements.push(
      sql`INSERT INTO wf_tally_pending (run_id, is_late) SELECT id, TRUE FROM wf_run WHERE id = ${run.id}`,
    )
  // The runs of a thread must become visible in the order of their `rowid`.
  const keys = run.threadId ? [getThreadLock(run.threadId)] : []
  if (expectedFamilySize !== undefined) keys.push("repair")
  return store.batch(statements.concat(insertInheritance(store, run, options)), { keys }).pipe(
    Effect.map((results) => results[insertIndex]!.length > 0),
    Effect.catchTag("PreconditionFailedError", () => Effect.as(refreshCaches(store, run), false)),
  )
}

const refreshCaches = Effect.fnUntraced(function* (store: Store, { graph, manifest }: StoredRun) {
  store.hasLimits = (yield* store.rows(sql`SELECT 1 WHERE ${HAS_LIMITS}`)).length > 0
  yield* store.snapshots.restore(graph, manifest)
})

/** The id of the run that has the idempotency key of `run`. It fails if that is a run of something else. */
export const findByIdempotencyKey = Effect.fnUntraced(function* (store: Store, run: StoredRun) {
  const { idempotencyKey, workflowId, graph } = run
  // The first start may have been interrupted before it woke its run.
  const [existing] = yield* store.rows<{ id: string; isSameTarget: number }>(
    sql`SELECT id, CASE status WHEN 'queued' THEN id END AS run_id_to_wake,
        coalesce(workflow_id = ${workflowId}, graph_hash = ${store.snapshots.getHash(graph)}) AS isSameTarget
      FROM wf_run INDEXED BY wf_run_idempotency WHERE idempotency_key = ${idempotencyKey} AND is_trial = ${isTrial(run)}`,
  )
  if (!existing || existing.isSameTarget) return existing?.id
  return yield* new IdempotencyConflictError({
    message: `idempotencyKey ${JSON.stringify(idempotencyKey)} already belongs to a run of another workflow or graph. Use a different key for each.`,
  })
})
