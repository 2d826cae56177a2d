import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Exit } from "effect/Exit"
import type { Fiber } from "effect/Fiber"
import * as Option from "effect/Option"
import { reviveError, type RunError, storeError } from "../values/errors.ts"
import { Checkpoints } from "./Checkpoints.ts"
import { countOutcome } from "./metrics.ts"
import { TimerQueue } from "./TimerQueue.ts"
import { getMonotonicMs } from "../values/monotonic-time.ts"
import { type Activity, ItemSlots, type SlotRequest } from "./ItemSlots.ts"
import { Durable, type IterationWorkers, type Received, type ReceiveOptions, type StepBody } from "./Durable.ts"
import {
  Address,
  type Corrections,
  type Entry,
  type Journal,
  type Message,
  type Reconciliation,
  type WaitRequest,
} from "./Journal.ts"
import { createAbandonedError, StepExecutor, type StepHost } from "./StepExecutor.ts"
import type { StepPolicy } from "./policy.ts"
import { OnFinalizingAttempt } from "./OnFinalizingAttempt.ts"
import { Sequencer } from "./Sequencer.ts"
import { type WaitResult, Waits } from "./Waits.ts"
import * as StepPath from "../values/StepPath.ts"
import { nextTick } from "../values/tick.ts"

/** What a backend passes to an `Execution`. */
export interface ExecutionOptions<R> {
  readonly journal: Journal
  /** The services of the run and of its steps. */
  readonly context: Context.Context<R>
  /** When the run first started. */
  readonly startedAt: number
  /** Retry at once. For tests. */
  readonly skipDelays?: boolean | undefined
  /** Set if the run was stopped from outside, and is executed only to undo its writes. */
  readonly cancellation?: RunError | undefined
}

type DurableService = Durable["Service"]

/** After the event loop was blocked, an attempt gets this long to read a response that arrived meanwhile. */
const TIMEOUT_GRACE_MS = 1000
/** Keeps the commits of an iteration whose items all wait within a moderate size. */
const MAX_UNCOMMITTED_WORKERS = 128

/** Implements `Durable` on a `Journal` for one execution of a run: from its replay until it ends or is suspended. */
export class Execution<R> implements DurableService, StepHost {
  readonly journal: Journal
  /** The deadlines of waits. They are stored, so they are on the wall clock. */
  readonly timers: TimerQueue
  readonly attemptTimers: TimerQueue
  readonly waits: Waits
  readonly skipsDelays: boolean
  readonly fork: <A, E>(effect: Effect.Effect<A, E>) => Fiber<A, E>
  acceptsAttempts = true
  isClosed = false
  cancellation: RunError | undefined

  readonly #context: Context.Context<R>
  readonly #clock: Clock.Clock
  readonly #sequencer: Sequencer
  readonly #boundFinishWork = this.#finishWork.bind(this)
  /** Created by the first iteration that has more items than slots. */
  #slots: ItemSlots | undefined
  #checkpoints: Checkpoints | undefined
  #uncommittedWorkerCount = 0
  #pendingWorkCount = 0
  #isIdle = false
  /** While the latest outcome is not yet durable: the attempts that wait for it. */
  #attemptsAwaitingCommit: (() => void)[] | undefined
  #end: ((exit: Exit<unknown, unknown> | undefined) => void) | undefined

