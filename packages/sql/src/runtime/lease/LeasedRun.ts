import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Semaphore from "effect/Semaphore"
import {
  type EventBody,
  Execution,
  HostError,
  type Journal,
  type Message,
  Recorder,
  type RunOutcome,
  type RunServices,
  type RunSpec,
} from "#internal/core"
import { type StorageError, toStorageError } from "../../db/errors.ts"
import { retryBounded, retryTransientErrors } from "../../db/retry.ts"
import type { Fence } from "../../store/changes.ts"
import type { Claim } from "../../store/claim.ts"
import { RELAY } from "../../store/inbox.ts"
import type { LocalRun } from "../../store/LiveRuns.ts"
import { RunStore, type StorageServices } from "../../store/RunStore.ts"
import { buildRunContext, getRootThreadId } from "../../store/StoredRun.ts"
import { createBudgetLedger } from "./budget.ts"
import type { FlushTimer } from "./FlushTimer.ts"
import { createIdleTimeout } from "./idle-timeout.ts"
import { addIntegrationServices } from "./integrations.ts"
import { saveLateResults } from "./late-results.ts"
import { ReplayIndexer } from "./ReplayIndexer.ts"
import { RunProgram } from "./RunProgram.ts"
import { SqlJournal } from "./SqlJournal.ts"
import { SqlRecorder } from "./SqlRecorder.ts"
import { createThreadView } from "./thread.ts"
import { Timeline } from "./Timeline.ts"
import { Writer, type WriterOptions } from "./Writer.ts"

/** What differs between the platforms that execute runs. */
export interface LeasedRunOptions {
  /** `env` for the host's functions. */
  readonly env?: unknown
  readonly depsPerStep?: boolean
  /** Set in a long-lived process, where workers take runs from one another and no quota limits queries. */
  readonly worker?: {
    readonly leaseMs: number
    /** A transient failure, after which the run tries again. */
    onStorageError(error: StorageError): Effect.Effect<void>
    /** A run without a parent has a stored result or failure, and no watcher in this process. */
    onSettled(runId: string): Effect.Effect<void>
  }
  readonly flushTimer: FlushTimer
  readonly runAttempt?: Journal["runAttempt"] | undefined
  /** The run has become idle, and stays in memory until its idle timeout. */
  onIdle?(): void
  onActive?(): void
  /** A host callback has been stored, and can be delivered. */
  onCallback(): void
}

/** Why a worker no longer has a run. */
export type Release =
  | { readonly type: "finished" }
  /** It is to be claimed again at `wakeAt`, or when the `Notifier` wakes it. */
  | { readonly type: "suspended"; readonly wakeAt: number | undefined }
  /** It was cancelled or taken over, or `error` kept it from being written. */
  | { readonly type: "lost"; readonly error: StorageError | undefined }

/** What executing a stored run requires. */
export type LeaseServices = RunServices | StorageServices

/** What `run.status()` reports while storage keeps a run from going on. */
export const describeStall = (error: StorageError) =>
  `The run is waiting for storage, and has lost nothing: ${error.message}`

/** One execution of a claimed run, from the claim until its lease is released or lost. */
export class LeasedRun implements LocalRun {
  readonly id: string
  readonly fence: Fence
  readonly runStore: RunStore["Service"]
  readonly claim: Claim
  readonly options: LeasedRunOptions
  readonly time: () => number
  readonly indexer: ReplayIndexer | undefined
  readonly timeline: Timeline
  readonly writer: Writer
  readonly recorder: SqlRecorder
  readonly journal: SqlJournal
  /** No other worker can claim the run before this time. */
  leasedUntil: number
  /** Set while the run has nothing in flight. */
  idleState: { readonly wakeAt: number | undefined } | undefined
  /** The run accepts no more messages. A wake-up now needs a new claim. */
  isClosing = false
  stallReason: string | undefined

  readonly #services: Context.Context<LeaseServices>
  readonly #execution: Execution<LeaseServices | Recorder>
  readonly #fork: WriterOptions["fork"]
  readonly #inboxLock = Semaphore.makeUnsafe(1)
  #idleTimer: Fiber.Fiber<unknown> | undefined
  #end: ((release: Release) => void) | undefined
  #lastMessageId = 0

