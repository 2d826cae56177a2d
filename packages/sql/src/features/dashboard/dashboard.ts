import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { RunStatus } from "#internal/core"
import { InvalidRequestError } from "../../db/errors.ts"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { ALL_WORKFLOWS, RUN_QUARTER, selectCells, SLOT_QUARTER, UNSUMMED_IDS } from "../../store/run-sums.ts"
import { decode, Storage } from "../../store/Store.ts"
import { IS_SIMULATED } from "../../store/StoredRun.ts"
import { mapUsageColumns } from "../../store/usage.ts"
import {
  compileFilter,
  findBoundedSource,
  type RunBounds,
  type RunSearch,
  withinBounds,
} from "../explorer/run-filter.ts"
import { scanRuns } from "../explorer/scan.ts"
import { readSummaries } from "../explorer/search.ts"
import { isFeedbackWithin } from "../feedback/feedback.ts"
import { type Cell, Figures, type FiguresJson } from "../run-index/Figures.ts"
import { isCreatedIn, buildUnsummedCondition, listSlots, type Period, splitPeriod } from "../run-index/read-sums.ts"
import { prepareReading } from "../run-index/rollup.ts"
import { fromSumsWithout, selectSlotFigures } from "../run-index/slot-figures.ts"
import { type BucketKey, type BucketSize, createBucketKey, HOUR_MS, listBuckets } from "./buckets.ts"

export interface DashboardQuery {
  /** The default is a week before `until`. */
  readonly since?: number | undefined
  readonly until?: number | undefined
  /** The default is `hour` for up to three days, and `day` for longer. */
  readonly bucket?: BucketSize | undefined
  /** The default is UTC. */
  readonly timeZone?: string | undefined
}

const DAY_MS = 24 * HOUR_MS
const RECENT_FAILURES = 10
const MAX_CAUSES = 10

const SUMS = sql`sum(run_count) AS runCount, sum(deleted_count) AS deletedCount, sum(duration_ms) AS durationMs, sum(steps) AS steps,
  ${mapUsageColumns((column, field) => `sum(${column}) AS ${field}`)}`
const DIMENSIONS = sql`facet, status, detail`

const groupByWorkflow = (rows: Statement) =>
  sql`SELECT -1 AS slot, workflow_id AS workflowId, ${DIMENSIONS}, ${SUMS} FROM ${rows} GROUP BY workflow_id, ${DIMENSIONS}`
const groupByBucket = (rows: Statement, slot: Statement) =>
  sql`SELECT ${slot} AS slot, '' AS workflowId, ${DIMENSIONS}, ${SUMS} FROM ${rows} AND +facet IN ('run', 'model') GROUP BY 1, ${DIMENSIONS}`

/** Four statements for the stored sums of `period`: the figures by workflow and by bucket, then the cells of the slots that have none. */
function selectStoredSums(period: Period, buckets: readonly Period[], key: BucketKey): Statement[] {
  const slots = listSlots(period)
  const bucketSlots = buckets.flatMap(({ from, to }) =>
    listSlots({ from: Math.max(from, period.from), to: Math.min(to, period.to) }),
  )
  const slot = key.toSql(SLOT_QUARTER)
  return [
    selectSlotFigures("workflows", slots, sql`-1`),
    selectSlotFigures("totals", bucketSlots, slot),
    groupByWorkflow(sql`${fromSumsWithout("workflows", slots)} WHERE workflow_id <> ${ALL_WORKFLOWS}`),
    groupByBucket(sql`${fromSumsWithout("totals", bucketSlots)} WHERE workflow_id = ${ALL_WORKFLOWS}`, slot),
  ]
}

/** The real runs that have not ended, whenever they were created. */
function selectBacklog(bounds?: RunBounds): Statement {
  const source = findBoundedSource(bounds)
  const runs = sql`SELECT workflow_id, status, created_at FROM ${source ?? sql`(SELECT * FROM wf_run WHERE id IN (${UNSUMMED_IDS})) AS run`}
    WHERE ${withinBounds(bounds)} AND finished_at IS NULL AND parent_run_id IS NULL AND NOT is_eval AND NOT ${IS_SIMULATED}`
  const summedRuns = sql`UNION ALL SELECT nullif(workflow_id, ''), status, created_at FROM wf_waiting_sum WHERE facet = 'run'`
  return sql`SELECT workflow_id AS workflowId, status, count(*) AS runs, min(created_at) AS oldestCreatedAt
    FROM (${runs} ${source ? sql`` : summedRuns}) AS backlog GROUP BY workflow_id, status ORDER BY min(created_at)`
}

type Results = [
  backlog: { workflowId: string | null; status: RunStatus; runs: number; oldestCreatedAt: number }[],
  ratings: { slot: number; rating: string; count: number }[],
  unsummedCells: Cell[],
  workflowFigures?: { figures: string }[],
  bucketFigures?: { slot: number; figures: string }[],
  ...storedCells: Cell[][],
]

