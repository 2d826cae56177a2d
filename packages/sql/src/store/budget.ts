import * as Effect from "effect/Effect"
import { type Balance, type Budget, COST_TOLERANCE_USD, newId, type Spend } from "#internal/core"
import { bindList, sql, type Statement } from "../db/sql.ts"
import type { Fence } from "./changes.ts"
import type { Store } from "./Store.ts"

/** A budget, with the id of the run that it was given to. */
export type StoredBudget = Budget & { readonly id: string }

/** Who makes a model call. Without `fence`, it is made outside a stored run. */
export interface Spender {
  readonly fence?: Fence | undefined
  readonly budget?: StoredBudget | undefined
}

export interface StoredReservation {
  readonly id: string
  /** The rows of `wf_budget` that contain it. */
  readonly budgetIds: readonly string[]
}

/** A call outside a stored run has no lease. Its process is assumed to have crashed after this time. */
const UNFENCED_TIMEOUT_MS = 10 * 60_000
/** The reservation of a crashed or cancelled call stays in the month's total, and its row is deleted after this time. */
const RESERVATION_RETENTION_MS = 7 * 86_400_000

/** The id of the workspace's row in `wf_budget` at the time `now`. */
export const getMonth = (now: number) => new Date(now).toISOString().slice(0, 7)

export const HAS_COST_CAP = sql`EXISTS (SELECT 1 FROM wf_workspace WHERE max_cost_usd_per_month IS NOT NULL)`

/** Every write to a row of `wf_budget` holds its named lock. */
export const listBudgetLocks = ({ budgetIds }: StoredReservation) => budgetIds.map((id) => `budget/${id}`)

const selectTotal = (column: Statement, budgetId: string) =>
  sql`coalesce((SELECT ${column} FROM wf_budget WHERE id = ${budgetId}), 0)`
const selectTokens = (budgetId: string) => selectTotal(sql`tokens`, budgetId)
export const selectCost = (budgetId: string) => selectTotal(sql`cost_usd`, budgetId)

/** Whether a reservation that matches `condition` may still be reduced. One from an earlier epoch never is. */
const hasOpenReservation = (condition: Statement, now: number) =>
  sql`EXISTS (SELECT 1 FROM wf_run_spend AS spend WHERE ${condition} AND NOT settled AND CASE
    WHEN run_id = '' THEN reserved_at > ${now - UNFENCED_TIMEOUT_MS}
    ELSE EXISTS (SELECT 1 FROM wf_run WHERE id = spend.run_id AND epoch = spend.epoch AND owner IS NOT NULL) END)`

/** Reads the balance of `budget` if it is set, and that of the month if the workspace has a cap. */
export const readBalances = Effect.fnUntraced(function* (store: Store, budget: StoredBudget | undefined) {
  const now = store.now()
  const month = getMonth(now)
  const selectMonth = sql`SELECT max_cost_usd_per_month AS maxCostUsd, 0 AS tokens, ${selectCost(month)} AS costUsd,
      ${hasOpenReservation(sql`month = ${month}`, now)} AS isOpen
    FROM wf_workspace WHERE max_cost_usd_per_month IS NOT NULL`
  const selectRun = ({ id }: StoredBudget) => sql`SELECT ${selectTokens(id)} AS tokens, ${selectCost(id)} AS costUsd,
    ${hasOpenReservation(sql`budget_id = ${id}`, now)} AS isOpen`
  const results = yield* store.run(budget ? [selectMonth, selectRun(budget)] : [selectMonth])
  const [monthly, own] = results.map(([row]) => row as (Spend & { isOpen: number; maxCostUsd?: number }) | undefined)
  store.hasCostCap = monthly !== undefined
  const { maxTokens = Infinity, maxCostUsd = Infinity } = budget ?? {}
  const balances: Balance[] = []
  // A call without any balance is not capped, so a budget has one whatever the read returned.
  if (budget)
    balances.push({ tokens: 0, costUsd: 0, ...own, maxTokens, maxCostUsd, hasOpenReservations: own?.isOpen === 1 })
  if (monthly) {
    const caps = { maxTokens: Infinity, maxCostUsd: monthly.maxCostUsd! }
    balances.push({ ...monthly, ...caps, month, hasOpenReservations: monthly.isOpen === 1 })
  }
  return balances
})