  constructor({ journal, context, startedAt, skipDelays = false, cancellation }: ExecutionOptions<R>) {
    this.journal = journal
    this.skipsDelays = skipDelays
    this.fork = Effect.runForkWith(context)
    this.#context = context
    this.#clock = Context.get(context, Clock.Clock)
    this.#sequencer = new Sequencer(
      journal.history.entries,
      startedAt,
      () => this.#updateSlots(),
      () => this.#onIdle(),
      (resume) => nextTick(() => (journal.applyBackpressure ? journal.applyBackpressure(resume) : resume())),
    )
    this.timers = new TimerQueue(this.#clock, () => this.time())
    this.attemptTimers = new TimerQueue(this.#clock, () => getMonotonicMs(this.#clock), TIMEOUT_GRACE_MS)
    this.waits = new Waits(this)
    this.cancellation = cancellation
    if (cancellation) this.waits.abandon("")
  }

  /**
   * Replays `program` and continues it. The result is empty if the execution was suspended first. The last outcomes
   * may not be durable yet, so commit before acting on it.
   */
  run<A, E>(program: Effect.Effect<A, E, R | Durable>): Effect.Effect<Option.Option<A>, E> {
    return Effect.callback((resume) => {
      let fiber: Fiber<A, E> | undefined
      const tearDown = () => {
        this.acceptsAttempts = false
        this.isClosed = true
        this.#end = undefined
        const steps = this.#listStepsInFlight()
        this.timers.stop()
        this.attemptTimers.stop()
        for (const step of steps) {
          const finalizing = step.interrupt()
          if (finalizing) Context.get(this.#context, OnFinalizingAttempt)(finalizing)
        }
        fiber?.interruptUnsafe()
      }
      const end = (exit: Exit<unknown, unknown> | undefined) => {
        tearDown()
        resume(exit ? Effect.asSome(exit as Exit<A, E>) : Effect.succeedNone)
      }
      // V8 puts a function that is written straight into a property in the old generation, and the whole run with it.
      this.#end = end
      this.#sequencer.enqueue(() => {
        fiber = Effect.runForkWith(Context.add(this.#context, Durable, this))(program, { scheduler: this.#sequencer })
        fiber.addObserver((exit) => this.#end?.(exit))
      })
      return Effect.sync(tearDown)
    })
  }

  /** Delivers messages that were sent to the run. */
  deliver(messages: readonly Message[]): void {
    this.waits.deliver(messages)
  }

  /** Starts no further attempt, and ends `run` once those in flight are stored. */
  suspend(): void {
    this.acceptsAttempts = false
    this.#sequencer.drainQueues()
  }

  /** Stops a run that cannot be replayed, so that its driver undoes its writes. */
  cancel(error: RunError): void {
    const isFirst = !this.cancellation
    this.cancellation ??= error
    this.#isIdle = false
    this.#sequencer.enqueue(() => {
      if (!isFirst) return
      this.cancelChild("", error)
      this.abandon("")
      for (const step of this.#listStepsInFlight()) step.cancel()
    })
  }

  getCancellation(): RunError | undefined {
    return this.cancellation
  }

  step<A>(key: string, policy: StepPolicy, body: StepBody<A>): Effect.Effect<A, RunError> {
    return this.#awaitOutcome(key, () => new StepExecutor(this, key, policy, body).start())
  }

  sleep(key: string, duration: number | { readonly until: number }): Effect.Effect<void, RunError> {
    const durationMs = typeof duration === "number" ? duration : duration.until - this.time()
    return this.#openWait(key, { kind: "timer" }, durationMs, () => undefined)
  }

  receive(key: string, { timeoutMs, ...options }: ReceiveOptions): Effect.Effect<readonly Received[], RunError> {
    const prefix = Address.channel("").length
    const request: WaitRequest = options.channels.length > 0 ? { kind: "event", ...options } : { kind: "timer" }
    return this.#openWait(key, request, timeoutMs, (messages) =>
      messages.map(({ address, payload }) => ({ channel: address.slice(prefix), payload })),
    )
  }

  awaitResponse<A>(key: string, request: WaitRequest, timeoutMs?: number): Effect.Effect<A | undefined, RunError> {
    return this.#openWait(key, request, timeoutMs, ([answer]) => answer?.payload as A | undefined)
  }

  awaitReconciliation(path: string): Effect.Effect<Reconciliation | undefined> {
    const key = StepPath.getReconciledKey(path)
    const storeAnswer = (value: unknown) => this.store({ key, at: this.time(), attempts: 1, value })
    const start = () => {
      const wait = this.waits.inheritReconciliation(path)
      if (!wait) return storeAnswer(undefined)
      this.waits.exemptKeys.add(wait.key)
      // The wait is not closed, so a repair still finds its answer if the write is not undone.
      this.waits.resume(wait, ({ messages }) => storeAnswer(messages[0]!.payload))
    }
    return Effect.orDie(this.#awaitOutcome(key, start))
  }

  getCorrections(key: string): Corrections | undefined {
    return this.#sequencer.findUnclaimed(StepPath.getCorrectionsKey(key))?.value as Corrections | undefined
  }

  cancelChild(key: string, error: RunError): void {
    for (const wait of this.waits.listChildren(key)) this.journal.cancelChild(wait, error)
  }

  requireFullReplay(): Effect.Effect<void> {
    if (!this.#checkpoints?.hasSkipped) return Effect.void
    return Effect.callback(() => {
      this.journal.requireFullHistory?.()
      this.suspend()
    })
  }

  abandon(path: string, options?: { readonly timeOut?: boolean }): void {
    this.waits.abandon(path)
    this.#slots?.abandon(path)
    if (options?.timeOut)
      for (const step of this.#listStepsInFlight()) if (StepPath.isAtOrUnder(step.key, path)) step.onTimeout()
  }

  limitItems(path: string, workers: IterationWorkers): () => void {
    const pool = (this.#slots ??= new ItemSlots()).open(path, workers)
    let openWorkers: IterationWorkers | undefined = workers
    const expectWorker = (index: number) => {
      const key = StepPath.getWorkerKey(path, index)
      const onOutcome = () => {
        if (!openWorkers) return
        openWorkers.add()
        expectWorker(index + 1)
      }
      this.#sequencer.expect(key, onOutcome, () => pool.offerWorker(() => this.#storeWorkerStart(key)))
    }
    expectWorker(0)
    return () => {
      openWorkers = undefined
      pool.close()
    }
  }

  saveCheckpoint(path: string, index: number, state: unknown): Effect.Effect<void> {
    return this.#getCheckpoints().save(path, index, state)
  }

  restoreCheckpoint<State>(path: string): Effect.Effect<State | undefined> {
    return this.#getCheckpoints().restore(path)
  }

  setActivity(key: string, activity: Activity): void {
    if (this.#slots?.setActivity(key, activity)) this.#sequencer.drainQueues()
  }

  acquireSlot(key: string, request: SlotRequest): void {
    if (!this.#slots || this.#slots.acquire(key, request)) return request.onSlotAcquired()
    this.#sequencer.drainQueues()
    if (this.waits.isAbandoned(key)) this.#slots.abandon(key)
  }

  compute<A, E>(work: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.callback((resume) => {
      const finish = this.#sequencer.beginComputation()
      const fiber = this.fork(work)
      fiber.addObserver((exit) => finish(() => resume(exit)))
      return Effect.sync(() => fiber.interruptUnsafe())
    })
  }

  requestYield(continuation?: () => void): void {
    this.#sequencer.requestYield(continuation)
  }

  now(): number {
    return this.#sequencer.now
  }

  time(): number {
    return this.#clock.currentTimeMillisUnsafe()
  }

  beginPendingWork(): () => void {
    this.#pendingWorkCount++
    if (this.#isIdle) this.journal.busy()
    this.#isIdle = false
    return this.#boundFinishWork
  }

  store(entry: Entry): void {
    const finished = this.beginPendingWork()
    this.#slots?.setActivity(entry.key, undefined)
    this.journal.append(entry)
    countOutcome(entry, this.#context)
    const waitingAttempts: (() => void)[] = (this.#attemptsAwaitingCommit = [])
    this.journal.commit(() => {
      if (this.#attemptsAwaitingCommit === waitingAttempts) this.#attemptsAwaitingCommit = undefined
      for (const start of waitingAttempts) start()
      finished()
    })
    // What follows from an outcome is written after it, so the driver need not wait, and both share a commit.
    this.#sequencer.offer(entry)
  }

  afterOutcomes(start: () => void): void {
    if (this.#attemptsAwaitingCommit) this.#attemptsAwaitingCommit.push(start)
    else start()
  }

  #getCheckpoints(): Checkpoints {
    return (this.#checkpoints ??= new Checkpoints(this.journal.history, this.#sequencer, (key, value) => {
      // It is no older than any outcome that it stands for, even if the clock has stepped back.
      const entry = { key, at: Math.max(this.time(), this.now()), attempts: 1, value }
      // No call needs it to be durable, so it shares the next commit.
      this.journal.append(entry)
      this.#sequencer.offer(entry)
    }))
  }

  /** Each attempt in flight is its own timer. */
  #listStepsInFlight(): StepExecutor[] {
    return this.attemptTimers.all() as StepExecutor[]
  }

  #updateSlots(): boolean {
    return (
      this.acceptsAttempts && (this.#slots?.update(this.#uncommittedWorkerCount < MAX_UNCOMMITTED_WORKERS) ?? false)
    )
  }

  #storeWorkerStart(key: string): void {
    const finished = this.beginPendingWork()
    this.#uncommittedWorkerCount++
    this.store({ key, at: this.time(), attempts: 1 })
    this.journal.commit(() => {
      if (this.#uncommittedWorkerCount-- === MAX_UNCOMMITTED_WORKERS) this.#sequencer.drainQueues()
      finished()
    })
  }

  #finishWork(): void {
    if (--this.#pendingWorkCount === 0) this.#sequencer.drainQueues()
  }

  #onIdle(): void {
    if (this.#pendingWorkCount > 0 || !this.#end) return
    if (!this.acceptsAttempts) return this.#end(undefined)
    if (this.#isIdle || this.waits.size === 0) return
    this.#isIdle = true
    this.journal.idle(this.timers.earliest())
  }

  #awaitOutcome<A>(key: string, start: () => void): Effect.Effect<A, RunError> {
    return Effect.callback((resume) => {
      const deliver = ({ value, error }: Entry) =>
        resume(error ? Effect.fail(reviveError(error)) : Effect.succeed(value as A))
      this.#sequencer.expect(key, deliver, start)
    })
  }

  #openWait<A>(
    key: string,
    request: WaitRequest,
    timeoutMs: number | undefined,
    read: (messages: readonly Message[]) => A,
  ) {
    const onEnd = ({ ending, messages, close }: WaitResult) => {
      close()
      const outcome = ending === "cancelled" ? { error: storeError(createAbandonedError()) } : { value: read(messages) }
      const subject = request.kind === "child" ? request.subject : undefined
      this.store({ key, at: this.time(), attempts: 1, subject, ...outcome })
    }
    const open = () => {
      if (this.acceptsAttempts) this.waits.open(key, request, timeoutMs, onEnd)
    }
    return this.#awaitOutcome<A>(key, () => {
      if (request.kind !== "child" || this.waits.hasInherited(key, "child")) return open()
      const onAbandoned = () => onEnd({ ending: "cancelled", messages: [], close() {} })
      this.acquireSlot(key, { onSlotAcquired: open, onAbandoned })
    })
  }
}
