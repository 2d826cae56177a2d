import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { RunError } from "../values/errors.ts"
import type { ApprovalRequest, ChildRequest, CallIntent, Corrections, Reconciliation } from "./Journal.ts"
import type { StepPolicy } from "./policy.ts"

/** What a step's body knows about the attempt that it is making. */
export interface Attempt {
  /** From 1. */
  readonly number: number
  /** What an approver has approved for this step, if anything. */
  readonly approved: ApprovalRequest | undefined
  /** What the approver has corrected in the approved arguments. */
  readonly corrections?: Corrections | undefined
  /** Aborts when the attempt times out or its run is stopped. */
  readonly signal: AbortSignal
  /** Stores that a call is about to start. From then on a crash leads to reconciliation, not to another attempt. */
  recordCallIntent(call: CallIntent): Effect.Effect<void>
  /** Precedes a call that has no intent. The attempt may have waited for so long that another worker has the run. */
  confirmLease(): Effect.Effect<void>
}

/** A body fails with this to have its step wait for an approval, and then start again as `approved`. */
export class ApprovalNeeded {
  readonly _tag = "ApprovalNeeded"
  readonly request: ApprovalRequest
  readonly timeoutMs: number | undefined
  constructor(request: ApprovalRequest, timeoutMs?: number) {
    this.request = request
    this.timeoutMs = timeoutMs
  }
}

/** One attempt at a step's work. */
export type StepBody<A> = (attempt: Attempt) => Effect.Effect<A, RunError | ApprovalNeeded>

/** Which channels to read, and for how long to wait. */
export interface ReceiveOptions {
  readonly channels: readonly string[]
  readonly timeoutMs?: number | undefined
  /** Take every buffered message, not only the first. */
  readonly batch?: boolean
}

/** A message that was read from a channel. */
export interface Received {
  readonly channel: string
  readonly payload: unknown
}

/** The loops that take an iteration's items, one after another. An item that waits keeps its worker, but not its slot. */
export interface IterationWorkers {
  /** The number of slots, and of workers at the start. */
  readonly concurrency: number
  getCount(): number
  hasNextItem(): boolean
  /** Starts one more worker. It is called at the same point on replay. */
  add(): void
}

/**
 * The operations that a backend provides to the driver. Keys are structural paths, unique within a run.
 *
 * Outcomes reach the driver one at a time and in the order in which they were stored, first time and on replay.
 * Whatever depends on order, such as a race's winner, therefore comes out the same without being stored itself.
 * In return, code outside a step may wait on nothing but this service.
 */
export class Durable extends Context.Service<
  Durable,
  {
    /** Runs `body` until it has an outcome, stores the outcome, and returns the stored one ever after. */
    step<A>(key: string, policy: StepPolicy, body: StepBody<A>): Effect.Effect<A, RunError>
    /** A timer that survives restarts: for some milliseconds, or until an instant. */
    sleep(key: string, duration: number | { readonly until: number }): Effect.Effect<void, RunError>
    /** The next message on any of the channels, or none after the timeout. */
    receive(key: string, options: ReceiveOptions): Effect.Effect<readonly Received[], RunError>
    /** The response of an approver, an operator or a child run, or `undefined` after the timeout. */
    awaitResponse<A>(
      key: string,
      request: ApprovalRequest | ChildRequest | CallIntent,
      timeoutMs?: number,
    ): Effect.Effect<A | undefined, RunError>
    /** The answer to the reconciliation that the failed call of the node at `path` left open, if it did. */
    awaitReconciliation(path: string): Effect.Effect<Reconciliation | undefined>
    /** What an approver corrected in the call at `key`, once that step has its outcome. It is the same on replay. */
    getCorrections?(key: string): Corrections | undefined
    /** Cancels the child run that started at `key`. It still responds, once it has undone its writes. */
    cancelChild(key: string, error: RunError): void
    /** Why the run was stopped from outside, if it was. No step then starts, other than a compensation. */
    getCancellation(): RunError | undefined
    /** Continues only in an execution that has skipped no step. Call it while no step is in flight. */
    requireFullReplay(): Effect.Effect<void>
    /**
     * Ends every wait at or under a path, now and later, with an `AbandonedError`.
     * With `timeOut`, attempts that are in flight there time out at once.
     */
    abandon(path: string, options?: { readonly timeOut?: boolean }): void
    /**
     * Lets `concurrency` items under `path` execute at once, not counting those that wait for a decision or a message.
     * Call the result when the iteration ends.
     */
    limitItems(path: string, workers: IterationWorkers): () => void
    /**
     * Stores `state` in place of all outcomes under `path` so far. None of the steps there may be in flight.
     * It may store nothing, since a replay can always go through those outcomes instead.
     */
    saveCheckpoint(path: string, index: number, state: unknown): Effect.Effect<void>
    /** The latest state that was saved for `path`, at its position in the journal, if this replay skips what precedes it. */
    restoreCheckpoint<State>(path: string): Effect.Effect<State | undefined>
    /** Runs asynchronous work that is a function of stored values. It is not stored, and no outcome overtakes it. */
    compute<A, E>(work: Effect.Effect<A, E>): Effect.Effect<A, E>
    /** Has the run yield to the event loop, and then call `continuation` before any other code. Only one may be pending. */
    requestYield?(continuation?: () => void): void
    /** The time of the latest outcome, which is the same on replay. */
    now(): number
  }
>()("weft/Durable") {}
