import * as Context from "effect/Context"
import {
  type CallbackName,
  callObserver,
  type ChildAnswer,
  type CompensationState,
  type Entry,
  type EventBody,
  Host,
  type PlanEdge,
  Recorder,
  type RunError,
  type RunOutcome,
  type RunStatus,
  type StepRecord,
  type StoredError,
  storeError,
  toAgentEvents,
  toStored,
  type WriteLocation,
} from "#internal/core"
import type { Change } from "../../store/changes.ts"
import { isDelta } from "../../store/cursors.ts"
import { RELAY } from "../../store/inbox.ts"
import { withArtifacts } from "./artifacts.ts"
import type { LeasedRun } from "./LeasedRun.ts"

type RecorderService = Recorder["Service"]

/** Records a leased run's trace and status changes, and notifies its parent and its host. */
export class SqlRecorder implements RecorderService {
  readonly streams = true
  /** Whether the run's result or failure is stored. */
  isSettled: boolean
  readonly #run: LeasedRun
  readonly #host: Host["Service"]
  /** The host's own `Recorder`, if it provides one. */
  readonly #observer: RecorderService | undefined
  /** Steps that ended in an earlier execution, which `#observer` has received already. */
  readonly #replayedSteps = new Set<StepRecord>()
  #storedKeys: ReadonlySet<string> | undefined
  #status: RunStatus
  #storedStatus: RunStatus
  /** How many callbacks were enqueued, how many of them the latest batch includes, and how many `onCallback` has covered. */
  #callbackCount = 0
  #writtenCallbackCount = 0
  #announcedCallbackCount = 0
  #failedItemCount = 0
  #storedFailedItemCount = 0
  #result: { readonly output: unknown } | undefined

  constructor(run: LeasedRun, services: Context.Context<Host>) {
    this.#run = run
    this.#host = Context.get(services, Host)
    this.#observer = Context.getOrUndefined(services, Recorder)
    this.#status = this.#storedStatus = run.claim.status
    this.isSettled = run.claim.hasResult
  }

