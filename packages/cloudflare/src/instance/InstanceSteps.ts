import type { Cause } from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import type { Journal } from "#internal/core"
import { toStepName } from "../steps/platform.ts"
import type { WorkflowStepError, WorkflowSteps } from "../steps/WorkflowSteps.ts"
import { WAKE_EVENT } from "./InstanceDispatcher.ts"

const DAY_MS = 86_400_000
const MAX_WAIT_MS = 365 * DAY_MS
/** An attempt enforces its own timeout, and must still commit afterwards. */
const COMMIT_MARGIN_MS = 60_000
/** The platform's limit for the timeout of one `step.do`. */
const MAX_STEP_TIMEOUT_MS = 30 * 60_000
const STEP_END_MARGIN_MS = 10_000
const NO_RETRIES = { limit: 0, delay: 0 }

export interface StepListeners {
  /** The run may have changed in D1. */
  onWake(): void
  /** The platform rejects this invocation's steps: it was paused, terminated or superseded. */
  onFailure(): void
}

/**
 * `WorkflowSteps` as one invocation of an instance uses them. They keep it alive, wake it and show its work, but store
 * no outcome: a replay reads D1. Names contain the run's epoch, so a cached step never replaces an attempt.
 */
export class InstanceSteps {
  epoch = 0
  /** The steps that count toward the platform's limit. */
  stepCount = 0
  /** Whether a wake event has arrived since this was last reset. */
  isWoken = false
  readonly #steps: WorkflowSteps["Service"]
  readonly #listeners: StepListeners
  readonly #attempts = new Set<() => void>()
  readonly #runningSteps = new Set<Fiber.Fiber<void>>()
  readonly #timers = new Map<number, Fiber.Fiber<void>>()
  readonly #wakeup = Latch.makeUnsafe()
  #receiver: Fiber.Fiber<void> | undefined
  #failure: Cause<WorkflowStepError> | undefined

  constructor(steps: WorkflowSteps["Service"], listeners: StepListeners) {
    this.#steps = steps
    this.#listeners = listeners
  }

  /** Makes an attempt and its commit one `step.do`. The journal retries attempts, so the platform does not. */
  readonly runAttempt: Journal["runAttempt"] = (key, { timeoutMs }, attempt) => {
    const committed = Latch.makeUnsafe()
    const done = () => {
      this.#attempts.delete(done)
      committed.openUnsafe()
    }
    this.#attempts.add(done)
    this.#track(
      Effect.gen({ self: this }, function* () {
        const timeout = Math.min(timeoutMs + COMMIT_MARGIN_MS, MAX_STEP_TIMEOUT_MS)
        const waitForCommit = Effect.asVoid(Effect.timeoutOption(committed.await, timeout - STEP_END_MARGIN_MS))
        const start = Effect.sync(() => attempt(done))
        yield* this.#runStep(`step:${key}`, timeout, Effect.andThen(start, waitForCommit))
        // The attempt is not part of the step's fiber, so further steps can keep the instance loaded until it ends.
        while (this.#attempts.has(done)) yield* this.#runStep(`continue:${key}`, timeout, waitForCommit)
      }),
    )
  }

  start(label: string, timeoutMs: number, work: Effect.Effect<void>): void {
    this.#track(this.#runStep(label, timeoutMs, work))
  }

  /** Ends the steps of a finished execution, waits for all others, and fails if the platform rejected any. */
  readonly awaitRunningSteps: Effect.Effect<void, WorkflowStepError> = Effect.gen({ self: this }, function* () {
    for (const done of this.#attempts) done()
    for (const fiber of this.#runningSteps) yield* Fiber.await(fiber)
    if (this.#failure) return yield* Effect.failCause(this.#failure)
  })

  /** Keeps one `waitForEvent` outstanding from now on. A second would take events from the first. */
  listen(): void {
    if (this.#receiver) return
    const receive = Effect.gen({ self: this }, function* () {
      yield* this.#steps.waitForEvent(this.#createStepName("wait"), { type: WAKE_EVENT, timeout: MAX_WAIT_MS })
      this.isWoken = true
      this.#wakeup.openUnsafe()
      this.#listeners.onWake()
    })
    this.#receiver = this.#fork(Effect.forever(receive, { disableYield: true }))
  }

  /** Waits for a wake event or for the time `until`. The platform may unload the instance meanwhile. */
  waitForWakeup(until: number): Effect.Effect<void, WorkflowStepError> {
    return Effect.gen({ self: this }, function* () {
      this.listen()
      if (!this.isWoken && !this.#failure) {
        this.#wakeup.closeUnsafe()
        yield* until === Infinity ? this.#wakeup.await : Effect.race(this.#wakeup.await, this.#sleepUntil(until))
      }
      yield* this.awaitRunningSteps
    })
  }

  /** Only a live invocation returns from a pause. */
  pause(durationMs: number): Effect.Effect<void, WorkflowStepError> {
    return Effect.suspend(() => Effect.andThen(this.#sleepUntil(Date.now() + durationMs), this.awaitRunningSteps))
  }

  close(): void {
    this.#receiver?.interruptUnsafe()
  }

  /** The step's name contains the current time, since a cached sleep would end at once. */
  #sleepUntil(until: number): Effect.Effect<void> {
    const timer = this.#timers.getOrInsertComputed(until, () =>
      this.#fork(
        this.#steps.sleep(`sleep:${Date.now()}-${until}`, Math.min(Math.max(until - Date.now(), 1), MAX_WAIT_MS)),
      ),
    )
    timer.addObserver(() => this.#timers.delete(until))
    return Fiber.join(timer)
  }

  #runStep(label: string, timeout: number, work: Effect.Effect<void>): Effect.Effect<void, WorkflowStepError> {
    return this.#steps.do(this.#createStepName(label), work, { retries: NO_RETRIES, timeout })
  }

  #track(steps: Effect.Effect<void, WorkflowStepError>): void {
    const fiber = this.#fork(steps)
    this.#runningSteps.add(fiber)
    fiber.addObserver(() => this.#runningSteps.delete(fiber))
  }

  #createStepName(label: string): string {
    return `${toStepName(label)} (${this.epoch}.${++this.stepCount})`
  }

  /** The platform cannot cancel a step, so each has a fiber of its own, whose failure fails the invocation. */
  #fork(step: Effect.Effect<void, WorkflowStepError>): Fiber.Fiber<void> {
    const recordFailure = (cause: Cause<WorkflowStepError>) => {
      this.#failure ??= cause
      this.#wakeup.openUnsafe()
      this.#listeners.onFailure()
    }
    return Effect.runFork(Effect.catchCause(step, (cause) => Effect.sync(() => recordFailure(cause))))
  }
}
