import { nextTick } from "../../values/tick.ts"
import { defaultLimits, MAX_VALUE_SIZE } from "../../values/limits.ts"
import { createSizeEstimator } from "../../values/json-size.ts"
import { BYTES, estimateFootprint, isFunction, PER_STEP } from "./costs.ts"

const STEPS_PER_TICK = 2000
/** At the default number of steps. This leaves half of a Worker's memory to everything else. */
const MAX_BYTES = 64 * 2 ** 20

/**
 * What one evaluation may use. It counts, because a deployed Worker's clock does not advance while it computes, and because
 * a replay must have the same result.
 */
export class ResourceBudget {
  #steps = 0
  #bytes = 0
  readonly #maxSteps: number
  readonly #maxBytes: number
  #yieldAt = STEPS_PER_TICK
  #pendingYield: Promise<void> | undefined
  readonly #estimateSize = createSizeEstimator((value) => {
    this.#steps += 1 / PER_STEP.keys
    // The bindings that a path carries along are JSONata's own, as functions are.
    return isFunction(value) || (Array.isArray(value) && "tupleStream" in value)
  })

  constructor(maxSteps: number) {
    this.#maxSteps = maxSteps
    this.#maxBytes = MAX_BYTES * Math.max(1, maxSteps / defaultLimits.expressionSteps)
  }

  chargeSteps(steps: number): void {
    if ((this.#steps += steps) <= this.#maxSteps) return
    throw new Error(`the expression took more than ${this.#maxSteps} steps (limits.expressionSteps)`)
  }

  /** Throws if a temporary allocation of `bytes` would exceed the limit. */
  checkMemory(bytes: number): void {
    if (this.#bytes + bytes <= this.#maxBytes) return
    const limit = Math.round(this.#maxBytes / 2 ** 20)
    throw new Error(`the expression needs more than ${limit} MiB of memory (which grows with limits.expressionSteps)`)
  }

  /** Counts a new value. Its release cannot be observed, so it counts until the end. */
  allocateMemory(bytes: number): void {
    this.checkMemory(bytes)
    this.#bytes += bytes
  }

  /** For a loop that keeps only one value from each round: the returned function releases all else that the loop has allocated. */
  beginLoop(): (retained: unknown) => void {
    const before = this.#bytes
    let measured = before
    return (retained) => {
      // Measuring is slow, so it waits until half of the remaining memory is used.
      if (this.#bytes - measured <= (this.#maxBytes - measured) / 2) return
      const bytes = estimateFootprint(retained, this.#bytes - before)
      this.chargeSteps(bytes / BYTES.element / PER_STEP.elements)
      measured = this.#bytes = before + bytes
    }
  }

  /** The size of `value`. Throws if it is too large. A part that it references twice counts twice, as it would for `$string` or `=`. */
  measureSize(value: unknown): number {
    const size = this.#estimateSize(value)
    if (size <= MAX_VALUE_SIZE) return size
    throw new Error(`the expression made a value that is larger than ${MAX_VALUE_SIZE / 2 ** 20} MiB`)
  }

  /** Yields to the event loop every `STEPS_PER_TICK` steps. Concurrent subexpressions share the promise. */
  yieldIfDue(): Promise<void> | undefined {
    if (this.#steps < this.#yieldAt) return undefined
    return (this.#pendingYield ??= new Promise((resolve) =>
      nextTick(() => {
        this.#pendingYield = undefined
        this.#yieldAt = this.#steps + STEPS_PER_TICK
        resolve()
      }),
    ))
  }

  /** Stops the parts that are still running after another has failed. */
  close(): void {
    this.#steps = Infinity
  }
}
