import * as Effect from "effect/Effect"
import { sql } from "../db/sql.ts"
import type { Store } from "./Store.ts"

/** The ids of all runs that are linked to `runId` by resumes, item retries, forks and restarts, in either direction. */
const selectFamily = (runId: string) => sql`WITH RECURSIVE
  ancestor(id) AS (SELECT id FROM wf_run WHERE id = ${runId} UNION SELECT source_run_id FROM wf_run JOIN ancestor USING (id) WHERE source_run_id IS NOT NULL),
  family(id) AS (SELECT id FROM ancestor UNION SELECT next.id FROM wf_run AS next JOIN family ON next.source_run_id = family.id)`

export interface Relative {
  readonly id: string
  readonly idempotencyKey: string | null
  /** Whether it was created after the run whose family this is. */
  readonly isNewer: number
  readonly isRunning: number
  readonly cancelsGracefully: number
}

/**
 * Lists the family of `runId`, itself included. They all do the same job, so a write by one is a write by all.
 * `unknownCallIds` are the open reconciliations of these runs and of their descendants.
 */
export const loadFamily = Effect.fnUntraced(function* (store: Store, runId: string) {
  const family = selectFamily(runId)
  // A queued run is woken, since the call that stored it may have been interrupted before it did so.
  const [rows = [], waits = []] = yield* store.run([
    sql`${family} SELECT id, idempotency_key AS idempotencyKey,
        rowid > (SELECT rowid FROM wf_run WHERE id = ${runId}) AS isNewer, finished_at IS NULL AS isRunning,
        cancels_gracefully AS cancelsGracefully,
        CASE status WHEN 'queued' THEN id END AS run_id_to_wake
      FROM wf_run WHERE id IN (SELECT id FROM family) ORDER BY rowid`,
    sql`${family}, tree(id) AS (SELECT id FROM family UNION SELECT child.id FROM wf_run AS child JOIN tree ON child.parent_run_id = tree.id)
      SELECT id FROM wf_wait WHERE run_id IN (SELECT id FROM tree) AND kind = 'reconciliation' AND status = 'open' ORDER BY id`,
  ])
  const relatives = rows as unknown as Relative[]
  return { relatives, unknownCallIds: waits.map(({ id }) => id as string) }
})

/** The condition that the family of `runId` has `size` runs. */
export const hasFamilySize = (runId: string, size: number) =>
  sql`(${selectFamily(runId)} SELECT count(*) FROM wf_run WHERE id IN (SELECT id FROM family)) = ${size}`
