// The sums of a period: stored ones for its whole hours, and for the rest, those of the runs themselves.
import * as Effect from "effect/Effect"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { joinBlockRuns, LAST_BLOCK_ID } from "../../store/run-blocks.ts"
import {
  DAY_LEVEL,
  HOUR_LEVEL,
  LEVEL_SIZE,
  LEVELS,
  QUARTER_LEVEL,
  selectIdsAfter,
  UNSUMMED_IDS,
} from "../../store/run-sums.ts"
import { Storage } from "../../store/Store.ts"

/** From `from` up to, but without, `to`. */
export interface Period {
  readonly from: number
  readonly to: number
}

/** A period, and its part that stored sums cover. */
export interface SplitPeriod extends Period {
  readonly stored: Period
}

/** The fewest slots that make up `period`, whose ends are whole quarter hours. */
export function listSlots({ from, to }: Period): number[] {
  const slots = []
  while (from < to) {
    const { offset, widthMs } =
      LEVELS.find(({ widthMs }) => from % widthMs === 0 && from + widthMs <= to) ?? QUARTER_LEVEL
    slots.push(offset + Math.floor(from / widthMs))
    from += widthMs
  }
  return slots
}

/** Without `since` or `until`, the period is open on that side. */
export const splitPeriod = Effect.fnUntraced(function* (since = 0, until: number = Number.MAX_SAFE_INTEGER - 1) {
  const store = yield* Storage
  const inDays = sql`FROM wf_run_sum WHERE slot >= ${DAY_LEVEL.offset} AND slot < ${DAY_LEVEL.offset + LEVEL_SIZE}`
  const [days] = yield* store.rows<{ first: number | null; last: number | null }>(
    sql`SELECT (SELECT min(slot) ${inDays}) AS first, (SELECT max(slot) ${inDays}) AS last`,
  )
  // Outside these days there are no sums, so no slots need listing.
  const getDayStart = (slot: number | null) => ((slot ?? DAY_LEVEL.offset) - DAY_LEVEL.offset) * DAY_LEVEL.widthMs
  const period = { from: Math.ceil(since), to: Math.floor(until) + 1 }
  const from = Math.max(Math.ceil(period.from / HOUR_LEVEL.widthMs) * HOUR_LEVEL.widthMs, getDayStart(days!.first))
  const to = Math.min(
    Math.floor(period.to / HOUR_LEVEL.widthMs) * HOUR_LEVEL.widthMs,
    getDayStart(days!.last) + DAY_LEVEL.widthMs,
  )
  return { ...period, stored: from < to ? { from, to } : { from: period.to, to: period.to } } satisfies SplitPeriod
})

export const isCreatedIn = ({ from, to }: Period) => sql`created_at >= ${from} AND created_at < ${to}`

/** Whether `wf_run_block AS block`, if it is indexed, has runs in `period`. */
export const overlapsPeriod = ({ from, to }: Period) => sql`(min_created_at < ${to} AND max_created_at >= ${from})`

/** A condition on `wf_run`: the runs in `period` that its stored sums do not include. */
export function buildUnsummedCondition(period: SplitPeriod): Statement {
  const [before, after] = [
    { ...period, to: period.stored.from },
    { ...period, from: period.stored.to },
  ]
  const isAtEdge = sql`(created_at < ${period.stored.from} OR created_at >= ${period.stored.to}) AND ${isCreatedIn(period)}`
  const edgeBlockIds = [before, after]
    .filter(({ from, to }) => from < to)
    .reduce(
      (ids, edge) =>
        sql`${ids} UNION SELECT last_id FROM wf_run_block INDEXED BY wf_run_block_time WHERE ${overlapsPeriod(edge)}`,
      sql`SELECT last_id FROM wf_run_block INDEXED BY wf_run_block_stale WHERE NOT is_indexed`,
    )
  const ids = sql`${UNSUMMED_IDS}
    UNION ALL ${selectIdsAfter(LAST_BLOCK_ID)} AND ${isAtEdge}
    UNION ALL SELECT id FROM ${joinBlockRuns()} WHERE last_id IN (${edgeBlockIds}) AND ${isAtEdge}`
  return sql`id IN (${ids}) AND ${isCreatedIn(period)}`
}

/** The stored sums in `slots`, for `FROM`. */
export const fromSums = (slots: readonly number[]) => sql`wf_run_sum WHERE slot IN ${bindList(slots)}`
