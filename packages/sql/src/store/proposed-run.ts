import * as Effect from "effect/Effect"
import { sql } from "../db/sql.ts"
import type { ProposedRun } from "./AccessPolicy.ts"
import type { RunSummary } from "./inspect.ts"
import { Storage } from "./Store.ts"
import { hasLiveTools, isTrial } from "./StoredRun.ts"

type WorkflowFields = Pick<RunSummary, "workflowSlug" | "workflowName" | "versionNumber">

/** The summary that `run` will have once it is stored. */
export const describeProposedRun = Effect.fnUntraced(function* (run: ProposedRun) {
  const { id, rootRunId, queue, createdAt, workflowId = null, workflowVersionId = null } = run
  const [workflow] = yield* (yield* Storage).rows<WorkflowFields>(sql`
    SELECT coalesce(deleted_slug, slug) AS workflowSlug, name AS workflowName,
      (SELECT version_number FROM wf_workflow_version WHERE id = ${workflowVersionId}) AS versionNumber
    FROM wf_workflow WHERE id = ${workflowId}`)
  return {
    id,
    status: "queued",
    triggerKind: run.graph.plan.trigger.node.config.triggerKind,
    label: run.label ?? null,
    queue,
    workflowId,
    workflowVersionId,
    ...(workflow ?? { workflowSlug: null, workflowName: null, versionNumber: null }),
    subjectId: run.subjectId ?? null,
    correlationId: run.correlationId ?? null,
    actorId: run.actorId ?? null,
    threadId: run.threadId ?? null,
    traceId: run.traceId ?? null,
    rootRunId,
    parentRunId: null,
    sourceRunId: run.sourceRunId ?? null,
    createdAt,
    startedAt: null,
    finishedAt: null,
    error: null,
    failedItems: 0,
    isTrial: isTrial(run) && !hasLiveTools(run.settings),
    usage: {},
    totalTokens: 0,
    meteredUsage: {},
  } satisfies RunSummary
})
