import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { MeteredUsage, RunStatus, Usage } from "#internal/core"
import { createNotFoundError } from "../db/errors.ts"
import { sql, type Statement } from "../db/sql.ts"
import { decodeStateRow, type RunRow } from "./rows.ts"
import { decode, Storage } from "./Store.ts"
import { findRunRow, IS_SIMULATED, loadStoredRun } from "./StoredRun.ts"
import { mapUsageColumns, omitCost } from "./usage.ts"

/** A run without its values. */
export interface RunSummary {
  readonly id: string
  readonly status: RunStatus
  readonly triggerKind: string
  readonly label: string | null
  readonly queue: string
  readonly workflowId: string | null
  /** For a workflow or an agent that is written in code, this is its `id`. */
  readonly workflowSlug: string | null
  readonly workflowName: string | null
  readonly workflowVersionId: string | null
  readonly versionNumber: number | null
  readonly subjectId: string | null
  readonly correlationId: string | null
  readonly actorId: string | null
  readonly threadId: string | null
  readonly traceId: string | null
  readonly rootRunId: string
  readonly parentRunId: string | null
  /** The run that this one resumes or forks. */
  readonly sourceRunId: string | null
  readonly createdAt: number
  readonly startedAt: number | null
  readonly finishedAt: number | null
  readonly error: string | null
  /** How many items have failed, those of child runs included. */
  readonly failedItems: number
  /** Whether all its writes were simulated. */
  readonly isTrial: boolean
  /** The run's own tokens, by model. Its children have theirs. */
  readonly usage: Readonly<Record<string, Usage>>
  readonly totalTokens: number
  /** `usage`, with the cost that was recorded for the tokens that had a price. */
  readonly meteredUsage: Readonly<Record<string, MeteredUsage>>
}

/** Which runs `listRuns` returns. */
export interface RunFilter {
  readonly id?: string | undefined
  readonly status?: RunStatus | undefined
  readonly queue?: string | undefined
  readonly workflowId?: string | undefined
  readonly threadId?: string | undefined
  readonly parentRunId?: string | undefined
  /** Only runs that have not ended. */
  readonly unfinished?: boolean | undefined
  /** The id of the last run of the page before. */
  readonly before?: string | undefined
  /** The default is 50. */
  readonly limit?: number | undefined
}

const USAGE_PAIRS = mapUsageColumns((column, field) => `'${field}', ${column}`)

/** Summaries of the runs that `where` picks from `wf_run AS run`, newest first. */
export const selectSummaries = (where: Statement, limit: number, indexHint: Statement = sql``) =>
  Storage.use((store) =>
    Effect.map(
      store.rows<Omit<RunSummary, "usage" | "totalTokens" | "meteredUsage"> & { usage: string }>(sql`
        SELECT run.id, status, trigger_kind AS triggerKind, label, queue, run.workflow_id AS workflowId, workflow.name AS workflowName,
          coalesce(workflow.deleted_slug, workflow.slug) AS workflowSlug, workflow_version_id AS workflowVersionId, version_number AS versionNumber, subject_id AS subjectId,
          correlation_id AS correlationId, actor_id AS actorId, thread_id AS threadId, trace_id AS traceId, root_run_id AS rootRunId,
          parent_run_id AS parentRunId, source_run_id AS sourceRunId, run.created_at AS createdAt, started_at AS startedAt,
          finished_at AS finishedAt, error, failed_items AS failedItems, ${IS_SIMULATED} AS isTrial,
          (SELECT coalesce(json_group_object(model_id, json_object(${USAGE_PAIRS})), '{}')
            FROM wf_run_usage WHERE run_id = run.id) AS usage
        FROM wf_run AS run
          LEFT JOIN wf_workflow AS workflow ON workflow.id = run.workflow_id
          LEFT JOIN wf_workflow_version AS version ON version.id = run.workflow_version_id
        WHERE run.id IN (SELECT id FROM wf_run AS run ${indexHint} WHERE ${where} ORDER BY id DESC LIMIT ${limit})
        ORDER BY run.id DESC`),
      (rows) =>
        rows.map((row): RunSummary => {
          const meteredUsage = decode<RunSummary["meteredUsage"]>(row.usage)
          const usage = Record.map(meteredUsage, omitCost)
          const totalTokens = Object.values(usage).reduce(
            (sum, { inputTokens, outputTokens }) => sum + inputTokens + outputTokens,
            0,
          )
          return { ...row, isTrial: Boolean(row.isTrial), usage, totalTokens, meteredUsage }
        }),
    ),
  )

/** Joins conditions with AND, leaving out those that are not statements. */
export const joinConditions = (...conditions: (Statement | false | undefined)[]) =>
  conditions.reduce<Statement>((all, condition) => (condition ? sql`${all} AND ${condition}` : all), sql`TRUE`)

export function listRuns({
  id,
  status,
  queue,
  workflowId,
  threadId,
  parentRunId,
  unfinished,
  before,
  limit = 50,
}: RunFilter = {}) {
  const where = joinConditions(
    id !== undefined && sql`id = ${id}`,
    status && sql`status = ${status}`,
    queue !== undefined && sql`queue = ${queue}`,
    workflowId !== undefined && sql`workflow_id = ${workflowId}`,
    threadId !== undefined && sql`thread_id = ${threadId}`,
    parentRunId !== undefined && sql`parent_run_id = ${parentRunId}`,
    unfinished && sql`finished_at IS NULL`,
    before !== undefined && sql`id < ${before}`,
  )
  if ((id ?? parentRunId ?? workflowId) !== undefined && threadId === undefined) return selectSummaries(where, limit)
  return selectSummaries(
    where,
    limit,
    threadId === undefined ? sql`INDEXED BY wf_run_list` : sql`INDEXED BY wf_run_thread`,
  )
}

export const describeRun = (id: string) =>
  Effect.flatMap(listRuns({ id }), ([summary]) =>
    summary ? Effect.succeed(summary) : Effect.fail(createNotFoundError("run", id)),
  )

export const readGraph = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const [row] = yield* store.rows<RunRow>(sql`SELECT graph_hash FROM wf_run WHERE id = ${runId}`)
  return row ? (yield* store.snapshots.loadGraph(row.graph_hash)).graph : yield* createNotFoundError("run", runId)
})

export const readState = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const rows = yield* store.rows<RunRow>(
    sql`SELECT status, output_node_id, output, failure, error, failed_items FROM wf_run WHERE id = ${runId}`,
  )
  yield* store.loadOffloadedValues(rows, "output", "failure")
  if (!rows[0]) return yield* createNotFoundError("run", runId)
  return decodeStateRow({ ...rows[0], error: store.live.getLocalRun(runId)?.stallReason ?? rows[0].error })
})

export const loadRun = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const row = yield* findRunRow(store, runId)
  if (!row) return yield* createNotFoundError("run", runId)
  return { row, run: yield* loadStoredRun(store, row) }
})
