import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import { PreconditionFailedError, type StorageError, toStorageError } from "../../db/errors.ts"
import type { Change } from "../../store/changes.ts"
import type { Claim } from "../../store/claim.ts"
import type { RunStore } from "../../store/RunStore.ts"
import type { FlushTarget, FlushTimer } from "./FlushTimer.ts"
import type { Timeline } from "./Timeline.ts"

export interface WriterOptions {
  readonly runStore: RunStore["Service"]
  readonly claim: Claim
  readonly timeline: Timeline
  readonly flushTimer: FlushTimer
  readonly time: () => number
  /** Runs a commit, or a read that it needs, again after a transient failure. */
  readonly retry: <A>(effect: Effect.Effect<A, CommitError>) => Effect.Effect<A, CommitError>
  readonly fork: (effect: Effect.Effect<unknown>) => Fiber.Fiber<unknown>
  /** Called at the start of each flush. The changes that it returns join that batch. */
  readonly takeStatusChanges: () => readonly Change[]
  /** No further write will be made: the run has another epoch (`error` is unset), or storage keeps failing. */
  readonly onFailure: (error: StorageError | undefined) => void
}

/** A change, or the reads that produce one when it is flushed. */
export type PendingChange = Change | Effect.Effect<Change, StorageError>

type CommitError = StorageError | PreconditionFailedError

/** Commits one execution's changes, one fenced batch at a time. Those added during a commit share the next. */
export class Writer implements FlushTarget {
  readonly #options: WriterOptions
  readonly #changes: PendingChange[] = []
  #committingCallbacks: (() => void)[] = []
  #callbacks: (() => void)[] = []
  readonly #deferredCallbacks: (() => void)[] = []
  #state: "idle" | "scheduled" | "writing" | "closed" = "idle"
  #scheduledFlush: "text" | "all" | undefined

  constructor(options: WriterOptions) {
    this.#options = options
  }

  add(change: PendingChange): void {
    this.#changes.push(change)
  }

  /** About how many changes the next commit would have. */
  get bufferedCount(): number {
    return this.#changes.length + this.#options.timeline.unwrittenCount
  }

  /** Commits the buffered changes when the flush timer fires, unless an earlier commit includes them. */
  scheduleFlush(delayMs?: number): void {
    if (this.#state === "closed" || this.#scheduledFlush === "all") return
    this.#scheduledFlush = "all"
    this.#options.flushTimer.schedule(this, delayMs)
  }

  /** `scheduleFlush` for streamed text, which waits longer while many runs are streaming. */
  scheduleTextFlush(): void {
    if (this.#state === "closed" || this.#scheduledFlush) return
    // Text that has no listener here may have one in another process, which reads only what is stored.
    if (!this.#options.timeline.hasListener) return this.scheduleFlush()
    this.#scheduledFlush = "text"
    this.#options.flushTimer.scheduleText(this)
  }

  onFlushTimeout(): void {
    const { timeline, flushTimer, time } = this.#options
    this.#scheduledFlush = undefined
    // Emitting a start costs two more writes, so a node that began only just now gets the rest of its interval.
    const ageMs = time() - (timeline.pendingStartTime ?? 0)
    if (ageMs >= 0 && ageMs < flushTimer.intervalMs) this.scheduleFlush(flushTimer.intervalMs - ageMs)
    else timeline.emitPendingStartEvents()
    if (timeline.hasUnwritten || this.#changes.length + this.#deferredCallbacks.length > 0) this.commit(() => {})
  }

  /** Calls `done` once all changes so far are durable. */
  commit(done: () => void): void {
    this.#callbacks.push(done)
    if (this.#state === "idle") this.#scheduleCommit()
  }

  /** Like `commit`, but flushes when the flush timer fires instead of immediately. */
  afterNextWrite(done: () => void): void {
    this.#deferredCallbacks.push(done)
    this.scheduleFlush()
  }

  close(): void {
    this.#state = "closed"
    this.#options.flushTimer.cancel(this)
  }

  #scheduleCommit(): void {
    this.#state = "scheduled"
    this.#options.runStore.inNextCommit(this.#startCommit)
  }

  readonly #startCommit = () => {
    if (this.#state === "scheduled") this.#options.fork(this.#commitEffect)
  }

  /** Built once, since a run commits after every step. */
  readonly #commitEffect = Effect.catchCause(
    Effect.map(
      Effect.suspend(() => this.#flush()),
      () => this.#onCommitted(),
    ),
    (cause) => Effect.sync(() => this.#fail(Cause.squash(cause))),
  )

  #flush(): Effect.Effect<void, CommitError> {
    this.#state = "writing"
    const { timeline, takeStatusChanges } = this.#options
    // A status change emits an event, so it is taken before the timeline's changes.
    const statusChanges = takeStatusChanges()
    const changes: PendingChange[] = timeline.takeChanges()
    for (const change of statusChanges) changes.push(change)
    for (const change of this.#changes) changes.push(change)
    this.#changes.length = 0
    this.#committingCallbacks =
      this.#deferredCallbacks.length > 0 ? this.#deferredCallbacks.splice(0).concat(this.#callbacks) : this.#callbacks
    this.#callbacks = []

    if (changes.length === 0) return Effect.void
    if (changes.every(isChange)) return this.#write(changes)
    const resolve = Effect.forEach(changes, (change) => (isChange(change) ? Effect.succeed(change) : change))
    return Effect.flatMap(this.#options.retry(resolve), (resolved) => this.#write(resolved))
  }

  #write(changes: readonly Change[]): Effect.Effect<void, CommitError> {
    const { runStore, claim, retry } = this.#options
    return retry(runStore.commitChanges(claim, changes))
  }

  #onCommitted(): void {
    this.#options.timeline.markStored()
    for (const done of this.#committingCallbacks) done()
    if (this.#state !== "writing") return
    if (this.#callbacks.length > 0) this.#scheduleCommit()
    else this.#state = "idle"
  }

  #fail(error: unknown): void {
    this.close()
    this.#options.onFailure(error instanceof PreconditionFailedError ? undefined : toStorageError(error))
  }
}

const isChange = (change: PendingChange): change is Change => "type" in change
