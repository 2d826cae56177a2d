import * as Effect from "effect/Effect"
import { bindList, sql, type Statement } from "../db/sql.ts"
import type { Store } from "./Store.ts"

/** Which runs a worker executes: those of `queue`, if it is set, and those under `rootRunIds`. */
export interface RunScope {
  readonly queue: string | undefined
  readonly rootRunIds: readonly string[]
}

/** The conditions for `scope`. They are separate so that the first can use its index. */
export const buildScopeConditions = ({ queue, rootRunIds }: RunScope, rootColumn: Statement) => [
  ...(queue === undefined ? [] : [sql`queue = ${queue}`]),
  ...(rootRunIds.length > 0 ? [sql`${rootColumn} IN ${bindList(rootRunIds)}`] : []),
]

export interface DueRunFilter extends RunScope {
  /** The tools that the worker has. */
  readonly toolIds: readonly string[]
  readonly owner: string
  /** The runs that `owner` is executing, which it must not claim again when their leases expire. */
  readonly leasedRunIds: readonly string[]
  /** Only leases that had expired by this time are taken over. The default is now. */
  readonly expiredBy?: number
  /** Leaves out the runs that have outlived more workers in a row. */
  readonly maxRecoveries?: number | undefined
}

export interface DueRun {
  readonly id: string
  readonly workspace: string | undefined
  readonly recoveries: number
  /** Pass it to `claimRun`. */
  readonly reservedUntil?: number | undefined
}

/** A run whose worker dies between its reservation and its claim is due again after this time. */
const RESERVATION_MS = 1000

const buildDueConditions = (filter: DueRunFilter, now: number) =>
  buildScopeConditions(filter, sql`root_run_id`).map(
    (scope) => sql`${scope} AND due_at <= ${now}
      AND NOT EXISTS (SELECT 1 FROM json_each(needs) WHERE value NOT IN ${bindList(filter.toolIds)})
      AND recoveries <= ${filter.maxRecoveries ?? 1_000_000}
      AND (owner IS DISTINCT FROM ${filter.owner} OR id NOT IN ${bindList(filter.leasedRunIds)})`,
  )

/** Returns the first `limit` runs that are due for a worker at `now`, earliest first. That includes every expired lease. */
export const peekDueRuns = Effect.fnUntraced(function* (
  store: Store,
  filter: DueRunFilter,
  limit: number,
  now: number,
) {
  const results = yield* store.run(
    buildDueConditions(filter, now).map(
      (isDue) =>
        sql`SELECT id, workspace, CASE WHEN owner IS NOT NULL THEN due_at END AS expiredAt FROM every.wf_run WHERE ${isDue} ORDER BY due_at LIMIT ${limit}`,
    ),
  )
  return results.flat() as { id: string; workspace: string; expiredAt: number | null }[]
})

/** Lists up to `limit` workspaces after `after` in which `queue` has a due run. It reads one index entry of each backlog. */
export const listDueWorkspaces = Effect.fnUntraced(function* (
  store: Store,
  filter: DueRunFilter,
  { after, limit }: { readonly after: string | undefined; readonly limit: number },
  now: number,
) {
  if (filter.queue === undefined) return []
  const [isDue] = buildDueConditions(filter, now)
  const selectNext = (condition: Statement) =>
    sql`(SELECT workspace FROM every.wf_run INDEXED BY wf_run_due_by_workspace WHERE ${isDue!} AND ${condition} ORDER BY workspace LIMIT 1)`
  const rows = yield* store.rows<{ name: string }>(sql`WITH RECURSIVE due(name) AS (
      SELECT ${selectNext(after === undefined ? sql`TRUE` : sql`workspace > ${after}`)}
      UNION ALL SELECT ${selectNext(sql`workspace > due.name`)} FROM due WHERE name IS NOT NULL)
    SELECT name FROM due WHERE name IS NOT NULL LIMIT ${limit}`)
  return rows.map(({ name }) => name)
})

/**
 * Selects the earliest due runs of each workspace in `shares`, up to its share. Where writers are concurrent, it also
 * postpones them briefly with `SKIP LOCKED`, so that workers that poll together get different runs.
 */
export const reserveDueRuns = Effect.fnUntraced(function* (
  store: Store,
  filter: DueRunFilter,
  shares: ReadonlyMap<string, number>,
  now: number,
) {
  const reservedUntil = store.database.driver.hasRowLocks ? now + RESERVATION_MS : undefined
  const statements = buildDueConditions(filter, now).flatMap((isDue) =>
    Array.from(shares, ([workspace, limit]) => {
      const earliest = sql`FROM every.wf_run WHERE workspace = ${workspace} AND ${isDue}
        AND (owner IS NULL OR due_at <= ${filter.expiredBy ?? now}) ORDER BY due_at LIMIT ${limit}`
      return reservedUntil === undefined
        ? sql`SELECT id, workspace, recoveries ${earliest}`
        : sql`UPDATE every.wf_run SET due_at = ${reservedUntil} WHERE id = ANY(ARRAY(SELECT id ${earliest} FOR UPDATE SKIP LOCKED))
            RETURNING id, workspace, recoveries`
    }),
  )
  const rows = (yield* store.run(statements, { skipsLocked: true })).flat() as {
    id: string
    workspace: string
    recoveries: number
  }[]
  // An adopted run may be in the queue too. Ids are in the order of creation.
  return [...new Map(rows.map((row) => [row.id, row])).values()]
    .map((row): DueRun => ({ ...row, workspace: store.getWorkspaceName(row.workspace), reservedUntil }))
    .toSorted((a, b) => (a.id < b.id ? -1 : 1))
})
