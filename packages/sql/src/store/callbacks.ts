import * as Effect from "effect/Effect"
import type { CallbackName } from "#internal/core"
import { bindList, sql, type Statement } from "../db/sql.ts"
import type { Lease } from "./claim.ts"
import { buildScopeConditions, type RunScope } from "./due-runs.ts"
import { truncateErrorMessage } from "./rows.ts"
import { Storage, type Store } from "./Store.ts"

/** A callback that the host has not taken yet. */
export interface PendingCallback {
  readonly id: string
  readonly runId: string
  readonly callback: CallbackName
  readonly attempts: number
  readonly dueAt: number
  /** What the last attempt threw. */
  readonly error: string | null
}

const COLUMNS = sql`id, run_id AS runId, callback, attempts, due_at AS dueAt, error`
/** Where no worker renews its lease, a delivery that a crash aborts is retried after this time. */
export const CALLBACK_LEASE_MS = 8000

/** Which callbacks to claim: those of a worker's scope that it is not delivering, or those of one run. */
export type CallbackFilter = (RunScope & { readonly excludedIds: readonly string[] }) | { readonly runId: string }

function buildConditions(filter: CallbackFilter): Statement[] {
  if ("runId" in filter) return [sql`run_id = ${filter.runId}`]
  return buildScopeConditions(filter, sql`(SELECT root_run_id FROM every.wf_run WHERE id = run_id)`).map(
    (scope) => sql`${scope} AND id NOT IN ${bindList(filter.excludedIds)}`,
  )
}

/** A callback that has been claimed. With `owner`, that worker renews its lease. */
export interface ClaimedCallback extends PendingCallback {
  readonly workspace: string | undefined
  readonly owner: string | null
}

export interface CallbackClaimOptions {
  readonly lease?: Lease
  /** Only leases that had expired by this time are taken over. The default is now. */
  readonly expiredBy?: number
  readonly limit?: number
}

/** Leases the due callbacks of all workspaces that match `filter`, so that no other worker delivers them meanwhile. */
export const claimCallbacks = Effect.fnUntraced(function* (
  store: Store,
  filter: CallbackFilter,
  now: number,
  { lease, expiredBy = now, limit = 100 }: CallbackClaimOptions = {},
) {
  const claimed: (ClaimedCallback & { workspace: string })[] = []
  for (const condition of buildConditions(filter)) {
    const due = sql`SELECT id FROM every.wf_callback WHERE ${condition} AND due_at <= ${now}
      AND (owner IS NULL OR due_at <= ${expiredBy}) ORDER BY due_at LIMIT ${limit - claimed.length}`
    // Reading first keeps an idle worker from taking the write lock.
    if ((yield* store.rows(due)).length === 0) continue
    const claim = sql`UPDATE every.wf_callback SET due_at = ${lease?.until ?? now + CALLBACK_LEASE_MS}, owner = ${lease?.owner},
      attempts = attempts + 1 WHERE id IN (${due} FOR UPDATE SKIP LOCKED) RETURNING workspace, owner, ${COLUMNS}`
    claimed.push(...(yield* store.rows<(typeof claimed)[number]>(claim, { skipsLocked: true })))
  }
  return claimed.map((row): ClaimedCallback => ({ ...row, workspace: store.getWorkspaceName(row.workspace) }))
})

/** Renews those of `ids`, in any workspace, that `owner` still has. A row that is locked is being deleted. */
export const renewCallbackLeases = (store: Store, ids: readonly string[], { owner, until }: Lease) =>
  Effect.asVoid(
    store.rows(
      sql`UPDATE every.wf_callback SET due_at = ${until} WHERE id IN (
        SELECT id FROM every.wf_callback WHERE id IN ${bindList(ids)} AND owner = ${owner} FOR UPDATE SKIP LOCKED)`,
      { skipsLocked: true },
    ),
  )

/** Extends the lease of a delivery that no worker renews. */
export const extendCallbackLease = (store: Store, id: string, until: number) =>
  Effect.asVoid(store.rows(sql`UPDATE wf_callback SET due_at = ${until} WHERE id = ${id}`, {}))

/** Whether the lease of a callback in any workspace expired after `since`, and by `now`. */
export const hasExpiredCallbackLease = (store: Store, since: number, now: number) =>
  Effect.map(
    store.rows(sql`SELECT 1 FROM every.wf_callback INDEXED BY wf_callback_owner
      WHERE owner IS NOT NULL AND due_at > ${since} AND due_at <= ${now} LIMIT 1`),
    (rows) => rows.length > 0,
  )

export const deleteCallback = (store: Store, id: string) =>
  Effect.asVoid(store.rows(sql`DELETE FROM wf_callback WHERE id = ${id}`, {}))

/** It changes nothing if another delivery has claimed the callback since. */
export const rescheduleCallback = (store: Store, { id, attempts }: PendingCallback, dueAt: number, error: string) =>
  Effect.asVoid(
    store.rows(
      sql`UPDATE wf_callback SET due_at = ${dueAt}, owner = NULL, error = ${truncateErrorMessage(error)}
        WHERE id = ${id} AND attempts = ${attempts}`,
      {},
    ),
  )

/** The callbacks whose last attempt threw. */
export const listFailingCallbacks = () =>
  Storage.use((store) =>
    store.rows<PendingCallback>(sql`SELECT ${COLUMNS} FROM wf_callback WHERE error IS NOT NULL ORDER BY id LIMIT 1000`),
  )
