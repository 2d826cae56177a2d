// The response formats of runs and steps.
import * as Effect from "effect/Effect"
import { isNotUndefined } from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import {
  type describeRound,
  getMeteredUsage,
  listErrorConditions,
  NODE_KINDS,
  RUN_STATUSES,
  type Usage,
} from "#internal/core"
import type { StepRecord } from "weft-sdk/engine"
import type { RunSummary } from "weft-sdk/storage"
import { countUnknownCalls, loadPricing, type RestoredStep } from "#internal/sql/features"
import { Cost, Count, Id, Json, JsonObject, optional, Text, TextOrNull, Time, TimeOrNull } from "../table/fields.ts"
import type { Call } from "../table/method.ts"

export const RunStatus = Schema.Literals(RUN_STATUSES)
export const StepStatus = Schema.Literals(["running", "waiting", "completed", "failed", "cancelled"])
export const Tokens = Schema.Struct({
  inputTokens: Count,
  outputTokens: Count,
  cacheReadTokens: optional(Count),
  cacheWriteTokens: optional(Count),
  reasoningTokens: optional(Count),
})

/** What is known of a call whose response was lost. */
export const CallReconciliation = Schema.Struct({
  /** It is `unknown` until an operator reconciles the call. */
  outcome: Schema.Literals(["unknown", "succeeded", "retry", "failed"]),
  decidedBy: optional(Text),
  /** Whether the run went on after the outcome `retry`, so that the call's own status is that of a later attempt. */
  isRepeated: Schema.Boolean,
})

export const Run = Schema.Struct({
  id: Id,
  status: RunStatus,
  triggerKind: Text,
  label: TextOrNull,
  queue: Text,
  workflowId: TextOrNull,
  workflowSlug: TextOrNull,
  workflowName: TextOrNull,
  workflowVersionId: TextOrNull,
  versionNumber: Schema.NullOr(Count),
  subjectId: TextOrNull,
  correlationId: TextOrNull,
  actorId: TextOrNull,
  threadId: TextOrNull,
  rootRunId: Id,
  parentRunId: TextOrNull,
  /** The run that this one resumes or forks. */
  sourceRunId: TextOrNull,
  createdAt: Time,
  startedAt: TimeOrNull,
  finishedAt: TimeOrNull,
  error: TextOrNull,
  failedItems: Count,
  /** How many calls of the run and of its descendants may have taken effect, and wait for a reconciliation. */
  unknownCalls: Count,
  /** Whether its writes were simulated. */
  isTrial: Schema.Boolean,
  /** The run's own tokens, by model. Its children have theirs. */
  usage: Schema.Record(Text, Tokens),
  totalTokens: Count,
  costUsd: Cost,
  traceId: TextOrNull,
  traceUrl: TextOrNull,
})

export const toRunViews = Effect.fnUntraced(function* ({ options }: Call, runs: readonly RunSummary[]) {
  const computeCost = yield* loadPricing(runs.flatMap(({ usage }) => Object.keys(usage)))
  const unknownCallCounts = yield* countUnknownCalls(runs.map(({ id }) => id))
  return runs.map(({ meteredUsage, ...run }): typeof Run.Type => ({
    ...run,
    unknownCalls: unknownCallCounts.get(run.id) ?? 0,
    costUsd: computeCost(Object.entries(meteredUsage)),
    traceUrl: (run.traceId && options.traceUrl?.(run.traceId)) || null,
  }))
})

/** The values that were too large to send, by field name. Each such field is null in the response. */
export const Truncated = optional(Schema.Record(Text, Schema.Struct({ length: Count, preview: Text })))

const MAX_VALUE_LENGTH = 16 * 1024
const PREVIEW_LENGTH = 1024

