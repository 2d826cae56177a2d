import * as Effect from "effect/Effect"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { type AuditFilter, listAuditEntriesOfRuns } from "../../store/audit.ts"
import { selectSummaries } from "../../store/inspect.ts"
import { ALL_WORKFLOWS, UNSUMMED_IDS } from "../../store/run-sums.ts"
import { Storage } from "../../store/Store.ts"
import { listWaitsOfRuns, type WaitFilter } from "../../store/waits.ts"
import { fromSums, listSlots, splitPeriod } from "../run-index/read-sums.ts"
import { prepareReading } from "../run-index/rollup.ts"
import { addCounts, countRuns } from "./count.ts"
import { compileFilter, findBoundedSource, type RunBounds, type RunSearch, withinBounds } from "./run-filter.ts"
import { scanRuns } from "./scan.ts"

/** `wf_run` in the order of its ids. */
export const LISTED_RUNS = sql`wf_run AS run INDEXED BY wf_run_list`

/** A search counts its matches in at least this many blocks. */
const COUNTED_BLOCKS = 8

/** One page of the runs that match, newest first, and how many match: in all, and by status if that were not given. */
export const searchRuns = Effect.fnUntraced(function* (
  query: RunSearch & { readonly limit?: number | undefined; readonly offset?: number | undefined },
  bounds?: RunBounds,
) {
  const { status, limit = 50, offset = 0 } = query
  const readAt = (yield* Storage).now()
  const filter = yield* compileFilter(query, bounds)
  if (!filter.source || query.cause !== undefined) yield* prepareReading(query.cause !== undefined)
  const counts = yield* countRuns(query, filter)
  const sumCounts = (counts: ReturnType<typeof addCounts>) =>
    status ? (counts[status] ?? 0) : Object.values(counts).reduce((sum, count) => sum + count, 0)
  // One more than the page shows whether another follows.
  const scanLimit = counts ? offset + limit : query.search?.trim() ? offset + limit + 1 : Infinity
  const { matches, isComplete } = yield* scanRuns(filter, {
    status,
    limit: scanLimit,
    minBlockCount: counts ? 0 : COUNTED_BLOCKS,
  })
  // With a status, a scan has not seen the runs of the others.
  const others =
    counts || !status ? undefined : yield* scanRuns(filter, { limit: scanLimit, minBlockCount: COUNTED_BLOCKS })
  const statusCounts = counts ?? { ...addCounts(others?.matches ?? []), ...addCounts(matches) }
  return {
    runs: yield* readSummaries(matches.slice(offset, offset + limit).map(({ id }) => id)),
    total: sumCounts(statusCounts),
    statusCounts,
    isCountExact: counts !== undefined || (isComplete && others?.isComplete !== false),
    readAt,
    limit,
    offset,
  }
})

/** The summaries of those of some runs that lie within bounds, newest first. */
export const readSummaries = (ids: readonly string[], bounds?: RunBounds) =>
  selectSummaries(sql`id IN ${bindList(ids)} AND ${withinBounds(bounds)}`, ids.length)

/** A page of waits. It may leave out those of the runs outside `bounds`, and costs nothing for them. */
export const searchWaits = (filter: WaitFilter, bounds?: RunBounds) => listWaitsOfRuns(filter, selectBoundedIds(bounds))

export const searchAuditEntries = (filter: AuditFilter, bounds?: RunBounds) =>
  listAuditEntriesOfRuns(filter, selectBoundedIds(bounds))

function selectBoundedIds(bounds: RunBounds = {}) {
  const source = findBoundedSource(bounds)
  return source && sql`(SELECT id FROM ${source} WHERE ${withinBounds(bounds)})`
}

/** Each kind of trigger that has started a run. */
export const listRunTriggerKinds = Effect.fnUntraced(function* (bounds?: RunBounds) {
  const source = findBoundedSource(bounds)
  const selectKinds = (runs: Statement) =>
    sql`SELECT DISTINCT trigger_kind AS kind FROM ${runs} AND parent_run_id IS NULL AND NOT is_eval`
  const statements = source
    ? [selectKinds(sql`${source} WHERE ${withinBounds(bounds)}`)]
    : [
        selectKinds(sql`wf_run WHERE id IN (${UNSUMMED_IDS})`),
        sql`SELECT DISTINCT trigger_kind AS kind FROM ${fromSums(listSlots((yield* splitPeriod()).stored))}
          AND workflow_id = ${ALL_WORKFLOWS} AND facet IN ('run', 'trial') AND run_count > deleted_count`,
      ]
  const results = yield* (yield* Storage).lookUp(...statements)
  return [...new Set(results.flat().map(({ kind }) => kind as string))].toSorted()
})