  constructor(claim: Claim, services: Context.Context<LeaseServices>, options: LeasedRunOptions) {
    const clock = Context.get(services, Clock.Clock)
    this.id = claim.run.id
    this.fence = { runId: this.id, epoch: claim.epoch }
    this.runStore = Context.get(services, RunStore)
    this.claim = claim
    this.options = options
    this.leasedUntil = claim.leasedUntil
    this.time = clock.currentTimeMillisUnsafe.bind(clock)
    this.#services = services
    this.#fork = Effect.runForkWith(services)
    this.indexer = claim.run.graph.storesCheckpoints
      ? new ReplayIndexer(claim.rows ?? [], claim.replayIndex)
      : undefined
    this.timeline = new Timeline(this.runStore.live, this.fence, claim.steps, this.time, this.indexer)
    this.recorder = new SqlRecorder(this, services)
    this.writer = new Writer({
      runStore: this.runStore,
      claim,
      timeline: this.timeline,
      flushTimer: options.flushTimer,
      time: this.time,
      fork: this.#fork,
      retry: (commit) => Effect.catch(commit, (error) => this.#retryCommit(commit, error)),
      takeStatusChanges: () => this.journal.addReplayIndex(this.recorder.takeStatusChanges()),
      onFailure: (error) => this.abortExecution(error),
    })
    this.journal = new SqlJournal(this)
    this.#execution = new Execution({
      journal: this.journal,
      context: Context.add(addIntegrationServices(services), Recorder, this.recorder),
      startedAt: claim.startedAt,
      cancellation: claim.cancellation,
    })
  }

  get isSettled(): boolean {
    return this.recorder.isSettled
  }

  /** Replays the run and continues it until the lease ends. Interrupting it aborts the execution. */
  execute(): Effect.Effect<Release> {
    return Effect.callback((resume) => {
      const { status, messages } = this.claim
      const removeLocalRun = this.runStore.live.addLocalRun(this.id, this)
      if (status === "running") this.recorder.emit({ type: "status", status })

      let fiber: Fiber.Fiber<void> | undefined
      const end = (release: Release) => {
        this.#end = undefined
        this.isClosing = true
        this.writer.close()
        fiber?.interruptUnsafe()
        this.#idleTimer?.interruptUnsafe()
        this.journal.close()
        removeLocalRun()
        resume(Effect.as(release.type === "lost" ? saveLateResults(this, release.error) : Effect.void, release))
      }
      this.#end = end
      this.#deliver(messages)
      const program = Context.get(this.#services, RunProgram)(this.#buildSpec())
      fiber = Effect.runFork(
        Effect.map(this.#execution.run(program), (outcome) => this.#releaseLease(Option.getOrUndefined(outcome))),
      )
      return Effect.sync(() => this.abortExecution())
    })
  }

  /** Starts no more calls, and releases the lease once those in flight are committed. */
  suspend(): void {
    this.#execution.suspend()
  }

  /**
   * Calls `start` at once if the lease is valid. A worker that was paused past its lease first extends it with a fenced
   * write, or it would repeat a step that another worker has since finished.
   */
  ensureLease(start: () => void): void {
    const leaseMs = this.options.worker?.leaseMs
    const now = this.time()
    if (leaseMs === undefined || now < this.leasedUntil) return start()
    this.writer.add({ type: "extendLease", until: now + leaseMs })
    this.writer.commit(() => {
      this.leasedUntil = now + leaseMs
      this.ensureLease(start)
    })
  }

  /** Ends the execution at once, and aborts its calls. */
  abortExecution(error?: StorageError): void {
    this.#end?.({ type: "lost", error })
  }

  /** Delivers new messages, or aborts the execution if the run's epoch has changed. Then calls `done`. */
  readInbox(done?: () => void): void {
    const read = Effect.suspend(() =>
      this.isClosing
        ? Effect.void
        : Effect.map(this.retry(this.runStore.readInbox(this.fence, this.#lastMessageId)), (messages) =>
            messages ? this.#deliver(messages) : this.abortExecution(),
          ),
    )
    // A message may have been missed, and only a new claim is certain to read it.
    const abort = (cause: Cause.Cause<StorageError>) =>
      Effect.sync(() => this.abortExecution(toStorageError(Cause.squash(cause))))
    this.#fork(Effect.map(this.#inboxLock.withPermit(Effect.catchCause(read, abort)), () => done?.()))
  }

  /** Retries transient failures: in a worker for as long as the execution lasts, elsewhere a few times. */
  retry<A, E>(effect: Effect.Effect<A, E>, onError?: (error: StorageError, retryCount: number) => Effect.Effect<void>) {
    const { worker } = this.options
    if (!worker) return retryTransientErrors(effect, retryBounded)
    return retryTransientErrors(effect, (error, retryCount) =>
      this.#end
        ? Effect.as(Effect.andThen(worker.onStorageError(error), onError?.(error, retryCount) ?? Effect.void), true)
        : Effect.succeed(false),
    )
  }

  /** Tells watchers in other processes that the run has a stored result or failure. */
  announceSettled(): void {
    const { worker } = this.options
    if (worker && !this.claim.run.parentRunId) this.#fork(worker.onSettled(this.id))
  }

  get storedCursor(): number {
    const { epoch, entries } = this.claim
    return this.timeline.storedCursor ?? (epoch === 1 && entries.length === 0 ? 0 : Infinity)
  }

  unstoredEvents() {
    return this.timeline.listUnstoredEvents()
  }

  flushReply(done: () => void): void {
    const hasReply = this.claim.thread || this.timeline.hasUnstoredText
    if (hasReply && !this.isClosing && this.stallReason === undefined) this.writer.commit(done)
    else done()
  }

  markIdle(wakeAt: number | undefined): void {
    this.idleState = { wakeAt }
    this.recorder.setActivity("waiting")
    this.writer.commit(() => {})
    const timeout = createIdleTimeout(this)
    if (!timeout) return this.suspend()
    this.#idleTimer?.interruptUnsafe()
    this.#idleTimer = this.#fork(Effect.map(timeout, () => this.suspend()))
    this.options.onIdle?.()
  }

  markActive(): void {
    this.idleState = undefined
    this.recorder.setActivity("running")
    this.#idleTimer?.interruptUnsafe()
    this.options.onActive?.()
  }

  /** Retries `commit`, and shows the cause in the run's status meanwhile. */
  #retryCommit<A, E>(commit: Effect.Effect<A, E>, firstError: E): Effect.Effect<A, E> {
    const { runStore, fence } = this
    let storedReason: string | undefined
    const showReason = (error: StorageError, retryCount: number) => {
      const reason = (this.stallReason = describeStall(error))
      if (retryCount === 0 || reason === storedReason) return Effect.void
      return Effect.ignore(Effect.map(runStore.setStallReason(fence, reason), () => (storedReason = reason)))
    }
    let attemptCount = 0
    const attempt = Effect.suspend(() => (attemptCount++ === 0 ? Effect.fail(firstError) : commit))
    return Effect.tap(this.retry(attempt, showReason), () => {
      if (this.stallReason === undefined) return Effect.void
      this.stallReason = undefined
      // A call must follow the commit of its intent at once: in a pause, the run could be cancelled and reconciled.
      this.#fork(Effect.ignore(this.retry(runStore.setStallReason(fence, undefined))))
      return Effect.void
    })
  }

  #buildSpec(): RunSpec {
    const { run, thread, decisions } = this.claim
    const { id, keyPrefix, graph, manifest, input } = run
    const { isChecked, vouched, redo, testOverrides, repeatedToolIds } = run.settings
    const { env, depsPerStep } = this.options
    return {
      id,
      keyPrefix,
      graph,
      manifest,
      input,
      isChecked,
      authorizedBlobKeys: vouched,
      forkOverrides: redo,
      testOverrides,
      isChild: Boolean(run.parentRunId),
      hasResult: this.claim.hasResult,
      repeatedToolIds,
      thread: thread && createThreadView(thread, this.writer),
      decisions,
      budgetLedger: createBudgetLedger(this),
      unknownCalls: {
        isInThread: getRootThreadId(run) !== undefined,
        isDelegated: run.settings.isDelegated === true,
        list: (toolId, includesOwnTree) =>
          Effect.mapError(this.retry(this.runStore.listUnknownCalls(run, toolId, includesOwnTree)), (error) =>
            HostError.from("Reading the calls with an unknown outcome", error),
          ),
      },
      depsPerStep,
      context: buildRunContext(run, env),
    }
  }

  #deliver(messages: readonly Message[]): void {
    if (this.isClosing || messages.length === 0) return
    this.#lastMessageId = messages.at(-1)!.id
    const { relayed = [], own = [] } = Object.groupBy(messages, ({ address }) =>
      address === RELAY ? "relayed" : "own",
    )
    for (const { payload } of relayed) for (const event of payload as EventBody[]) this.recorder.emit(event)
    this.journal.markRead(relayed)
    this.#execution.deliver(own)
  }

  /** Commits the end of the run or, without `outcome`, its suspension. */
  #releaseLease(outcome: RunOutcome | undefined): void {
    const now = this.time()
    const wakeAt = this.idleState ? this.idleState.wakeAt : now
    this.isClosing = true
    if (outcome) this.recorder.finish(outcome)
    else this.writer.add({ type: "suspend", wakeAt, lastMessageId: this.#lastMessageId, at: now })
    this.writer.commit(() => this.#end?.(outcome ? { type: "finished" } : { type: "suspended", wakeAt }))
  }
}