  started(step: StepRecord, via: readonly PlanEdge[]): boolean {
    this.#run.writer.scheduleFlush()
    if (this.#observer && this.hadEnded(step.path)) this.#replayedSteps.add(step)
    else this.#notifyObserver("started", step, via)
    return this.#run.timeline.started(step, via)
  }

  finished(step: StepRecord): void {
    this.#run.writer.scheduleFlush()
    this.#run.timeline.finished(step)
    if (!this.#replayedSteps.delete(step)) this.#notifyObserver("finished", step)
  }

  hadEnded(path: string): boolean {
    return this.#run.claim.steps.get(path) === "ended"
  }

  hadOutcome(key: string): boolean {
    return (this.#storedKeys ??= new Set(this.#run.claim.entries.map(({ key }) => key))).has(key)
  }

  beginCompensation(cause: RunError): void {
    if (this.#status === "compensating") return
    this.#setStatus((this.#storedStatus = "compensating"))
    this.#run.writer.add({ type: "beginCompensation", failure: storeError(cause) })
    this.#run.writer.commit(() => {})
    this.#notifyObserver("beginCompensation", cause)
  }

  setCompensation(location: WriteLocation, state: CompensationState): void {
    this.#run.writer.add({ type: "setCompensation", location, state })
  }

  whenStored(done: () => void): void {
    this.#run.writer.afterNextWrite(done)
  }

  setFailedItemCount(count: number): void {
    this.#failedItemCount = count
    this.#notifyObserver("setFailedItemCount", count)
  }

  emit(event: EventBody, mustBeStored = false): void {
    const { writer, timeline } = this.#run
    if (isDelta(event)) writer.scheduleTextFlush()
    else writer.scheduleFlush()
    timeline.emit(event, mustBeStored)
    if (this.#observer) this.#notifyObserver("emit", event)
  }

  /** The timeline derives an entry's agent events when it is read, so only the host's recorder needs them now. */
  emitAgentEvents(entry: Entry): void {
    if (this.#observer?.streams) for (const event of toAgentEvents(entry)) this.#notifyObserver("emit", event)
  }

  result(...[output, outputNodeId, authorizedBlobKeys, writes]: Parameters<RecorderService["result"]>): void {
    if (this.isSettled) return
    const { writer, timeline } = this.#run
    this.#result = { output }
    writer.add({ type: "setOutput", output, outputNodeId })
    timeline.emit({ type: "output", output }, true)
    this.#notifyObserver("result", output, outputNodeId, authorizedBlobKeys)
    this.#report({ output, vouched: authorizedBlobKeys, writes }, "onRunComplete")
  }

  /** Moves between `running` and `waiting`. A run that has its result stays `done` through both. */
  setActivity(status: "running" | "waiting"): void {
    if (this.#status === "running" || this.#status === "waiting") this.#setStatus(status)
  }

  /** Writes the end of the run. If the result came in the same tick, they share a commit and the run is never `done`. */
  finish({ status, error, failedItems }: RunOutcome): void {
    const { writer, timeline, claim } = this.#run
    const failure = error && storeError(error)
    if (failure) timeline.emit({ type: "error", error: failure }, true)
    this.#storedStatus = status
    this.#setStatus(status)
    writer.add({ type: "finish", status, failure, failedItems, at: this.#run.time() })
    // A run that overran its budget after its result has reported already.
    if (status !== "completed" && !this.#result && !claim.hasResult)
      this.#report({ error: failure }, status === "failed" ? "onRunFailed" : "onRunCancelled")
  }

  /** Stores a host callback in the same commit as the transition that causes it. */
  enqueueCallback(callback: CallbackName, id: string): void {
    if (!this.#host.listensTo(callback)) return
    const { writer, options, time } = this.#run
    writer.add({ type: "enqueueCallback", id, callback, at: time() })
    // Many waits may open in one commit.
    const count = ++this.#callbackCount
    writer.commit(() => {
      if (count <= this.#announcedCallbackCount) return
      this.#announcedCallbackCount = this.#writtenCallbackCount
      options.onCallback()
    })
  }

  /** Returns the changes that are computed once for each batch: status, failed item count and relayed events. */
  takeStatusChanges(): Change[] {
    const { timeline, id, claim, time } = this.#run
    const changes: Change[] = []
    this.#writtenCallbackCount = this.#callbackCount
    if (this.#result && (this.#status === "running" || this.#status === "waiting")) this.#setStatus("done")
    if (this.#status !== this.#storedStatus) changes.push({ type: "setStatus", status: this.#status })
    this.#storedStatus = this.#status
    if (this.#failedItemCount > this.#storedFailedItemCount)
      changes.push({ type: "setFailedItemCount", count: this.#failedItemCount })
    this.#storedFailedItemCount = this.#failedItemCount

    // The parent may be suspended, or in another process, so the events travel as a message.
    const { parentRunId, settings } = claim.run
    const events =
      settings.relayAs === undefined ? [] : timeline.listUnwrittenEvents().filter(({ type }) => type !== "output")
    if (events.length === 0) return changes
    const payload = events.map((event) => ({
      type: "child-event",
      path: settings.relayAs,
      runId: id,
      event: withArtifacts(id, event),
    }))
    const dedupeKey = `${id}:${events.at(-1)!.cursor}`
    return [
      ...changes,
      { type: "sendMessage", recipientId: parentRunId!, address: RELAY, payload, dedupeKey, at: time() },
    ]
  }

  #notifyObserver<Method extends Exclude<keyof RecorderService, "streams">>(
    method: Method,
    ...args: Parameters<NonNullable<RecorderService[Method]>>
  ): void {
    const observer = this.#observer
    if (observer?.[method]) callObserver(`Recorder.${method}`, () => Reflect.apply(observer[method]!, observer, args))
  }

  #setStatus(status: RunStatus): void {
    if (status === this.#status) return
    this.#status = status
    this.#run.timeline.emit({ type: "status", status }, status !== "running")
  }

  /** A child answers its parent. Only a run that the host started calls the host back. */
  #report(answer: Omit<ChildAnswer, "runId">, callback: CallbackName): void {
    const { writer, id, claim, time } = this.#run
    const failedItems = this.#failedItemCount || undefined
    if (claim.run.parentRunId)
      writer.add({ type: "answerParent", answer: { runId: id, ...answer, failedItems }, at: time() })
    else this.enqueueCallback(callback, id)
    writer.commit(() => this.#notifyWatchers(answer.error))
  }

  #notifyWatchers(failure: StoredError | undefined): void {
    this.isSettled = true
    const watchers = this.#run.runStore.live.getWatchers(this.#run.id)
    if (!watchers) return this.#run.announceSettled()
    for (const watcher of watchers) {
      // A copy, since the run may go on using the value.
      const output = toStored(this.#result?.output, "result")
      watcher.onSettled?.({
        status: this.#storedStatus,
        hasResult: this.#result !== undefined,
        output,
        failure,
        failedItems: this.#failedItemCount,
      })
    }
  }
}