/** Adds `spend` to the spender's budget and to `month` if it fits in both. Otherwise returns `undefined`. */
export function reserveBudget(store: Store, { fence, budget }: Spender, month: string | undefined, spend: Spend) {
  const { tokens, costUsd } = spend
  const { maxTokens = Number.MAX_SAFE_INTEGER, maxCostUsd = Number.MAX_VALUE } = budget ?? {}
  const now = store.now()
  const reservation: StoredReservation = {
    id: newId(),
    budgetIds: [budget?.id, month].filter((id) => id !== undefined),
  }
  const requiredUsd = costUsd - COST_TOLERANCE_USD
  const fitsBudget = budget
    ? sql`${selectTokens(budget.id)} <= ${maxTokens - tokens} AND ${selectCost(budget.id)} <= ${maxCostUsd - requiredUsd}`
    : sql`TRUE`
  const fitsMonth = month
    ? sql`NOT EXISTS (SELECT 1 FROM wf_workspace WHERE ${selectCost(month)} > max_cost_usd_per_month - ${requiredUsd})`
    : sql`TRUE`
  // A worker that has lost its run must not reserve for it.
  const isLeased = fence
    ? sql`EXISTS (SELECT 1 FROM wf_run WHERE id = ${fence.runId} AND epoch = ${fence.epoch})`
    : sql`TRUE`
  const statements = [
    sql`INSERT INTO wf_run_spend (id, budget_id, month, run_id, epoch, tokens, cost_usd, settled, reserved_at)
      SELECT ${reservation.id}, ${budget?.id ?? ""}, ${month}, ${fence?.runId ?? ""}, ${fence?.epoch ?? 0}, ${tokens}, ${costUsd}, FALSE, ${now}
      WHERE ${fitsBudget} AND ${fitsMonth} AND ${isLeased} RETURNING id`,
    ...reservation.budgetIds.map(
      (
        id,
      ) => sql`INSERT INTO wf_budget (id, tokens, cost_usd) SELECT ${id}, tokens, cost_usd FROM wf_run_spend WHERE id = ${reservation.id}
        ON CONFLICT (workspace, id) DO UPDATE SET tokens = wf_budget.tokens + excluded.tokens, cost_usd = wf_budget.cost_usd + excluded.cost_usd`,
    ),
  ]
  if (month)
    statements.push(
      sql`DELETE FROM wf_run_spend WHERE month IS NOT NULL AND reserved_at < ${now - RESERVATION_RETENTION_MS}`,
    )
  return Effect.map(store.run(statements, { keys: listBudgetLocks(reservation) }), ([inserted]) =>
    inserted?.length ? reservation : undefined,
  )
}

/** Replaces a reservation with the actual spend. A second execution finds no reservation, and changes nothing. */
export const replaceReservation = ({ id, budgetIds }: StoredReservation, { tokens, costUsd }: Spend) => [
  sql`UPDATE wf_budget SET tokens = tokens + ${tokens} - (SELECT tokens FROM wf_run_spend WHERE id = ${id}),
      cost_usd = greatest(cost_usd - (SELECT cost_usd FROM wf_run_spend WHERE id = ${id}), 0) + ${costUsd}
    WHERE id IN ${bindList(budgetIds)} AND EXISTS (SELECT 1 FROM wf_run_spend WHERE id = ${id})`,
  sql`DELETE FROM wf_run_spend WHERE id = ${id}`,
]

/** Commits `replaceReservation` at once, whether or not the run is still leased. */
export const finalizeReservation = (store: Store, reservation: StoredReservation, spend: Spend) =>
  Effect.asVoid(store.run(replaceReservation(reservation, spend), { keys: listBudgetLocks(reservation) }))

/** Whether this process has seen a cap on the workspace. Claims and model turns read it in batches of their own. */
export const hasCostCap = (store: Store) => store.hasCostCap
