import * as Effect from "effect/Effect"
import { withBudget } from "../../agent/budget.ts"
import type { ActiveContext } from "../../agent/context/active-context.ts"
import { describeContext } from "../../agent/context/describe-context.ts"
import type { TurnPlan } from "../../agent/loop.ts"
import type { TurnInput, TurnModel } from "../../agent/ManagedTurn.ts"
import { askModel } from "../../agent/model/ask.ts"
import { describeModel } from "../../agent/model-listing.ts"
import { ModelCallTracer } from "../../agent/model-spans.ts"
import { computeCost, getModelPrice } from "../../agent/pricing.ts"
import { createReconciledTurn } from "../../agent/reconciled.ts"
import { takeTurn } from "../../agent/take-turn.ts"
import { listCallParts, type Turn } from "../../agent/transcript.ts"
import type { TurnRequest } from "../../agent/turn-request.ts"
import type { Attempt, StepBody } from "../../durable/Durable.ts"
import type { AgentStepInfo } from "../../durable/Journal.ts"
import { MODEL_TURN, resolvePolicy, type StepPolicy } from "../../durable/policy.ts"
import type { AgentSpec } from "../../graph/agent-config.ts"
import type { ModelSettings } from "../../graph/kinds/model-settings.ts"
import type { ModelOption } from "../../services/config.ts"
import { BudgetExceededError, ModelError, type RunError, storeError } from "../../values/errors.ts"
import type { NodeTask } from "../driver/NodeRunners.ts"

/** What all the turns of an agent have in common. */
export interface PreparedTurn extends Pick<TurnRequest, "instructions" | "tools" | "schema"> {
  /** The conversation before this agent started. It must be the same in every execution of the run. */
  readonly context?: ActiveContext | undefined
  /** The agent's initial messages, which follow `context`. The `data` of a file part may be a blob ref. */
  readonly messages: TurnRequest["messages"]
  /** The ids of the provider-executed tools in `tools` whose calls may start only once. */
  readonly singleCallToolIds?: readonly string[]
}

interface TurnStep {
  readonly plan: TurnPlan
  readonly settings: ModelSettings & TurnInput["settings"] & Pick<AgentSpec, "modelId" | "contextLength">
  /** Whether its text is the run's answer. */
  readonly answer: boolean
  readonly streams: boolean
  /** Runs inside the step, so it may fetch tools and blobs. */
  readonly request: Effect.Effect<PreparedTurn, RunError>
  /** Sees the turn before it is stored. */
  readonly finish?: (turn: Turn) => Turn
}

/** One model turn of a node as a durable step: metered, streamed and retried. */
export function runTurnStep(task: NodeTask, options: TurnStep): Effect.Effect<Turn, RunError> {
  const { run, node, planned, executor, step } = task
  const { plan, settings, answer } = options
  const { key, number: turn } = plan
  const { modelId, fallbackModelIds = [] } = settings
  const modelIds = [...new Set([modelId, ...fallbackModelIds])]
  const { path } = step
  const agentStep = { type: "turn", path, turn, modelId, answer } as const
  const basePolicy = resolvePolicy(MODEL_TURN, node.execution, run.context.executionOverride)
  const emitRetry = (modelId: string, attempt: number, delayMs: number, error: RunError) =>
    run.recorder.emit({ type: "retry", path, modelId, attempt, delayMs, error: storeError(error) })
  const policy: StepPolicy = {
    ...basePolicy,
    // Each model has the whole timeout, so that one that never responds is an outage like any other.
    timeoutMs: basePolicy.timeoutMs * modelIds.length,
    resource: { kind: "models", id: modelId },
    agentStep,
    reconciled: (output, toolId) => createReconciledTurn(toolId, output),
    onRetry: (attempt, delayMs, error) => emitRetry(modelId, attempt, delayMs, error),
  }
  const sharedCallIds = planned.isAnswer && !executor.item ? run.answerCallIds : undefined
  const timeoutMs = basePolicy.timeoutMs
  const body: StepBody<Turn> = (attempt) =>
    attemptTurn({ run, options, agentStep, modelIds, timeoutMs, sharedCallIds, emitRetry }, attempt)

  return Effect.flatMap(run.durable.step(key, policy, body), (result) => {
    // On replay, only this callback sees the ids.
    if (sharedCallIds) for (const { toolCallId } of listCallParts(result)) sharedCallIds.add(toolCallId)
    if (!result.budgetFailure) return Effect.succeed(result)
    const error = new BudgetExceededError(result.budgetFailure)
    if (error.isOverrun) run.budgetOverrun ??= error
    return Effect.fail(error)
  })
}

