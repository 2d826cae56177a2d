import type { ModelMessage } from "ai"
import * as Effect from "effect/Effect"
import {
  type Attempt,
  type BuiltTool,
  CallAttempt,
  type CallPlan,
  type CallResult,
  createRejection,
  describeArguments,
  FailedCalls,
  NON_REPEATABLE_CALL,
  parseWith,
  restoreArguments,
  runHostCode,
  storeError,
} from "#internal/core"
import { HostError, type ToolError } from "weft-sdk/engine"
import { isEngineAbort, type StepConfig } from "../steps/platform.ts"
import type { WorkflowSteps } from "../steps/WorkflowSteps.ts"
import type { ChunkWriter } from "./ChunkWriter.ts"
import { getDeclaredRecovery, type Intent, recordIntent, resolveStepConfig } from "./recovery.ts"
import { type AgentOptions, TOOL_CALL } from "./settings.ts"

const isZodError = (error: unknown) => error instanceof Error && /^\$?ZodError$/.test(error.name)

/** Ends a step whose error gave its own retry delay, because the platform's delays are fixed when a step starts. */
interface DelayedRetry {
  readonly retryAfterMs: number
  /** The attempts that this step has made. */
  readonly attemptCount: number
}

const createDenial = (reason: string | undefined): CallResult => ({
  error: { _tag: "ToolDeniedError", message: `The call was denied${reason ? `: ${reason}` : "."}` },
})

const NO_APPROVER = createDenial("the tool needs approval, and the agent has no approve function.")
const CHANGED_ARGUMENTS = createDenial("the tool's inputSchema no longer produces the arguments that were approved.")
const UNKNOWN_OUTCOME: CallResult = {
  error: {
    _tag: "ToolError",
    message: "The call was interrupted and may have taken effect, so it was not made again.",
  },
}

