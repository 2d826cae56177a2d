import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { toAgentEvents } from "../agent/transcript.ts"
import { executeRun, type RunOutcome } from "./driver/execute.ts"
import { type RunIdentity, type RunServices, type RunSpec, cancelsGracefully, getStableKey } from "./driver/Run.ts"
import type { Durable } from "../durable/Durable.ts"
import { Execution } from "../durable/Execution.ts"
import {
  Address,
  type ChildAnswer,
  type Decision,
  type Entry,
  type Journal,
  type Message,
  type Wait,
  type WaitEnding,
} from "../durable/Journal.ts"
import { nextTick } from "../values/tick.ts"
import { toRunErrorFromCause, NodeError, type RunError, storeError } from "../values/errors.ts"
import { type Async, callHostWithoutTimeout, withHostTimeout } from "../values/host-call.ts"
import type { UnknownCall, UnknownCallIndex } from "../tools/unknown-calls.ts"
import { describeWait, type EventBody, createWaitEndEvent, type WaitInfo } from "../services/events.ts"
import { createMemoryFileStore, FileStore } from "../services/FileStore.ts"
import { MemoryRecorder, Recorder } from "../services/Recorder.ts"
import { toStored } from "../values/json.ts"
import type { ChildRunRequest } from "../services/child-run.ts"

/** The substitutes for approvers and senders in a run that is not stored. */
export interface MemoryOptions {
  /** Decides the run's approvals. */
  readonly approve?: ((wait: WaitInfo) => Async<boolean | Decision>) | undefined
  /** The messages that the run's channels contain from the start. */
  readonly messages?: Readonly<Record<string, readonly unknown[]>> | undefined
  /** Retry at once. */
  readonly skipDelays?: boolean | undefined
  readonly onWait?: ((wait: WaitInfo) => void) | undefined
}

/** The options that only Weft's own test kit passes. */
export interface BackendOptions extends MemoryOptions {
  /** Outcomes to replay. Only for a run that starts no child. */
  readonly history?: { readonly entries: readonly Entry[]; readonly startedAt: number }
  /** Puts a journal that keeps things in front of each run's backend. It passes on what it has stored. */
  readonly createJournal?: (backend: MemoryBackend, runId: string) => Journal & { readonly startedAt: number }
}

/** A clock that can be moved on. A run with one takes no time over its timers. */
export interface SkippingClock extends Clock.Clock {
  readonly skipTo: (at: number) => void
}

const EMPTY_HISTORY = { entries: [], waits: [] }

/** The in-memory backend: a journal that keeps nothing, under the same `Execution` as the durable ones. */
export class MemoryBackend implements Journal {
  readonly history: Journal["history"]
  readonly #spec: RunIdentity
  readonly #options: BackendOptions
  readonly #root: MemoryBackend
  readonly #services: Context.Context<RunServices>
  readonly #recorder: Recorder["Service"]
  readonly #execution: Execution<RunServices | Recorder>
  /** Children and approvals whose responses are pending, by wait id. */
  readonly #responders = new Map<string, { fiber?: Fiber.Fiber<unknown>; child?: MemoryBackend }>()
  /** In the root: the calls of the whole tree whose outcome is unknown, by wait id. */
  readonly #unknownCalls = new Map<string, UnknownCall>()
  /** Whether a model started this run, or one of its ancestors, as a tool. */
  #isDelegated = false
  #cancelsGracefully = false
  /** The ids of the run's open approvals and reconciliations. */
  readonly #unansweredWaitIds = new Set<string>()
  #failure: RunError | undefined
  /** The first failure that followed a child run's result. */
  #childLateError: RunError | undefined
  #messageId = 0
  /** Set while the run has nothing to do: the time of its next timer, or Infinity. */
  #idleUntil: number | undefined