/** Creates a function that omits values longer than `maxLength`. Steps share values, so each is measured only once. */
export function createTruncator(maxLength = MAX_VALUE_LENGTH) {
  const truncations = new Map<unknown, { length: number; preview: string } | undefined>()
  const getTruncation = (value: unknown) =>
    truncations.getOrInsertComputed(value, () => {
      const text = JSON.stringify(value) ?? ""
      if (text.length <= maxLength) return undefined
      return { length: text.length, preview: text.slice(0, PREVIEW_LENGTH).toWellFormed() }
    })
  return <Values extends Record<string, unknown>>(values: Values) => {
    const truncated = Record.filter(Record.map(values, getTruncation), isNotUndefined)
    const kept = Record.map(values, (value) => (getTruncation(value) ? null : (value ?? null)))
    return {
      ...(kept as { [Name in keyof Values]: NonNullable<Values[Name]> | null }),
      truncated: Record.isEmptyRecord(truncated) ? undefined : truncated,
    }
  }
}

export const Step = Schema.Struct({
  /** The step's position in the run's timeline, once it has ended. */
  cursor: Schema.NullOr(Count),
  path: Text,
  nodeId: Text,
  nodeKind: Schema.Literals(NODE_KINDS),
  parentNodeId: TextOrNull,
  itemIndex: Schema.NullOr(Count),
  sequence: Count,
  status: StepStatus,
  attempts: Schema.NullOr(Count),
  input: Json,
  output: Json,
  meta: Schema.NullOr(JsonObject),
  truncated: Truncated,
  branchResult: Schema.NullOr(Schema.Struct({ result: Text, reasoning: optional(Text) })),
  error: TextOrNull,
  /** For a failed step, the conditions that an error edge may have to receive the failure, by precedence. */
  errorConditions: optional(Schema.Array(TextOrNull)),
  /** Set once the run has begun to undo the step. */
  compensation: Schema.NullOr(
    Schema.Struct({
      status: Schema.Literals(["running", "completed", "failed"]),
      toolId: Text,
      undoneWriteCount: Count,
      error: optional(Text),
    }),
  ),
  startedAt: Time,
  finishedAt: TimeOrNull,
  /** Set for an agent step. Duplicated here because `meta` may be truncated. */
  usage: Schema.NullOr(Tokens),
  costUsd: Cost,
})

const getStepUsage = ({ meta }: StepRecord): [modelId: string, Usage][] =>
  typeof meta?.model === "string" && meta.totalUsage ? [[meta.model, meta.totalUsage as Usage]] : []

/** Each turn's usage, under the model that took it. */
const listStepCharges = (step: StepRecord): [modelId: string, Usage][] =>
  getStepUsage(step).flatMap(([ownModelId]) =>
    ((step.meta!.steps ?? []) as ReturnType<typeof describeRound>[])
      .filter(({ usage }) => usage.inputTokens + usage.outputTokens > 0)
      .map((round): [string, Usage] => [round.modelId ?? ownModelId, getMeteredUsage(round)]),
  )

/** Returns a function that computes the cost of any of `steps`. A step that calls no model has no cost. */
export const computeStepCosts = (steps: readonly StepRecord[]) =>
  Effect.map(
    loadPricing(steps.flatMap(listStepCharges).map(([modelId]) => modelId)),
    (computeCost) => (step: StepRecord) => (getStepUsage(step).length > 0 ? computeCost(listStepCharges(step)) : null),
  )

export const toStepViews = (steps: readonly RestoredStep[], truncate = createTruncator()) =>
  Effect.map(computeStepCosts(steps), (computeCost) =>
    steps.map((step): typeof Step.Type => {
      const { path, nodeId, nodeKind, sequence, status, startedAt, input, output, meta } = step
      return {
        path,
        nodeId,
        nodeKind,
        sequence,
        status,
        startedAt,
        ...truncate({ input, output, meta }),
        cursor: step.cursor ?? null,
        parentNodeId: step.parentNodeId ?? null,
        itemIndex: step.itemIndex ?? null,
        attempts: step.attempts ?? null,
        branchResult: step.branchResult ?? null,
        error: step.error ?? null,
        errorConditions: step.failure && listErrorConditions(step.failure),
        compensation: step.compensation ?? null,
        finishedAt: step.finishedAt ?? null,
        usage: getStepUsage(step)[0]?.[1] ?? null,
        costUsd: computeCost(step),
      }
    }),
  )