/** Makes an agent's calls. Each is a `CallAttempt` in a step of the host's Workflow, after the steps that guard it. */
export function createCallRunner(
  options: AgentOptions,
  steps: WorkflowSteps["Service"],
  chunks: ChunkWriter | undefined,
  initialMessages: readonly ModelMessage[],
) {
  const { approve, isToolErrorRetryable } = options
  const isRetryable = (error: unknown) =>
    isToolErrorRetryable ? Boolean(isToolErrorRetryable(error)) : isZodError(error) ? false : undefined
  const failedCalls = new FailedCalls()

  /** Calls `approve` outside any step. It is called on each replay too, because it may take steps of its own. */
  const requestApproval = Effect.fnUntraced(function* ({ key, call }: CallPlan, args: unknown) {
    const { toolCallId, toolName } = call
    const described = yield* Effect.promise(() => describeArguments(args, call.input, true))
    // A replay would generate other defaults than those that the approver saw.
    const stored =
      described.values.length > 0 ? yield* steps.do(`${key}/arguments`, Effect.succeed(described)) : described
    const { restored: input } = yield* Effect.promise(() => restoreArguments(args, stored))
    const answer = yield* Effect.catch(
      runHostCode(() => approve!({ toolCallId, toolName, input })),
      (thrown) => (isEngineAbort(thrown) ? Effect.die(thrown) : HostError.from("approve", thrown)),
    )
    const { approved, reason } = typeof answer === "object" && answer ? answer : { approved: answer, reason: undefined }
    const denial = approved === true ? undefined : createDenial(reason)
    return { denial, approval: { kind: "approval", title: toolName, arguments: stored } as const }
  })

  /** `tool` is absent for a call that the provider makes, which only needs a decision. */
  return Effect.fnUntraced(function* (plan: CallPlan, tool: BuiltTool | undefined, idempotencyKey: string) {
    const { key, call, agentStep, history } = plan
    const { toolCallId, toolName, input } = call
    const name = `${key} ${toolName}`
    const config = resolveStepConfig(TOOL_CALL, options.toolPolicy)
    const writeResult = (result: CallResult | undefined) =>
      (result && chunks?.endCall(toolCallId, result)) ?? Effect.void
    const runStep = <A extends CallResult | undefined>(stepName: string, body: Effect.Effect<A>) =>
      steps.do(stepName, Effect.tap(body, writeResult), config)
    const rejectRepeat = Effect.succeed(createRejection(NON_REPEATABLE_CALL))
    if (failedCalls.has(toolName, input)) return yield* runStep(name, rejectRepeat)

    // Invalid arguments are reported by the attempt, so that the rejection is stored.
    const args = tool?.inputSchema
      ? yield* Effect.orElseSucceed(parseWith(tool.inputSchema, structuredClone(input)), () => input)
      : input
    const { denial, approval } = approve ? yield* requestApproval(plan, args) : {}
    const storedDenial = approve && (yield* runStep(`${key}/approval`, Effect.succeed(denial)))
    if (storedDenial) return storedDenial
    if (!tool) return approve ? {} : yield* runStep(name, Effect.succeed(NO_APPROVER))

    /** The attempt fails only to be retried. An error for the model is a result. */
    const attemptCall = Effect.fnUntraced(function* (intent: Intent | undefined) {
      if (intent?.mayHaveStarted) return UNKNOWN_OUTCOME
      if (failedCalls.has(toolName, args)) return yield* rejectRepeat
      const attempt: Attempt = {
        number: 1,
        approved: approval,
        signal: yield* Effect.abortSignal,
        recordCallIntent: () => Effect.sync(() => void (intent!.mayHaveStarted = true)),
        confirmLease: () => Effect.void,
      }
      const byModel = { agentStep, messages: () => [...initialMessages, ...history] }
      const request = { key, toolId: toolName, args: input, byModel }
      const entry = { id: toolName, description: "", isRetryable }
      const started = new CallAttempt(undefined, entry, tool, request, attempt, idempotencyKey)
      return yield* Effect.catch(started.start(intent !== undefined) as Effect.Effect<CallResult, Failure>, (error) => {
        if (error._tag === "ApprovalNeeded") return Effect.succeed(approve ? CHANGED_ARGUMENTS : NO_APPROVER)
        const isRetried = !intent && error._tag === "ToolError" && error.retryable !== false
        return isRetried ? Effect.fail(error) : Effect.succeed<CallResult>({ error: storeError(error) })
      })
    }, Effect.scoped)

    const isSingleCall = (getDeclaredRecovery(options, toolName) ?? "unknown-outcome") === "unknown-outcome"
    const intent = isSingleCall ? yield* recordIntent(steps, key) : undefined
    const result = yield* runAttempts(steps, name, config, Effect.tap(attemptCall(intent), writeResult))
    if (isSingleCall && result.error?._tag === "ToolError")
      for (const form of [input, args]) failedCalls.add(toolName, form)
    return result
  })
}

/** Runs `attempt` as the step `name`. After an error with its own delay, a further step has the remaining retries. */
const runAttempts = Effect.fnUntraced(function* (
  steps: WorkflowSteps["Service"],
  name: string,
  { retries = TOOL_CALL.retries, timeout }: StepConfig,
  attempt: Effect.Effect<CallResult, ToolError>,
) {
  for (let usedCount = 0; ;) {
    const stepName = usedCount === 0 ? name : `${name}/retry:${usedCount}`
    const limit = retries.limit - usedCount
    const runAttempt = (attemptCount: number): Effect.Effect<CallResult | DelayedRetry, ToolError> =>
      Effect.catch(attempt, (error) =>
        error.retryAfterMs === undefined || attemptCount > limit
          ? Effect.fail(error)
          : Effect.succeed({ retryAfterMs: error.retryAfterMs, attemptCount }),
      )
    const result = yield* steps.do(stepName, runAttempt, {
      retries: { ...retries, limit },
      timeout,
      retryIf: () => true,
    })
    if (!("retryAfterMs" in result)) return result
    yield* steps.sleep(`${stepName}/delay`, result.retryAfterMs)
    usedCount += result.attemptCount
  }
})

type Failure = Effect.Error<ReturnType<CallAttempt["start"]>>