/** The figures of `buckets`, of each workflow and of the whole period, and the backlog, all from one snapshot. */
const readFigures = Effect.fnUntraced(function* (buckets: readonly Period[], key: BucketKey, bounds?: RunBounds) {
  const period = { from: buckets[0]!.from, to: buckets.at(-1)!.to }
  // The stored sums are the whole workspace's, so a caller with bounds has its own runs summed each time.
  const source = findBoundedSource(bounds)
  const split = source ? undefined : yield* splitPeriod(period.from, period.to - 1)
  const slot = key.toSql(RUN_QUARTER)
  const unsummed = split
    ? selectCells(buildUnsummedCondition(split), { slot })
    : selectCells(sql`${withinBounds(bounds)} AND ${isCreatedIn(period)}`, { slot, source })
  const [backlog, ratings, unsummedCells, workflowFigures = [], bucketFigures = [], ...storedCells] =
    (yield* (yield* Storage).lookUp<unknown>(
      selectBacklog(bounds),
      sql`SELECT ${slot} AS slot, rating, count(*) AS count FROM wf_feedback
      WHERE ${isCreatedIn(period)} AND ${isFeedbackWithin(bounds)} GROUP BY 1, rating`,
      sql`WITH cells AS MATERIALIZED (SELECT * FROM ${unsummed} AS unsummed)
      ${groupByWorkflow(sql`cells`)} UNION ALL ${groupByBucket(sql`cells WHERE TRUE`, sql`slot`)}`,
      ...(split ? selectStoredSums(split.stored, buckets, key) : []),
    )) as Results

  const [totals, workflows] = [new Figures(), new Map<string, Figures>()]
  const series = buckets.map(({ from }) => ({ at: from, figures: new Figures() }))
  const getWorkflow = (id: string) => workflows.getOrInsertComputed(id, () => new Figures())
  // A row's slot is its `BucketKey`, or -1 if it belongs to a workflow.
  const getBucket = (slot: number) => series[key.findBucketIndex(slot)]!.figures
  for (const cell of unsummedCells.concat(...storedCells))
    (cell.slot < 0 ? getWorkflow(cell.workflowId) : getBucket(cell.slot)).add(cell)
  for (const { slot, figures } of bucketFigures) getBucket(slot).merge(decode(figures))
  for (const [id, figures] of workflowFigures.flatMap((row) => decode<[string, FiguresJson][]>(row.figures)))
    getWorkflow(id).merge(figures)
  for (const { workflowId } of backlog) getWorkflow(workflowId ?? "")
  for (const figures of workflows.values()) totals.merge(figures.toJSON())
  for (const { slot, rating, count } of ratings)
    for (const { counts } of [totals, getBucket(slot)]) counts[rating === "up" ? "feedbackUp" : "feedbackDown"] += count
  return { totals, workflows, series, backlog }
})

/** At least the latest `limit` failed runs that match `query`. */
const scanFailures = Effect.fnUntraced(function* (query: RunSearch, limit: number, bounds?: RunBounds) {
  return (yield* scanRuns(yield* compileFilter(query, bounds), { status: "failed", limit })).matches
})

/** The latest failures, and the most frequent causes in `totals`, each with its latest run. */
const readFailures = Effect.fnUntraced(function* (totals: Figures, query: RunSearch, bounds?: RunBounds) {
  const causes = [...totals.causes]
    .map(([cause, runs]) => ({ cause, runs }))
    .toSorted((a, b) => b.runs - a.runs || (a.cause < b.cause ? -1 : 1))
    .slice(0, MAX_CAUSES)
  const latest = causes.length > 0 ? yield* scanFailures(query, RECENT_FAILURES, bounds) : []
  const examples = yield* Effect.forEach(causes, ({ cause }) => {
    const matches = latest.filter((run) => run.cause === cause)
    return matches.length > 0 ? Effect.succeed(matches) : scanFailures({ ...query, cause }, 1, bounds)
  })
  const recentIds = latest.slice(0, RECENT_FAILURES).map(({ id }) => id)
  const runs = yield* readSummaries([...recentIds, ...examples.flatMap(([example]) => example?.id ?? [])])
  return {
    causes: causes.map((cause, index) => ({
      ...cause,
      latestRun: runs.find(({ id }) => id === examples[index]![0]?.id),
    })),
    recentFailures: runs.filter(({ id }) => recentIds.includes(id)),
  }
})

/** Figures for a period, which counts the runs that the run list shows for it. A run counts where it was created. */
export const readDashboard = Effect.fnUntraced(function* (query: DashboardQuery, bounds?: RunBounds) {
  const { until = yield* Clock.currentTimeMillis, since = until - 7 * DAY_MS, timeZone = "UTC" } = query
  if (since > until) return yield* new InvalidRequestError({ message: "since must not be later than until." })
  const bucket = query.bucket ?? (until - since <= 3 * DAY_MS ? "hour" : "day")
  const period = { from: Math.ceil(since), to: Math.floor(until) + 1 }
  const buckets = yield* listBuckets(period, bucket, timeZone)
  yield* prepareReading(true)
  const key = createBucketKey(buckets, bucket)
  // No run is from the future, so a period that ends now can take all of this hour from the stored sums.
  const to = query.until === undefined ? Math.ceil(period.to / HOUR_MS) * HOUR_MS : period.to
  const { totals, workflows, series, backlog } = yield* readFigures(
    buckets.with(-1, { ...buckets.at(-1)!, to }),
    key,
    bounds,
  )
  const { causes, recentFailures } = yield* readFailures(totals, { since, until: query.until }, bounds)
  const names = yield* (yield* Storage).rows<{ id: string; name: string }>(
    sql`SELECT id, name FROM wf_workflow WHERE id IN ${bindList([...workflows.keys()])}`,
  )
  const namesById = new Map(names.map(({ id, name }) => [id, name]))
  return {
    since,
    until,
    bucket,
    timeZone,
    totals,
    series,
    backlog,
    workflows: [...workflows].map(([id, figures]) => ({
      workflowId: id || null,
      name: namesById.get(id) ?? null,
      figures,
    })),
    causes: causes.map((entry) => ({
      ...entry,
      workflowCount: [...workflows.values()].filter((figures) => figures.causes.has(entry.cause)).length,
    })),
    recentFailures,
  }
})
