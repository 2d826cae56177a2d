import type { RunError } from "../values/errors.ts"
import type { AgentStepInfo, CallIntent, Corrections } from "./Journal.ts"

/** How often a failed step is tried again, and after what pauses. */
export interface Retries {
  /** Attempts after the first. */
  readonly limit: number
  readonly delayMs: number
  readonly backoff: "constant" | "linear" | "exponential"
}

/** What a node or a run may set instead of a policy's defaults. */
export interface PolicySettings {
  readonly timeoutMs?: number | undefined
  readonly retries?: { readonly [Name in keyof Retries]?: Retries[Name] | undefined } | undefined
}

/** How one step is timed, retried and guarded. */
export interface StepPolicy {
  /** The limit for one attempt. */
  readonly timeoutMs: number
  readonly retries: Retries
  /** Whether running out of time ends the step, whatever retries are left. */
  readonly timeoutIsFinal?: boolean
  /** Whether a provider's outage is retried for about five minutes. Any explicit `retries` turn that off. */
  readonly outlastsOutages?: boolean
  /** Whether the body has no effect until it has claimed a call intent. */
  readonly recordsCallIntent?: boolean
  /** Whether the call may be repeated in spite of its intent, which then only shows that it may have started. */
  readonly isRepeatable?: boolean
  /** Whether the step is a write with a compensation. A cancelled run must learn whether it took effect. */
  readonly isCompensated?: boolean | undefined
  /** Set if the step is a compensation. An operator is asked about its failure, with this if it recorded no intent. */
  readonly undoIntent?: CallIntent | undefined
  /** Whether a call with an unknown outcome waits for its reconciliation, instead of failing. */
  readonly awaitsReconciliation?: (() => boolean) | undefined
  /** The tool or model that the step calls, for a backend that caps concurrent calls. */
  readonly resource?: { readonly kind: "tools" | "models"; readonly id: string }
  /** Stored beside the outcome, so that the trace can describe it. */
  readonly agentStep?: AgentStepInfo
  /** Called when an approver has corrected the step's arguments, in each execution until it has an outcome. */
  readonly onCorrected?: ((corrections: Corrections) => void) | undefined
  /** Changes the outcome of a step whose arguments were corrected, before it is stored. */
  readonly amendCorrected?: ((outcome: StepOutcome, corrections: Corrections) => StepOutcome) | undefined
  /** Turns the output that an operator reconciled into what the body would have returned. */
  readonly reconciled?: (output: unknown, toolId: string) => unknown
  /** Called when attempt number `attempt` has failed, and the next is due after `delayMs`. */
  readonly onRetry?: (attempt: number, delayMs: number, error: RunError) => void
}

const MINUTE = 60_000

/** The timeout and retries of a model turn whose node sets none. */
export const MODEL_TURN: StepPolicy = {
  timeoutMs: 8 * MINUTE,
  timeoutIsFinal: true,
  outlastsOutages: true,
  retries: { limit: 3, delayMs: 2000, backoff: "exponential" },
}
export const REPEATABLE_CALL: StepPolicy = {
  timeoutMs: 2 * MINUTE,
  retries: { limit: 2, delayMs: 1000, backoff: "exponential" },
}
export const SINGLE_CALL: StepPolicy = { ...REPEATABLE_CALL, retries: { ...REPEATABLE_CALL.retries, limit: 0 } }

/** A node's own settings over the defaults, then the run's override where it is stricter. */
export function resolvePolicy(defaults: StepPolicy, own?: PolicySettings, override?: PolicySettings): StepPolicy {
  if (!own && !override) return defaults
  const { limit, delayMs, backoff } = defaults.retries
  return {
    ...defaults,
    outlastsOutages: defaults.outlastsOutages && !own?.retries && !override?.retries,
    timeoutMs: Math.min(own?.timeoutMs ?? defaults.timeoutMs, override?.timeoutMs ?? Infinity),
    retries: {
      limit: Math.min(own?.retries?.limit ?? limit, override?.retries?.limit ?? Infinity),
      delayMs: Math.min(own?.retries?.delayMs ?? delayMs, override?.retries?.delayMs ?? Infinity),
      backoff: own?.retries?.backoff ?? backoff,
    },
  }
}

/** During an outage the delays double up to `maxDelayMs`, until they add up to `totalDelayMs`. */
const OUTAGE = { maxDelayMs: 30_000, totalDelayMs: 5 * MINUTE, jitter: 0.25 }

/** Whether `error` is retried for as long as an outage may last, instead of `policy.retries.limit` times. */
export const isOutage = (policy: StepPolicy, error: RunError) =>
  policy.outlastsOutages === true && error._tag === "ModelError" && error.isOutage === true

/**
 * The delay before the next attempt, or `undefined` if the failure is final. `waitedMs` is the sum of the earlier
 * delays. A provider's `Retry-After` can only lengthen a delay, whereas the delay of a tool's error replaces it.
 */
export function getRetryDelay(policy: StepPolicy, attempts: number, waitedMs: number, error: RunError) {
  if (!isTransient(error, policy)) return undefined
  const { limit, delayMs, backoff } = policy.retries
  const backoffMs = delayMs * (backoff === "constant" ? 1 : backoff === "linear" ? attempts : 2 ** (attempts - 1))
  if (error._tag === "ToolError" || error._tag === "HostError")
    return attempts > limit ? undefined : (error.retryAfterMs ?? backoffMs)
  const retryAfterMs = (error._tag === "ModelError" && error.retryAfterMs) || 0
  if (!isOutage(policy, error)) return attempts > limit ? undefined : Math.max(backoffMs, retryAfterMs)
  if (waitedMs >= OUTAGE.totalDelayMs) return undefined
  const baseMs = Math.max(Math.min(backoffMs, OUTAGE.maxDelayMs), retryAfterMs)
  return addJitter(baseMs)
}

/** Lengthens a delay at random, so that the runs that failed together do not retry together. */
export const addJitter = (delayMs: number) =>
  Math.round(delayMs + Math.min(delayMs, OUTAGE.maxDelayMs) * OUTAGE.jitter * Math.random())

function isTransient(error: RunError, policy: StepPolicy): boolean {
  if (error._tag === "StepTimeoutError") return !policy.timeoutIsFinal
  if (error._tag === "ToolError" || error._tag === "HostError") return error.retryable !== false
  return error._tag === "ModelError" && error.retryable
}

export interface StepOutcome {
  readonly value?: unknown
  readonly error?: RunError | undefined
}
