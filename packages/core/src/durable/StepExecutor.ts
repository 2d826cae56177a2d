import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { Exit } from "effect/Exit"
import type { Fiber } from "effect/Fiber"
import {
  AbandonedError,
  amendError,
  type RunError,
  StepTimeoutError,
  storeError,
  ToolDeniedError,
  ToolError,
  toRunError,
} from "../values/errors.ts"
import { getPendingHostCall } from "../values/host-call.ts"
import { newId } from "../values/ids.ts"
import { isJsonEqual, toStored } from "../values/json.ts"
import * as StepPath from "../values/StepPath.ts"
import type { Timer, TimerQueue } from "./TimerQueue.ts"
import { ApprovalNeeded, type Attempt, type StepBody } from "./Durable.ts"
import { onFiberExit } from "./fibers.ts"
import type {
  ApprovalRequest,
  Corrections,
  Decision,
  Entry,
  Journal,
  CallIntent,
  Reconciliation,
  Wait,
} from "./Journal.ts"
import type { SlotRequest } from "./ItemSlots.ts"
import { getRetryDelay, isOutage, type StepPolicy } from "./policy.ts"
import type { WaitResult, Waits } from "./Waits.ts"

export interface StepHost {
  readonly journal: Journal
  readonly waits: Waits
  /** On the monotonic clock. */
  readonly attemptTimers: TimerQueue
  /** The execution has ended, and stores nothing more. */
  readonly isClosed: boolean
  readonly skipsDelays: boolean
  /** Whether new attempts may start. Once it is false, it stays so. */
  readonly acceptsAttempts: boolean
  readonly cancellation: RunError | undefined
  time(): number
  beginPendingWork(): () => void
  fork<A, E>(effect: Effect.Effect<A, E>): Fiber<A, E>
  store(entry: Entry): void
  getCorrections(key: string): Corrections | undefined
  /** Calls `request` once the items that `key` lies in have their slots, or once `key` is abandoned while it waits. */
  acquireSlot(key: string, request: SlotRequest): void
  /** Calls `start` once every outcome that the driver has seen is durable. */
  afterOutcomes(start: () => void): void
}

export const createAbandonedError = () =>
  new AbandonedError({ message: "The wait was cancelled: the run has failed, or a race has completed." })

/** Takes a step that has no outcome yet to its outcome, through attempts, pauses, approval and reconciliation. */
export class StepExecutor implements Attempt, SlotRequest, Timer {
  number = 0
  approved: ApprovalRequest | undefined
  corrections: Corrections | undefined
  /** When the attempt in flight times out. */
  at = 0
  heapIndex: number | undefined
  sequence = 0
  readonly key: string
  readonly #host: StepHost
  readonly #policy: StepPolicy
  readonly #body: StepBody<unknown>
  #fiber: Fiber<unknown, unknown> | undefined
  #controller: AbortController | undefined
  /** That of a repeatable call is kept between attempts, for as long as one of them may have taken effect. */
  #intent: Wait | undefined
  /** Why an earlier attempt at a repeatable call may have taken effect: its worker stopped, or it got no response. */
  #uncertainty: "interrupted" | "unanswered" | undefined
  /** The approval stays unread until the step ends, so that an execution after a crash finds it again. */
  #approval: WaitResult | undefined
  #timedOut = false
  /** The sum of the delays that were meant to outlast an outage. */
  #waitedMs = 0
  /** The host function that the attempt was waiting for when it timed out. */
  #pendingHostCall: string | undefined

  constructor(host: StepHost, key: string, policy: StepPolicy, body: StepBody<unknown>) {
    this.#host = host
    this.key = key
    this.#policy = policy
    this.#body = body
  }

