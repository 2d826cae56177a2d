import * as Effect from "effect/Effect"
import type { StepBody } from "../durable/Durable.ts"
import type { AgentStepInfo, CallIntent, Corrections } from "../durable/Journal.ts"
import { resolvePolicy, REPEATABLE_CALL, SINGLE_CALL } from "../durable/policy.ts"
import { type RunError, storeError } from "../values/errors.ts"
import type { ExecutionPolicy } from "../graph/schema.ts"
import { CallAttempt } from "./attempt.ts"
import type { ModelOutput, CallContext } from "./build.ts"
import { addCorrectionNote, applyCorrections, type CorrectionRule } from "./corrections.ts"
import { getRecovery, type ToolRegistryEntry } from "../services/tool-entry.ts"
import type { ToolCaller } from "./ToolCaller.ts"

const { flatMapEager: then } = Effect

export interface CallRequest {
  readonly key: string
  /** What its idempotency key is made from, if not `key`: all the rounds of a step share one. */
  readonly keyedAs?: string
  readonly toolId: string
  readonly args: unknown
  /** A tool node's own policy. An agent's calls have none. */
  readonly execution?: ExecutionPolicy | undefined
  /** The tool, if it is not the registry's: a machine defines its own. */
  readonly entry?: ToolRegistryEntry
  /** Set if `entry` has no effect outside the run, and so runs under `simulate` too. */
  readonly simulatesItself?: boolean
  /** Gives the stand-in result of a simulated call the shape of a real one. */
  readonly simulate?: (standIn: unknown) => unknown
  /** Whether what `entry` threw leaves it unknown if the call took effect. */
  readonly isLostResponse?: (thrown: unknown) => boolean
  /** Wraps each attempt, to provide it with services or to store more than its output. */
  readonly around?: (attempt: ReturnType<StepBody<unknown>>) => ReturnType<StepBody<unknown>>
  /** Turns a reconciled output into what `around` would have stored. */
  readonly reconciled?: (output: unknown) => CallOutput
  /** Receives the call intent of an `unknown-outcome` call, just before it is recorded. */
  readonly onCallIntent?: (intent: CallIntent) => void
  /** Set if an approver may correct the arguments. */
  readonly correctionRule?: CorrectionRule
  /** Receives the corrected arguments. */
  readonly onCorrected?: (args: unknown) => void
  /** Set if the call is a write that has a compensation. */
  readonly isCompensated?: boolean
  /** Set if the call is a compensation. */
  readonly undoIntent?: CallIntent
  /** Set when a model made the call. */
  readonly byModel?: {
    readonly agentStep: AgentStepInfo & { readonly type: "call" }
    readonly messages: CallContext["messages"]
  }
}

/** What is stored of a model's call: the full output, and the compact one if the tool makes one. */
export interface CallOutput {
  readonly output?: unknown
  readonly modelOutput?: ModelOutput | undefined
  /** What an approver changed in the model's arguments. */
  readonly corrections?: Readonly<Record<string, unknown>> | undefined
}

/** Calls a tool as one durable step. It returns the tool's output, or a `CallOutput` when a model made the call. */
export function callTool(run: ToolCaller, request: CallRequest): Effect.Effect<unknown, RunError> {
  const { key, toolId, args, execution, byModel, entry = run.getToolEntry(toolId), around } = request
  const isRepeatable = getRecovery(entry) !== "unknown-outcome"
  const { timeoutMs, retries } = resolvePolicy(
    isRepeatable ? REPEATABLE_CALL : SINGLE_CALL,
    execution,
    run.context.executionOverride,
  )
  const { isCompensated, undoIntent } = request
  const startsOnce = !isRepeatable && retries.limit === 0
  const recordsCallIntent = startsOnce || isCompensated === true || undoIntent !== undefined
  const mayNeedApproval = entry.needsApproval !== undefined || entry.kind === "ai-tool"
  const onCorrected =
    mayNeedApproval && request.onCorrected
      ? (corrections: Corrections | undefined) =>
          corrections && request.onCorrected!(applyCorrections(args, corrections, request.correctionRule?.within))
      : undefined
  const policy = {
    timeoutMs,
    retries,
    recordsCallIntent,
    isRepeatable: !startsOnce,
    isCompensated,
    undoIntent,
    awaitsReconciliation: recordsCallIntent ? () => run.mayRepeatCall(key, toolId) : undefined,
    resource: { kind: "tools", id: toolId } as const,
    onCorrected,
    amendCorrected: byModel && addCorrectionNote,
    agentStep: byModel?.agentStep,
    reconciled: byModel ? toCallOutput : request.reconciled,
    onRetry: (attempt: number, delayMs: number, error: RunError) =>
      run.recorder?.emit({ type: "tool-retry", path: key, toolId, attempt, delayMs, error: storeError(error) }),
  }
  const body: StepBody<unknown> = (attempt) =>
    then(run.getSession(), (session) =>
      then(session.tool(entry), (tool) =>
        then(run.getIdempotencyKey(request.keyedAs ?? key), (idempotencyKey) =>
          new CallAttempt(run, entry, tool, request, attempt, idempotencyKey).start(recordsCallIntent, session),
        ),
      ),
    )
  let step = run.durable.step(key, policy, around ? (attempt) => around(Effect.suspend(() => body(attempt))) : body)
  // A resumed run inherits the outcome, and with it the corrections.
  if (onCorrected) step = Effect.tap(step, () => Effect.sync(() => onCorrected(run.durable.getCorrections?.(key))))
  if (recordsCallIntent) step = Effect.tapError(step, () => Effect.sync(() => (run.mayHaveUnknownCalls = true)))
  if (entry.hasUntrustedOutput)
    return Effect.tap(step, (result) =>
      Effect.sync(() => run.blobs.authorizeResponseFile(byModel ? (result as CallOutput).output : result)),
    )
  return run.blobs.isActive
    ? Effect.tap(step, (output) => Effect.sync(() => run.blobs.authorizeResultRefs(output, args)))
    : step
}

export const toCallOutput = (output: unknown): CallOutput => ({ output })
