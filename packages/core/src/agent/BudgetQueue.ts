import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Semaphore from "effect/Semaphore"

const MIN_POLL_INTERVAL_MS = 50
const MAX_POLL_INTERVAL_MS = 2000
const POLL_BACKOFF_FACTOR = 1.5

/** The model calls of one execution that wait for a budget. Only the first polls, so their number adds no queries. */
export class BudgetQueue {
  readonly #lock = Semaphore.makeUnsafe(1)
  readonly #released = Latch.makeUnsafe()
  #length = 0
  #pollIntervalMs = MIN_POLL_INTERVAL_MS

  get isEmpty(): boolean {
    return this.#length === 0
  }

  /** Ends the current wait early. A release by another execution is found only by polling. */
  readonly notifyRelease = (): void => void this.#released.openUnsafe()

  /** Repeats `attempt`, after those that joined the queue earlier, until it returns a value. */
  retryUntilDefined<A, E>(attempt: Effect.Effect<A | undefined, E>): Effect.Effect<A, E> {
    const poll = Effect.gen({ self: this }, function* () {
      for (;;) {
        this.#released.closeUnsafe()
        const result = yield* attempt
        if (result !== undefined) return result
        yield* Effect.timeoutOption(this.#released.await, this.#pollIntervalMs)
        this.#pollIntervalMs = Math.min(this.#pollIntervalMs * POLL_BACKOFF_FACTOR, MAX_POLL_INTERVAL_MS)
      }
    })
    return Effect.acquireUseRelease(
      Effect.sync(() => this.#length++),
      () => this.#lock.withPermit(poll),
      () => Effect.sync(() => this.#length--),
    )
  }
}
