import * as Effect from "effect/Effect"
import { sql } from "../db/sql.ts"
import { admitBacklog } from "./admission.ts"
import { getMonth, selectCost } from "./budget.ts"
import { Storage, type Store } from "./Store.ts"

/** The caps of one workspace, across all workers. `null` is no cap. */
export interface WorkspaceLimits {
  /** How many of its runs execute at once. A run that waits does not count. */
  readonly maxConcurrentRuns: number | null
  /** What its model calls may cost in a calendar month, in UTC. */
  readonly maxCostUsdPerMonth: number | null
}

export const HAS_LIMITS = sql`EXISTS (SELECT 1 FROM wf_workspace WHERE max_concurrent_runs IS NOT NULL OR max_cost_usd_per_month IS NOT NULL)`

const selectLimits = (store: Store) => sql`SELECT (SELECT max_concurrent_runs FROM wf_workspace) AS maxConcurrentRuns,
  (SELECT max_cost_usd_per_month FROM wf_workspace) AS maxCostUsdPerMonth, ${selectCost(getMonth(store.now()))} AS costUsdThisMonth`

type LimitsRow = WorkspaceLimits & {
  /** What has been spent or reserved this month while the workspace had `maxCostUsdPerMonth`. */
  readonly costUsdThisMonth: number
}

export const getLimits = () =>
  Storage.use((store) => Effect.map(store.rows<LimitsRow>(selectLimits(store)), ([row]): LimitsRow => ({ ...row! })))

/** Changes the limits that are given, and returns all of them. */
export const setLimits = Effect.fnUntraced(function* (limits: {
  readonly [Name in keyof WorkspaceLimits]?: number | null | undefined
}) {
  const store = yield* Storage
  const { maxConcurrentRuns: runs, maxCostUsdPerMonth: cost } = limits
  const [, [row] = []] = yield* store.run(
    [
      sql`INSERT INTO wf_workspace (max_concurrent_runs, max_cost_usd_per_month) VALUES (${runs}, ${cost})
        ON CONFLICT (workspace) DO UPDATE SET
          max_concurrent_runs = CASE WHEN ${runs === undefined} THEN wf_workspace.max_concurrent_runs ELSE excluded.max_concurrent_runs END,
          max_cost_usd_per_month = CASE WHEN ${cost === undefined} THEN wf_workspace.max_cost_usd_per_month ELSE excluded.max_cost_usd_per_month END`,
      selectLimits(store),
      admitBacklog(store.now()),
    ],
    { keys: ["limits"] },
  )
  store.hasCostCap = row!.maxCostUsdPerMonth !== null
  store.hasLimits = store.hasCostCap || row!.maxConcurrentRuns !== null
  return { ...row } as unknown as LimitsRow
})
