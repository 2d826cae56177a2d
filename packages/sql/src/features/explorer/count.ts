// Counts the runs that match a filter, by status.
import * as Effect from "effect/Effect"
import type { RunStatus } from "#internal/core"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { joinConditions } from "../../store/inspect.ts"
import { ALL_WORKFLOWS, type Facet } from "../../store/run-sums.ts"
import { Storage } from "../../store/Store.ts"
import { fromSums, buildUnsummedCondition, listSlots, splitPeriod } from "../run-index/read-sums.ts"
import type { CompiledFilter, RunSearch } from "./run-filter.ts"

export type StatusCounts = Partial<Record<RunStatus, number>>

export function addCounts(rows: Iterable<{ status: RunStatus; count?: number }>): StatusCounts {
  const counts: StatusCounts = {}
  for (const { status, count = 1 } of rows) if (count > 0) counts[status] = (counts[status] ?? 0) + count
  return counts
}

/** The facets whose sums count the runs of `query`, if any do. */
function findFacets(query: RunSearch): Facet[] | undefined {
  const { search, workflowVersionId, hasFailedItems, cause, modelId, trials = "exclude" } = query
  if (search?.trim() || workflowVersionId !== undefined || hasFailedItems) return undefined
  if (modelId !== undefined)
    return (cause ?? query.workflowId ?? query.triggerKind) === undefined && trials !== "only" ? ["model"] : undefined
  if (cause !== undefined) return trials === "exclude" ? ["cause"] : undefined
  return { exclude: ["run"], include: ["run", "trial"], only: ["trial"] }[trials] as Facet[]
}

const readCounts = (...statements: Statement[]) =>
  Storage.use((store) => Effect.map(store.lookUp(...statements), (results) => addCounts(results.flat() as never[])))

/** Returns `undefined` if only a scan can count them. */
export const countRuns = Effect.fnUntraced(function* (
  query: RunSearch,
  { source, condition, workflowId }: CompiledFilter,
) {
  const countRows = (rows: Statement) =>
    sql`SELECT status, count(*) AS count FROM ${rows} AND ${condition} GROUP BY status`
  if (source) return yield* readCounts(countRows(sql`${source} WHERE TRUE`))
  const facets = findFacets(query)
  if (!facets) return undefined
  const period = yield* splitPeriod(query.since, query.until)
  const detail = query.cause ?? query.modelId
  const scope = workflowId ?? (query.cause === undefined ? ALL_WORKFLOWS : undefined)
  return yield* readCounts(
    sql`SELECT status, sum(run_count - deleted_count) AS count FROM ${fromSums(listSlots(period.stored))} AND ${joinConditions(
      sql`facet IN ${bindList(facets)}`,
      scope !== undefined && sql`workflow_id = ${scope}`,
      // Those are the only unfinished runs that are summed.
      query.unfinished && sql`status = 'waiting'`,
      detail !== undefined && sql`detail = ${detail}`,
      query.triggerKind !== undefined && sql`trigger_kind = ${query.triggerKind}`,
    )} GROUP BY status`,
    countRows(sql`wf_run AS run WHERE ${buildUnsummedCondition(period)}`),
  )
})
