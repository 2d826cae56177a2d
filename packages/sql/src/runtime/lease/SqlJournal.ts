import {
  Address,
  addUsage,
  type ChildRunRequest,
  createWaitEndEvent,
  describeWait,
  getMeteredUsage,
  type Entry,
  type Journal,
  type Message,
  nextTick,
  NO_USAGE,
  RunCancelledError,
  type RunError,
  type StepPolicy,
  type Turn,
  type Usage,
  type Wait,
  type WaitEnding,
} from "#internal/core"
import type { Change } from "../../store/changes.ts"
import { startChild } from "./children.ts"
import type { LeasedRun } from "./LeasedRun.ts"

function noop(): void {}

/** A commit is built in one event loop iteration, so a run that has buffered more than this waits for it. */
export const MAX_BUFFERED_CHANGES = 2000

/** The journal of one execution, which buffers its changes in the run's `Writer`. */
export class SqlJournal implements Journal {
  readonly history: Journal["history"]
  /** The outcomes of permitted calls that are not stored yet, by call intent id. */
  readonly unstoredCalls = new Map<string, Entry>()
  /** How many outcomes this execution has read or stored. */
  length: number
  openChildren: number
  readonly #run: LeasedRun
  readonly #usage = new Map<string, Usage>()
  readonly #enclosures = new Set<() => void>()
  #closedCallIntent: Wait | undefined
  #resumeDriver: (() => void) | undefined

  constructor(run: LeasedRun) {
    this.#run = run
    const { entries, waits, replayIndex, indexedEntryCount } = run.claim
    this.history = { entries, waits, isPartial: replayIndex !== undefined }
    this.length = this.history.entries.length
    this.openChildren = this.history.waits.filter(({ request }) => request.kind === "child").length
    for (const [modelId, usage] of replayIndex?.usage ?? []) this.#usage.set(modelId, usage)
    for (const entry of entries.slice(indexedEntryCount)) this.#addUsage(entry)
  }

  append(entry: Entry): void {
    const { writer, timeline, claim } = this.#run
    timeline.append(entry)
    this.#run.recorder.emitAgentEvents(entry)
    // `recoveries` counts consecutive worker crashes without a new journal entry.
    if (this.length++ === this.history.entries.length && claim.recoveries > 0) writer.add({ type: "resetRecoveries" })
    const total = this.#addUsage(entry)
    if (total) writer.add({ type: "setUsage", ...total })

    const intent = this.#closedCallIntent
    if (intent?.key !== entry.key) return
    this.unstoredCalls.set(intent.id, entry)
    writer.commit(() => this.unstoredCalls.delete(intent.id))
  }

  writeCallIntent(intent: Wait, done: () => void): void {
    this.openWait(intent)
    // If the commit took longer than the lease, an operator may already have reconciled the call as not made.
    this.commit(() => this.#run.ensureLease(done))
  }

  confirmLease(done: () => void): void {
    this.#run.ensureLease(done)
  }

  openWait(wait: Wait): void {
    const { writer, recorder, id: runId } = this.#run
    const { id, request } = wait
    writer.add({ type: "openWait", wait, at: this.#run.time() })
    if (request.kind === "child") this.#startChild(wait, request as ChildRunRequest)
    const info = describeWait(runId, wait)
    if (info) recorder.emit({ type: "wait", wait: info }, true)
    if (info && info.kind !== "event") recorder.enqueueCallback("onWait", id)
  }

  closeWait(wait: Wait, ending: WaitEnding, consumed: readonly Message[]): void {
    if (wait.held) this.#closedCallIntent = wait
    if (wait.request.kind === "child") this.openChildren--
    this.markRead(consumed)
    this.#run.writer.add({ type: "closeWait", wait, ending })
  }

  waitEnded(wait: Wait, ending: WaitEnding, messages: readonly Message[]): void {
    const event = createWaitEndEvent(wait, ending, messages)
    if (event) this.#run.recorder.emit(event)
  }

  markRead(messages: readonly Message[]): void {
    if (messages.length > 0) this.#run.writer.add({ type: "markRead", messageIds: messages.map(({ id }) => id) })
  }

  commit(done: () => void): void {
    this.#run.writer.commit(done)
  }

  applyBackpressure(resume: () => void): void {
    const { writer, isClosing } = this.#run
    if (isClosing || writer.bufferedCount <= MAX_BUFFERED_CHANGES) return resume()
    this.#resumeDriver = resume
    writer.commit(() => this.#endBackpressure())
  }

  expire(wait: Wait, done: () => void): void {
    const { id, key, request } = wait
    const { writer } = this.#run
    writer.add({ type: "expireWait", waitId: id })
    if (request.kind === "child") {
      const message = `Child run ${id} was cancelled: it exceeded execution.timeoutMs of the parent step "${key}".`
      this.cancelChild(wait, new RunCancelledError({ message }))
    }
    writer.commit(() => this.#run.readInbox(done))
  }

  cancelChild({ id }: Wait, error: RunError): void {
    const { writer, time } = this.#run
    writer.add({ type: "cancelChild", childId: id, error, at: time() })
    writer.commit(() => {})
  }

  requireFullHistory(): void {
    this.#run.writer.add({ type: "setReplayIndex", index: undefined })
  }

  /** Adds a new replay index to the `changes` of a batch, if one is due. */
  addReplayIndex(changes: Change[]): Change[] {
    const index = this.#run.indexer?.takeIndex()
    if (index) changes.push({ type: "setReplayIndex", index: { ...index, usage: [...this.#usage] } })
    return changes
  }

  abandonChild({ id }: Wait): void {
    const { writer, time } = this.#run
    writer.add({
      type: "sendMessage",
      recipientId: id,
      address: Address.abandon,
      payload: undefined,
      dedupeKey: "once",
      at: time(),
    })
    writer.commit(() => {})
  }

  runAttempt(key: string, policy: StepPolicy, attempt: (done: () => void) => void): void {
    const run = this.#run
    const { runAttempt } = run.options
    if (!runAttempt) return run.ensureLease(() => attempt(noop))
    runAttempt(key, policy, (done) => {
      if (run.isClosing) return done()
      this.#enclosures.add(done)
      const leave = () => {
        if (this.#enclosures.delete(done)) done()
      }
      run.ensureLease(() => attempt(leave))
    })
  }

  /** Releases the concurrency slots of in-flight attempts after the lease is lost. */
  close(): void {
    for (const done of this.#enclosures) if (this.#enclosures.delete(done)) done()
    this.#endBackpressure()
  }

  idle(wakeAt: number | undefined): void {
    this.#run.markIdle(wakeAt)
  }

  busy(): void {
    this.#run.markActive()
  }

  #endBackpressure(): void {
    if (this.#resumeDriver) nextTick(this.#resumeDriver)
    this.#resumeDriver = undefined
  }

  #startChild(wait: Wait, request: ChildRunRequest): void {
    const { writer, runStore, claim } = this.#run
    this.openChildren++
    writer.add(startChild(runStore, claim.run, wait, request, this.#run.time()))
  }

  /** Adds a turn's tokens to its model's total, and returns the total. */
  #addUsage({ subject, value, error }: Entry) {
    if (subject?.type !== "turn" || error) return undefined
    const { modelId = subject.modelId } = value as Turn
    const total = addUsage(this.#usage.get(modelId) ?? NO_USAGE, getMeteredUsage(value as Turn))
    this.#usage.set(modelId, total)
    return { modelId, usage: total }
  }
}
