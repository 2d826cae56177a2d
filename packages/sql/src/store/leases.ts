import * as Effect from "effect/Effect"
import { bindList, sql, type Statement } from "../db/sql.ts"
import { admitBacklog, admitNext } from "./admission.ts"
import type { Fence } from "./changes.ts"
import type { Lease } from "./claim.ts"
import { truncateErrorMessage } from "./rows.ts"
import type { Store } from "./Store.ts"

/** Returns the ids among `runIds`, of any workspace, that `owner` still has. */
export const renewLeases = (store: Store, runIds: readonly string[], { owner, until }: Lease) =>
  Effect.map(
    store.rows<{ id: string }>(
      sql`UPDATE every.wf_run SET due_at = ${until} WHERE id IN ${bindList(runIds)} AND owner = ${owner} RETURNING id`,
      { runIds },
    ),
    toIdSet,
  )

/** Like `renewLeases`, but skips the runs that another transaction has locked, so that one lock delays no other lease. */
export const renewUnlockedLeases = (store: Store, runIds: readonly string[], { owner, until }: Lease) =>
  Effect.map(
    store.rows<{ id: string }>(
      sql`UPDATE every.wf_run SET due_at = ${until} WHERE id IN (
        SELECT id FROM every.wf_run WHERE id IN ${bindList(runIds)} AND owner = ${owner} FOR UPDATE SKIP LOCKED) RETURNING id`,
      { skipsLocked: true },
    ),
    toIdSet,
  )

const toIdSet = (rows: readonly { id: string }[]) => new Set(rows.map(({ id }) => id))

/** Writes to expired leases and leaves them expired. Once this has committed, their owners can renew them too. */
export const probeLeases = (store: Store, runIds: readonly string[], now: number) =>
  Effect.asVoid(
    store.rows(
      sql`UPDATE every.wf_run SET due_at = due_at - 1 WHERE id IN ${bindList(runIds)} AND owner IS NOT NULL AND due_at <= ${now}`,
      { runIds },
    ),
  )

/** Undoes the lease of a claim that failed, so that the next claim counts no crash. The run is due at `dueAt`. */
export const releaseFailedClaim = (store: Store, runId: string, lease: Lease, reason: string, dueAt: number) =>
  Effect.asVoid(
    store.run(
      [
        sql`UPDATE wf_run SET owner = NULL, due_at = ${dueAt}, error = ${truncateErrorMessage(reason)}
          WHERE id = ${runId} AND owner = ${lease.owner} AND due_at = ${lease.until}`,
        admitNext(sql`(${runId})`, store.now()),
        admitBacklog(store.now()),
      ],
      { runIds: [runId], changesAdmission: true },
    ),
  )

/** Stores why a leased run cannot commit or, without `reason`, that it can again. */
export const setStallReason = (store: Store, { runId, epoch }: Fence, reason: string | undefined) =>
  Effect.asVoid(
    store.rows(
      sql`UPDATE wf_run SET error = ${truncateErrorMessage(reason)} WHERE id = ${runId} AND epoch = ${epoch} AND finished_at IS NULL`,
      { runIds: [runId] },
    ),
  )

/** When the newest run of any workspace was created. */
export const readLatestRunTime = (store: Store) =>
  Effect.map(
    store.rows<{ time: number }>(sql`SELECT created_at AS time FROM every.wf_run ORDER BY id DESC LIMIT 1`),
    ([row]) => row?.time,
  )

/**
 * After the clock has stepped back: makes due the work of `queue` that was due before, and ends each lease by
 * `leasedUntil`. Timers keep their time.
 */
export const rewindDueTimes = (store: Store, queue: string, now: number, leasedUntil: number) => {
  const rewind = (table: Statement, condition: Statement, time: number) =>
    sql`UPDATE ${table} SET due_at = ${time} WHERE id IN (
      SELECT id FROM ${table} AS pending WHERE queue = ${queue} AND due_at > ${time} AND ${condition} FOR UPDATE SKIP LOCKED)`
  const hasMessage = sql`EXISTS (SELECT 1 FROM every.wf_message WHERE run_id = pending.id AND NOT is_read)`
  const statements = [
    rewind(sql`every.wf_run`, sql`owner IS NULL AND (status <> 'waiting' OR ${hasMessage})`, now),
    rewind(sql`every.wf_callback`, sql`owner IS NULL`, now),
    ...[sql`every.wf_run`, sql`every.wf_callback`].map((table) => rewind(table, sql`owner IS NOT NULL`, leasedUntil)),
  ]
  return Effect.asVoid(store.run(statements, { skipsLocked: true }))
}

/** Whether another run waits for a slot of `concurrencyKey`, or of the workspace. */
export const hasBlockedRuns = (store: Store, concurrencyKey: string | undefined) =>
  Effect.map(
    store.rows(sql`SELECT 1 WHERE EXISTS (SELECT 1 FROM wf_run WHERE gate = 'key' AND concurrency_key = ${concurrencyKey})
      OR EXISTS (SELECT 1 FROM wf_run WHERE gate = 'workspace')`),
    (rows) => rows.length > 0,
  )

/** Makes aborted runs due at once, so that other workers need not wait for their leases to expire. */
export const revokeLeases = (store: Store, runIds: readonly string[], owner: string, now: number) =>
  Effect.asVoid(
    store.run(
      [
        sql`UPDATE wf_run SET owner = NULL, epoch = epoch + 1, due_at = ${now} WHERE id IN ${bindList(runIds)} AND owner = ${owner}`,
        admitNext(bindList(runIds), now),
        admitBacklog(now),
      ],
      { runIds, changesAdmission: true },
    ),
  )

/** The condition of the index `wf_run_unfinished`. */
export const IS_UNFINISHED = sql`coalesce(finished_at, 0) = 0`

const isUnfinishedIn = (queue: string) => sql`queue = ${queue} AND ${IS_UNFINISHED}`

/** Counts the unfinished runs of `queue` in all workspaces, and those of them with a blocked reason, by the tools that they require. */
export const countRunsByRequiredTools = (store: Store, queue: string) =>
  store.rows<{ requiredToolIds: string; runCount: number; blockedCount: number }>(
    sql`SELECT needs AS requiredToolIds, count(*) AS runCount, count(error) AS blockedCount FROM every.wf_run
      WHERE ${isUnfinishedIn(queue)} GROUP BY needs`,
  )

export const setBlockedReason = (store: Store, queue: string, requiredToolIds: string, reason: string | undefined) =>
  Effect.asVoid(
    store.rows(
      sql`UPDATE every.wf_run SET error = ${reason} WHERE id IN (
        SELECT id FROM every.wf_run WHERE ${isUnfinishedIn(queue)} AND needs = ${requiredToolIds} FOR UPDATE SKIP LOCKED)`,
      { skipsLocked: true },
    ),
  )