/** What all the attempts at a turn have in common. */
interface TurnScope {
  readonly run: NodeTask["run"]
  readonly options: TurnStep
  readonly agentStep: AgentStepInfo & { readonly type: "turn" }
  readonly modelIds: readonly string[]
  /** The timeout of one model. */
  readonly timeoutMs: number
  readonly sharedCallIds: TurnInput["sharedCallIds"]
  emitRetry(modelId: string, attempt: number, delayMs: number, error: RunError): void
}

const attemptTurn = Effect.fnUntraced(function* (scope: TurnScope, attempt: Attempt) {
  const { run, options, agentStep, modelIds, sharedCallIds } = scope
  const { plan, settings, answer, streams, finish } = options
  const { path, turn } = agentStep
  const { budgetLedger } = run.spec
  const { instructions, context, messages, tools, schema, singleCallToolIds: toolIds = [] } = yield* options.request
  const traceCall = yield* ModelCallTracer
  let hasCallIntent = false

  /** The provider may write during this turn, so the turn is guarded as the call itself would be. */
  function beginReply(modelId: string): Effect.Effect<void> {
    if (streams) run.recorder.emit({ type: "turn-start", path, turn, answer })
    if (toolIds.length === 0 || hasCallIntent) return attempt.confirmLease()
    hasCallIntent = true
    const summary = { modelId, providerExecutedTools: toolIds }
    return Effect.flatMap(run.getIdempotencyKey(plan.key), (idempotencyKey) =>
      attempt.recordCallIntent({
        kind: "reconciliation",
        toolId: toolIds[0]!,
        summary,
        idempotencyKey,
        turn: agentStep,
      }),
    )
  }
  function describeTurnModel(modelId: string, model: TurnModel["model"], listed: ModelOption | undefined) {
    const price = getModelPrice(listed, model)
    const send = (request: TurnRequest) =>
      modelIds.length > 1 ? withModelTimeout(askModel(request), modelId, scope.timeoutMs) : askModel(request)
    const call: TurnModel["call"] = (request, purpose) =>
      withBudget(run, budgetLedger, modelId, request, (request) => {
        const begin = Effect.suspend(() => (purpose === "reply" ? beginReply(modelId) : attempt.confirmLease()))
        const result = Effect.flatMap(begin, () => traceCall({ modelId, purpose, request, send }))
        return price ? Effect.map(result, (turn) => ({ ...turn, costUsd: computeCost(price, turn.usage) })) : result
      })
    const contextLength = listed?.contextLength ?? (modelId === settings.modelId ? settings.contextLength : undefined)
    return { model, capabilities: listed?.capabilities, contextLength, call }
  }

  const onDelta: TurnRequest["onDelta"] = streams
    ? (type, delta) => run.recorder.emit({ type, path, turn, delta, answer })
    : undefined
  const resolveFile: TurnInput["resolveFile"] = (ref) =>
    Effect.flatMap(run.getSession(), (session) => run.blobs.resolveImage(ref.key, ref, session))
  // A run in flight keeps its own model, but starts to use no fallback that has been disabled.
  const overrides = modelIds.length > 1 && budgetLedger && (yield* budgetLedger.readModelOverrides())
  const result = yield* takeTurn(
    { instructions, context, messages, tools, schema, plan, settings, sharedCallIds, resolveFile, onDelta },
    {
      modelIds: overrides ? modelIds.filter((id, index) => index === 0 || !overrides.disabledIds.has(id)) : modelIds,
      getModel: (modelId) =>
        Effect.flatMap(run.models.get(modelId, run.context), (model) =>
          Effect.map(describeModel(run, modelId, budgetLedger), (listed) => describeTurnModel(modelId, model, listed)),
        ),
      hasUnknownOutcome: (error) => hasCallIntent && error._tag === "ModelError" && error.mayHaveRun === true,
      onFallback: (modelId, error) => scope.emitRetry(modelId, attempt.number, 0, error),
    },
  )
  const description = turn === 0 && context && describeContext(context)
  const described = description ? { ...result, context: description } : result
  return finish ? finish(described) : described
})

const withModelTimeout = (call: Effect.Effect<Turn, RunError>, modelId: string, timeoutMs: number) =>
  Effect.timeoutOrElse(call, {
    duration: timeoutMs,
    orElse() {
      const message = `The model "${modelId}" timed out: timeoutMs is ${timeoutMs}.`
      return Effect.fail(new ModelError({ message, retryable: true, isOutage: true, mayHaveRun: true }))
    },
  })