  /** Resumes from the wait that an earlier execution left for this step, if any. */
  start(): void {
    const { waits } = this.#host
    if (this.#policy.undoIntent) waits.exemptKeys.add(this.key)
    const approval = waits.inherit(this.key, "approval")
    if (approval)
      return waits.resume(approval, (result) => this.#onDecision(approval.request as ApprovalRequest, result))
    const intent = waits.inherit(this.key, "reconciliation")
    if (intent && !(intent.held && this.#policy.isRepeatable)) return this.#awaitReconciliation(intent)
    this.#intent ??= intent
    if (intent) this.#uncertainty = "interrupted"
    const retryTimer = waits.inherit(this.key, "timer")
    if (retryTimer?.request.kind !== "timer") return this.#scheduleAttempt()
    this.#uncertainty &&= "unanswered"
    this.number = retryTimer.request.attempts ?? 0
    this.#waitedMs = retryTimer.request.waitedMs ?? 0
    waits.resume(retryTimer, (result) => this.#onRetryDelayEnd(result))
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal
  }

  recordCallIntent(request: CallIntent): Effect.Effect<void> {
    return Effect.callback((resume) => {
      this.#intent = { id: this.#intent?.id ?? newId(), key: this.key, request, held: true }
      // The call has not started, so a storage outage must not time it out and leave its outcome unknown.
      const remainingMs = this.at - this.#host.attemptTimers.now()
      const { number } = this
      this.#setTimeout(Infinity)
      this.#host.journal.writeCallIntent(this.#intent, () => {
        if (this.heapIndex !== undefined && this.number === number) this.#setTimeout(remainingMs)
        resume(Effect.void)
      })
    })
  }

  confirmLease(): Effect.Effect<void> {
    const { journal } = this.#host
    if (!journal.confirmLease) return Effect.void
    return Effect.callback((resume) => journal.confirmLease!(() => resume(Effect.void)))
  }

  /** Times the attempt out. */
  onTimeout(): void {
    this.#timedOut = true
    this.#pendingHostCall = this.#fiber && getPendingHostCall(this.#fiber)
    this.interrupt()
  }

  /** Returns the attempt's fiber if its finalizers are still running. */
  interrupt() {
    const controller = this.#controller
    this.#fiber?.interruptUnsafe()
    controller?.abort()
    return this.#fiber
  }

  /** Aborts the attempt in flight, unless the cancelled run needs its outcome. */
  cancel(): void {
    if (!this.#policy.isCompensated && !this.#policy.undoIntent) this.onTimeout()
  }

  /** A repeatable call that may have taken effect is made again, since only its outcome says what to undo. */
  onAbandoned(): void {
    if (this.#intent) this.onSlotAcquired()
    else this.#storeOutcome(undefined, createAbandonedError())
  }

  #setTimeout(timeoutMs: number): void {
    this.at = this.#host.attemptTimers.now() + timeoutMs
    this.#host.attemptTimers.set(this)
  }

  #scheduleAttempt(): void {
    if (this.#host.cancellation && !this.#policy.undoIntent) this.onAbandoned()
    else this.#host.acquireSlot(this.key, this)
  }

  onSlotAcquired(): void {
    // A call intent is committed before its call, and all earlier outcomes with it.
    if (this.#policy.recordsCallIntent) this.#startAttempt()
    else this.#host.afterOutcomes(() => this.#startAttempt())
  }

  #startAttempt(): void {
    const host = this.#host
    if (!host.acceptsAttempts) return
    const finished = host.beginPendingWork()
    host.journal.runAttempt(this.key, this.#policy, (done) => {
      const finishAttempt = () => {
        done()
        finished()
      }
      if (!host.acceptsAttempts) return finishAttempt()
      this.number++
      this.#timedOut = false
      this.#controller = undefined
      this.#setTimeout(this.#policy.timeoutMs)
      this.#fiber = host.fork(Effect.suspend(() => this.#body(this)))
      onFiberExit(this.#fiber, (exit) => {
        host.attemptTimers.clear(this)
        this.#fiber = undefined
        if (host.isClosed) return done()
        this.#onAttemptExit(exit)
        host.journal.commit(finishAttempt)
      })
    })
  }

  #onAttemptExit(exit: Exit<unknown, unknown>): void {
    const { waits } = this.#host
    const intent = this.#intent
    this.#intent = undefined
    if (exit._tag === "Success") return this.#storeSuccess(exit.value, intent)

    const thrown = this.#timedOut ? this.#createTimeoutError() : Cause.squash(exit.cause)
    if (thrown instanceof ApprovalNeeded) {
      this.#intent = intent
      this.number--
      // An earlier approval was for other arguments.
      this.#approval?.close()
      return waits.open(this.key, thrown.request, thrown.timeoutMs, (result) =>
        this.#onDecision(thrown.request, result),
      )
    }
    const error = toRunError(thrown)
    const isUnknown = intent !== undefined && this.#updateUncertainty(error)
    if (intent && !isUnknown) this.#host.journal.closeWait(intent, "answered", [])
    // A request that the provider rejected has executed none of its tools.
    const canRepeat = !intent || this.#policy.isRepeatable || (error._tag === "ModelError" && !isUnknown)
    const delayMs = canRepeat ? getRetryDelay(this.#policy, this.number, this.#waitedMs, error) : undefined
    if (delayMs === undefined) return this.#fail(error, intent, isUnknown)
    if (isUnknown) this.#intent = intent
    this.#scheduleRetry(delayMs, error)
  }

  /** Returns whether this attempt, or an earlier one, may have taken effect in spite of `error`. */
  #updateUncertainty(error: RunError): boolean {
    const hasReturned = error._tag === "ToolSchemaError" && error.side === "output"
    const mayHaveRun = (error._tag === "ModelError" || error._tag === "ToolError") && error.mayHaveRun === true
    if (this.#timedOut || hasReturned || mayHaveRun) this.#uncertainty = "unanswered"
    // Under the same idempotency key, a tool that had made the write would have returned its result.
    else if (error._tag === "ToolError" && (error.retryable === false || this.#uncertainty === "interrupted"))
      this.#uncertainty = undefined
    return this.#uncertainty !== undefined
  }

  /**
   * A call that timed out or lost its connection may have taken effect, and one with an invalid result has. Without
   * an outcome that a repair could use, its call intent becomes an open reconciliation.
   */
  #fail(error: RunError, intent: Wait | undefined, isUnknown: boolean): void {
    const { journal, waits } = this.#host
    const { undoIntent, awaitsReconciliation } = this.#policy
    if (undoIntent) {
      if (intent && isUnknown) journal.closeWait(intent, "answered", [])
      const request = { ...((intent?.request as CallIntent) ?? undoIntent), compensationError: error.message }
      return this.#awaitReconciliation({ id: newId(), key: this.key, request, held: true })
    }
    if (!intent || !isUnknown) return this.#storeOutcome(undefined, error)
    if (awaitsReconciliation?.()) return this.#awaitReconciliation(intent)
    const reconciliation = { ...intent, held: false }
    journal.openWait(reconciliation)
    waits.leaveOpen(reconciliation)
    this.#storeOutcome(undefined, amendError(error, { mayHaveRun: true }))
  }

  #scheduleRetry(delayMs: number, error: RunError): void {
    const { waits, skipsDelays } = this.#host
    const waitedMs = isOutage(this.#policy, error) ? (this.#waitedMs += delayMs) : undefined
    this.#policy.onRetry?.(this.number, delayMs, error)
    if (delayMs === 0 || skipsDelays) return this.#scheduleAttempt()
    waits.open(this.key, { kind: "timer", attempts: this.number, waitedMs }, delayMs, (result) =>
      this.#onRetryDelayEnd(result),
    )
  }

  #createTimeoutError() {
    const cause = this.#pendingHostCall ? ` ${this.#pendingHostCall} had not settled.` : ""
    return new StepTimeoutError({
      message: `Step "${this.key}" timed out on attempt ${this.number}: timeoutMs is ${this.#policy.timeoutMs}.${cause}`,
    })
  }

  #onRetryDelayEnd(result: WaitResult): void {
    result.close()
    if (result.ending === "cancelled") this.onAbandoned()
    else this.#scheduleAttempt()
  }

  #onDecision(request: ApprovalRequest, result: WaitResult): void {
    this.#approval = result
    if (result.ending === "cancelled") return this.#storeOutcome(undefined, createAbandonedError())
    const decision = result.messages[0]?.payload as Decision | undefined
    this.approved = decision?.approved === true ? request : undefined
    if (this.approved) {
      this.#setCorrections(decision!.corrections)
      return this.start()
    }
    const reason = !decision ? ": its approval expired." : decision.note ? `: ${decision.note}` : "."
    this.#storeOutcome(undefined, new ToolDeniedError({ message: `The call was denied${reason}` }))
  }

