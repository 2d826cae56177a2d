import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"

/** A run's buffered changes, which nothing waits for. */
export interface FlushTarget {
  onFlushTimeout(): void
}

/** How many runs may store streamed text in one interval. The others wait their turn. */
const TEXT_FLUSHES_PER_INTERVAL = 25
/** The most intervals that streamed text waits, however many runs are streaming. */
const MAX_TEXT_INTERVALS = 12

/** One timer for the deferred flushes of many runs, so that they share a commit. */
export class FlushTimer {
  /** The longest time for which a trace row or an event stays unwritten. */
  readonly intervalMs: number
  readonly #fork: (effect: Effect.Effect<void>) => Fiber.Fiber<unknown>
  #targets = new Set<FlushTarget>()
  /** The targets that have only streamed text to store, oldest first. */
  readonly #textTargets = new Set<FlushTarget>()
  #isArmed = false

  /** `fork` must interrupt its fiber when the runs' owner closes. */
  constructor(intervalMs: number, fork: (effect: Effect.Effect<void>) => Fiber.Fiber<unknown>) {
    this.intervalMs = intervalMs
    this.#fork = fork
  }

  /** Flushes `target` when the timer next fires, which is after `delayMs` unless it is armed already. */
  schedule(target: FlushTarget, delayMs = this.intervalMs): void {
    this.#targets.add(target)
    this.#arm(delayMs)
  }

  scheduleText(target: FlushTarget): void {
    this.#textTargets.add(target)
    this.#arm(this.intervalMs)
  }

  cancel(target: FlushTarget): void {
    this.#targets.delete(target)
    this.#textTargets.delete(target)
  }

  #arm(delayMs: number): void {
    if (this.#isArmed) return
    this.#isArmed = true
    this.#fork(Effect.map(Effect.sleep(delayMs), () => this.#onTimeout(delayMs)))
  }

  #onTimeout(delayMs: number): void {
    const due = this.#targets
    this.#targets = new Set()
    this.#isArmed = false
    const countPerInterval = Math.max(TEXT_FLUSHES_PER_INTERVAL, this.#textTargets.size / MAX_TEXT_INTERVALS)
    const textCount = Math.ceil((countPerInterval * delayMs) / this.intervalMs)
    for (const target of this.#textTargets.values().take(textCount)) due.add(target)
    for (const target of due) {
      this.#textTargets.delete(target)
      target.onFlushTimeout()
    }
    if (this.#textTargets.size > 0) this.#arm(this.intervalMs)
  }
}
