import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { type Fiber, interrupt } from "effect/Fiber"
import type { Feed } from "./Feed.ts"

type Read<A> = PromiseWithResolvers<IteratorResult<A, undefined>>

/** Iterates a feed until it ends, or fails as `interruption` does. The feed is at most one batch ahead of the reader. */
export class FeedIterator<A> implements AsyncIterableIterator<A, undefined> {
  readonly #program: Effect.Effect<void, unknown>
  readonly #reads: Read<A>[] = []
  #fiber: Fiber<void, unknown> | undefined
  #batch: readonly A[] = []
  #index = 0
  #resumeFeed: ((effect: Effect.Effect<void>) => void) | undefined
  #end: { readonly cause?: Cause.Cause<unknown> } | undefined

  constructor(feed: Feed<A>, interruption: Effect.Effect<never, unknown>) {
    this.#program = Effect.raceFirst(
      interruption,
      feed((batch) => this.#offer(batch)),
    )
  }

  [Symbol.asyncIterator]() {
    return this
  }

  next(): Promise<IteratorResult<A, undefined>> {
    const read: Read<A> = Promise.withResolvers()
    this.#reads.push(read)
    if (!this.#fiber && !this.#end) this.#start()
    this.#settleReads()
    const resumeFeed = this.#resumeFeed
    if (resumeFeed && this.#reads.length > 0) {
      this.#resumeFeed = undefined
      resumeFeed(Effect.void)
    }
    return read.promise
  }

  async return(): Promise<IteratorResult<A, undefined>> {
    this.#batch = []
    this.#end = {}
    this.#settleReads()
    if (this.#fiber) await Effect.runPromise(interrupt(this.#fiber))
    return { done: true, value: undefined }
  }

  #start(): void {
    this.#fiber = Effect.runFork(this.#program)
    this.#fiber.addObserver((exit) => {
      this.#end ??= exit._tag === "Failure" ? { cause: exit.cause } : {}
      this.#settleReads()
    })
  }

  #offer(batch: readonly A[]): Effect.Effect<void> | undefined {
    this.#batch = batch
    this.#index = 0
    this.#settleReads()
    if (this.#index === batch.length) return undefined
    return Effect.callback((resume) => {
      if (this.#reads.length > 0) return resume(Effect.void)
      this.#resumeFeed = resume
    })
  }

  #settleReads(): void {
    while (this.#reads.length > 0) {
      if (this.#index < this.#batch.length) {
        this.#reads.shift()!.resolve({ done: false, value: this.#batch[this.#index++]! })
        continue
      }
      if (!this.#end) return
      const { cause } = this.#end
      const read = this.#reads.shift()!
      this.#end = {}
      if (cause) read.reject(Cause.squash(cause))
      else read.resolve({ done: true, value: undefined })
    }
  }
}