  /** The decision is discarded with the step's outcome, so a replay reads the corrections from an entry of their own. */
  #setCorrections(corrections: Corrections | undefined): void {
    const host = this.#host
    if (corrections ?? this.corrections) this.#policy.onCorrected?.(corrections ?? {})
    this.corrections = corrections
    if (isJsonEqual(corrections, host.getCorrections(this.key))) return
    host.store({ key: StepPath.getCorrectionsKey(this.key), at: host.time(), attempts: 1, value: corrections })
  }

  #awaitReconciliation(wait: Wait): void {
    const { waits } = this.#host
    // If the wait were abandoned, a loop or an error route could go on to repeat the call.
    if (this.#policy.awaitsReconciliation?.()) waits.exemptKeys.add(this.key)
    waits.resume(wait, (result) => this.#onReconciliation(wait, result))
  }

  #onReconciliation(wait: Wait, result: WaitResult): void {
    const { waits } = this.#host
    const { toolId, compensationError } = wait.request as CallIntent
    // The run has failed elsewhere. Whether the call happened still matters, so the reconciliation stays open.
    if (result.ending === "cancelled") {
      waits.leaveOpen({ ...wait, held: false })
      return this.#storeOutcome(undefined, createAbandonedError())
    }
    result.close()
    this.#uncertainty = undefined
    const wasExempt = !this.#policy.undoIntent && waits.exemptKeys.delete(this.key)
    const answer = result.messages[0]!.payload as Reconciliation
    if (answer.outcome === "retry")
      return wasExempt && waits.isAbandoned(this.key) ? this.onAbandoned() : this.#scheduleAttempt()
    if (answer.outcome === "succeeded")
      return this.#storeSuccess(this.#policy.reconciled?.(answer.output, toolId) ?? answer.output)
    const message =
      answer.error ?? compensationError ?? `The call of "${toolId}" was reconciled with the outcome "failed".`
    this.#storeOutcome(undefined, new ToolError({ toolId, message, reason: { _tag: "Reconciled", message } }))
  }

  #storeSuccess(value: unknown, intent?: Wait): void {
    let stored: unknown
    try {
      stored = toStored(value, "output")
    } catch (thrown) {
      return this.#fail(toRunError(thrown), intent, true)
    }
    if (intent) this.#host.journal.closeWait(intent, "answered", [])
    this.#storeOutcome(stored)
  }

  #storeOutcome(value: unknown, error?: RunError): void {
    // A second approval was refused, and an earlier attempt may have taken effect.
    const intent = this.#intent
    this.#intent = undefined
    if (intent) return this.#fail(error!, intent, true)
    this.#approval?.close()
    const { amendCorrected } = this.#policy
    if (this.approved && this.corrections && amendCorrected)
      ({ value, error } = amendCorrected({ value, error }, this.corrections))
    const subject = this.#policy.agentStep
    const at = this.#host.time()
    this.#host.store({ key: this.key, at, attempts: this.number, value, error: error && storeError(error), subject })
  }
}