  constructor(
    spec: RunIdentity,
    services: Context.Context<RunServices>,
    recorder: Recorder["Service"],
    options: BackendOptions,
    root?: MemoryBackend,
  ) {
    this.history = options.history ? { ...EMPTY_HISTORY, ...options.history } : EMPTY_HISTORY
    this.#root = root ?? this
    this.#spec = spec
    this.#options = options
    this.#recorder = recorder
    // A run's tree shares its files.
    this.#services = Context.get(services, FileStore)
      ? services
      : Context.add(services, FileStore, createMemoryFileStore())
    const context = Context.add(this.#services, Recorder, recorder)
    const storingJournal = options.createJournal?.(this, spec.id)
    const startedAt =
      (storingJournal ?? options.history)?.startedAt ?? Context.get(services, Clock.Clock).currentTimeMillisUnsafe()
    this.#execution = new Execution({
      journal: storingJournal ?? this,
      context,
      startedAt,
      skipDelays: options.skipDelays,
    })
    for (const wait of storingJournal?.history.waits ?? []) if (!wait.held) this.openWait(wait)
    for (const [channel, payloads] of Object.entries(options.messages ?? {})) {
      for (const payload of payloads) this.send(Address.channel(channel), toStored(payload, "message"))
    }
  }

  /** Runs a program with this backend as its `Durable`. */
  run<A, E>(program: Effect.Effect<A, E, RunServices | Recorder | Durable>): Effect.Effect<A, E | RunError> {
    return this.#execution.run(program).pipe(
      Effect.tap(Effect.callback((resume) => this.#execution.afterOutcomes(() => resume(Effect.void)))),
      Effect.flatMap((result) => (Option.isSome(result) ? Effect.succeed(result.value) : Effect.fail(this.#failure!))),
      // A child may have work left after it has given its result.
      Effect.tap(() => {
        if (this.#responders.size > 0) this.#markIdle(Infinity)
        return Fiber.awaitAll([...this.#responders.values()].flatMap(({ fiber }) => fiber ?? []))
      }),
      Effect.ensuring(Effect.sync(() => this.#responders.forEach(({ fiber }) => fiber?.interruptUnsafe()))),
    )
  }

  execute(spec: RunSpec): Effect.Effect<RunOutcome> {
    this.#cancelsGracefully = cancelsGracefully(spec)
    const unknownCalls: UnknownCallIndex = {
      isInThread: false,
      isDelegated: this.#isDelegated,
      list: (toolId) =>
        Effect.succeed([...this.#root.#unknownCalls.values()].filter(({ request }) => request.toolId === toolId)),
    }
    return Effect.match(this.run(executeRun({ ...spec, unknownCalls })), {
      onSuccess: (outcome): RunOutcome =>
        outcome.status !== "completed" || outcome.error ? outcome : { ...outcome, error: this.#childLateError },
      onFailure: (error): RunOutcome => ({ status: "failed", error, failedItems: 0 }),
    })
  }

  send(address: string, payload: unknown): void {
    this.#execution.deliver([{ id: ++this.#messageId, address, payload, sentAt: this.#execution.time() }])
  }

  append(entry: Entry): void {
    if (entry.subject && this.#recorder.streams) for (const event of toAgentEvents(entry)) this.#recorder.emit(event)
  }

  writeCallIntent(_intent: Wait, done: () => void): void {
    done()
  }

  openWait(wait: Wait): void {
    if (wait.request.kind === "child") return this.#startChild(wait, wait.request as ChildRunRequest)
    const info = describeWait(this.#spec.id, wait)
    if (!info) return
    const { id: waitId, key, request } = wait
    if (request.kind !== "event") this.#unansweredWaitIds.add(waitId)
    if (request.kind === "reconciliation")
      this.#root.#unknownCalls.set(waitId, { waitId, key, request, answer: undefined })
    const { approve, onWait } = this.#options
    this.#recorder.emit({ type: "wait", wait: info })
    onWait?.(info)
    if (info.kind !== "approval" || !approve) return
    const call = callHostWithoutTimeout("approve", () => approve(info))
    const decided = Effect.map(
      wait.deadline === undefined ? withHostTimeout("approve", call, "approveTimeoutMs") : call,
      (decision) => this.send(Address.wait(wait.id), typeof decision === "boolean" ? { approved: decision } : decision),
    )
    this.#forkResponder(
      wait,
      Effect.catchCause(decided, (cause) => Effect.sync(() => this.#failRun(toRunErrorFromCause(cause)))),
    )
  }

  closeWait(): void {}

  waitEnded(wait: Wait, ending: WaitEnding, messages: readonly Message[]): void {
    if (ending === "answered") {
      this.#root.#unknownCalls.delete(wait.id)
      this.#unansweredWaitIds.delete(wait.id)
    }
    const event = createWaitEndEvent(wait, ending, messages)
    if (event) this.#recorder.emit(event)
    const responder = this.#responders.get(wait.id)
    if (responder && ending !== "answered") responder.fiber?.interruptUnsafe()
  }

  commit(done: () => void): void {
    done()
  }

  expire(_wait: Wait, done: () => void): void {
    done()
  }

  abandonChild(wait: Wait): void {
    this.#responders.get(wait.id)?.child?.send(Address.abandon, null)
  }

  cancelChild({ id }: Wait, error: RunError): void {
    const { child, fiber } = this.#responders.get(id) ?? {}
    if (child?.cancel(error)) return
    fiber?.interruptUnsafe()
    this.send(Address.wait(id), { runId: id, error: storeError(error) })
  }

  /** Has the run undo its writes and end with `error`. Returns false if it has none to settle, and can be interrupted. */
  cancel(error: RunError): boolean {
    if (this.#cancelsGracefully) this.#execution.cancel(error)
    return this.#cancelsGracefully
  }

  runAttempt(_key: string, _policy: unknown, attempt: (done: () => void) => void): void {
    attempt(noop)
  }

  idle(wakeAt: number | undefined): void {
    if (wakeAt !== undefined || this.#responders.size > 0) return this.#markIdle(wakeAt ?? Infinity)
    const awaitsReconciliation = this.#unansweredWaitIds.values().some((id) => this.#root.#unknownCalls.has(id))
    const error = new NodeError({
      message: awaitsReconciliation
        ? "A call with an unknown outcome waits for a reconciliation, which an in-memory run cannot receive. Start it on a durable runtime."
        : "The run waits for a decision or a message, and an in-memory run can receive neither. Pass `approve` or `messages`, or start it on a durable runtime.",
    })
    // If only this child failed, its parent could repeat the call that awaits reconciliation.
    if (!this.#execution.cancellation) return (this.#spec.repeatedToolIds ? this.#root : this).#failRun(error)
    // No loop or error route can act on these answers any more, and they let the other writes be undone.
    const waitIds = [...this.#unansweredWaitIds]
    this.#unansweredWaitIds.clear()
    for (const id of waitIds) this.send(Address.wait(id), { outcome: "failed", approved: false })
    if (waitIds.length > 0) this.cancel(error)
    else this.#abortRun(error)
  }

  busy(): void {
    this.#idleUntil = undefined
  }

  #markIdle(until: number): void {
    this.#idleUntil = until
    this.#root.#skipToNextTimer()
  }

  /** When the next timer in this run or a descendant is due, or NaN while any of them has work or awaits `approve`. */
  #getNextTimerAt(): number {
    let at = this.#idleUntil ?? NaN
    for (const { child } of this.#responders.values()) at = Math.min(at, child ? child.#getNextTimerAt() : NaN)
    return at
  }

  #skipToNextTimer(): void {
    const { skipTo }: Partial<SkippingClock> = Context.get(this.#services, Clock.Clock)
    if (!skipTo) return
    nextTick(() => {
      const at = this.#getNextTimerAt()
      if (Number.isFinite(at)) skipTo(at)
    })
  }

  #failRun(error: RunError): void {
    if (!this.cancel(error)) this.#abortRun(error)
  }

  #abortRun(error: RunError): void {
    this.#failure = error
    this.#execution.suspend()
  }

  #forkResponder(wait: Wait, work: Effect.Effect<unknown>, child?: MemoryBackend): void {
    const responder: { fiber?: Fiber.Fiber<unknown>; child?: MemoryBackend } = { child }
    this.#responders.set(wait.id, responder)
    responder.fiber = this.#execution.fork(Effect.andThen(Effect.yieldNow, work))
    responder.fiber.addObserver(() => {
      this.#responders.delete(wait.id)
      this.#root.#skipToNextTimer()
    })
  }

  #startChild(wait: Wait, request: ChildRunRequest): void {
    const { graph, input, isChecked = false, authorizedBlobKeys, isQuiet, traceparent, subject } = request
    const { id } = wait
    const parent = this.#spec
    const { triggerKind } = graph.plan.trigger.node.config
    const context = { ...parent.context, runId: id, triggerKind, traceparent }
    const spec = {
      ...parent,
      id,
      graph,
      input,
      authorizedBlobKeys,
      context,
      isChecked,
      keyPrefix: getStableKey(parent, wait.key),
      forkOverrides: undefined,
      testOverrides: undefined,
      isChild: true,
      repeatedToolIds: request.repeatedToolIds,
    }
    const relay = (event: EventBody) => this.#recorder.emit({ type: "child-event", path: wait.key, runId: id, event })
    const answer = (outcome: Omit<ChildAnswer, "runId">) =>
      this.send(Address.wait(id), { runId: id, ...outcome, failedItems: recorder.failedItemCount })
    const recorder: MemoryRecorder = new MemoryRecorder({
      onEvent: this.#recorder.streams && !isQuiet ? relay : undefined,
      onResult: (output, _nodeId, keys, writes) => answer({ output, vouched: keys, writes }),
    })
    const options = { ...this.#options, messages: undefined }
    const child = new MemoryBackend(spec, this.#services, recorder, options, this.#root)
    child.#isDelegated = this.#isDelegated || subject !== undefined
    const ended = Effect.map(child.execute(spec), ({ status, error }) => {
      if (status !== "completed") answer({ error: storeError(error) })
      else this.#childLateError ??= error
    })
    this.#forkResponder(wait, ended, child)
  }
}

function noop(): void {}
