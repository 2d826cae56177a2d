// A bulk job is a stored run that only Weft can start, so it survives a crash as any run does.
import * as Effect from "effect/Effect"
import { type BulkAction, listAffectedStatuses } from "#internal/core/values"
import { compileGraph, Manifest, newId, type RunStatus } from "#internal/core"
import { InvalidRequestError } from "../../db/errors.ts"
import { bindList, sql } from "../../db/sql.ts"
import { WorkerConfig } from "../../runtime/options/WorkerConfig.ts"
import { launchInternalRun } from "../../runtime/runs/launch.ts"
import { joinConditions } from "../../store/inspect.ts"
import { decode, Storage } from "../../store/Store.ts"
import { BULK_TRIGGER } from "../../store/StoredRun.ts"
import { buildChain } from "../../runtime/runs/chain.ts"
import { compileFilter, type RunBounds, type RunSearch } from "../explorer/run-filter.ts"
import { scanRuns } from "../explorer/scan.ts"
import { prepareReading } from "../run-index/rollup.ts"
import { type BulkPlan, type BulkProgress, NO_PROGRESS } from "./plan.ts"

const MAX_RUNS = 100_000
const LISTED_JOBS = 20

/** The ids of the runs that match `query` and that `action` applies to, in the order in which a job takes them. */
export const selectBulkRuns = Effect.fnUntraced(function* (action: BulkAction, query: RunSearch, bounds?: RunBounds) {
  yield* prepareReading(query.cause !== undefined)
  const filter = yield* compileFilter(query, bounds)
  const statuses = listAffectedStatuses(action, query.status)
  const scans = yield* Effect.forEach(statuses, (status) => scanRuns(filter, { status, limit: MAX_RUNS + 1 }))
  const runIds = [...new Set(scans.flatMap(({ matches }) => matches.map(({ id }) => id)))].toSorted()
  if (runIds.length > MAX_RUNS)
    return yield* new InvalidRequestError({
      message: `Over ${MAX_RUNS.toLocaleString("en")} runs match, which is the most for one job. Choose a shorter period.`,
    })
  // Newest first, so that no cancellation admits a run that is still to be cancelled.
  return action === "cancel" ? runIds.toReversed() : runIds
})

/** Stores a job, and returns its id. The jobs of a workspace take turns, so two cannot both repeat one run. */
export const startBulkJob = Effect.fnUntraced(function* (
  request: Omit<BulkPlan, "jobId" | "createdAt">,
  owner: string,
) {
  const store = yield* Storage
  const createdAt = store.now()
  const id = newId(createdAt)
  const graph = buildChain(
    { id: "plan", kind: "trigger", config: { triggerKind: BULK_TRIGGER } },
    { id: "apply", kind: "step", config: { toolId: "apply" } },
    { id: "report", kind: "output" },
  )
  yield* launchInternalRun({
    id,
    workspace: store.workspace,
    graph: compileGraph(graph),
    manifest: Manifest.empty,
    input: { ...request, jobId: id, createdAt } satisfies BulkPlan,
    settings: { context: {}, isChecked: true, vouched: [] },
    queue: (yield* WorkerConfig).queue,
    requiredToolIds: "[]",
    keyPrefix: id,
    rootRunId: id,
    createdAt,
    // Like an eval run, it makes no callbacks and is not listed.
    isEval: true,
    concurrency: { key: BULK_TRIGGER, limit: 1 },
    subjectId: BULK_TRIGGER,
    correlationId: owner,
    actorId: request.userId,
    label: `${request.action} ${request.runIds.length}`,
  })
  return id
})

interface JobRow {
  readonly id: string
  readonly status: RunStatus
  readonly label: string
  readonly createdBy: string | null
  readonly createdAt: number
  readonly finishedAt: number | null
  readonly progress: string | null
}

/** The latest jobs, newest first. */
export const listBulkJobs = Effect.fnUntraced(function* ({
  id,
  owner,
}: {
  id?: string | undefined
  owner?: string | undefined
}) {
  const rows = yield* (yield* Storage).rows<JobRow>(sql`
    SELECT id, status, label, actor_id AS createdBy, created_at AS createdAt, finished_at AS finishedAt,
      (SELECT output FROM wf_run_entry WHERE run_id = run.id AND output IS NOT NULL ORDER BY cursor DESC LIMIT 1) AS progress
    FROM wf_run AS run INDEXED BY wf_run_subject
    WHERE subject_id = ${BULK_TRIGGER} AND trigger_kind = ${BULK_TRIGGER} AND is_eval AND source_run_id IS NULL
      AND ${joinConditions(id !== undefined && sql`+id = ${id}`, owner !== undefined && sql`correlation_id = ${owner}`)}
    ORDER BY +id DESC LIMIT ${LISTED_JOBS}`)
  return rows.map(({ label, progress, ...job }) => {
    const [action, total] = label.split(" ")
    return {
      ...job,
      action: action as BulkAction,
      total: Number(total),
      ...(decode<BulkProgress | undefined>(progress) ?? NO_PROGRESS),
    }
  })
})

/** `runIds`, grouped by the graph and the callees that they were started with. */
export const groupRunsByVersion = Effect.fnUntraced(function* (runIds: readonly string[]) {
  const rows = yield* (yield* Storage).rows<{ id: string; version: string }>(
    sql`SELECT id, graph_hash || coalesce(manifest_hash, '') AS version FROM wf_run WHERE id IN ${bindList(runIds)} AND parent_run_id IS NULL AND NOT is_eval`,
  )
  return [...Map.groupBy(rows, ({ version }) => version).values()].map((group) => group.map(({ id }) => id))
})
