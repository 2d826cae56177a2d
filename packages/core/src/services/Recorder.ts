import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as Struct from "effect/Struct"
import type { PlanEdge } from "../graph/plan.ts"
import type { NodeKind } from "../graph/schema.ts"
import type { RunError, StoredError } from "../values/errors.ts"
import { callObserver } from "../values/observer.ts"
import type { BranchResult } from "../graph/decisions.ts"
import type { CompletedWrite, WriteLocation } from "./child-run.ts"
import type { CompensationState, EventBody, LogLevel, StepStatus } from "./events.ts"

/** What one node did, for one item or pass. */
export interface StepRecord {
  /** Each enclosing iteration's id and index, then the node's id, joined by `/`. */
  readonly path: string
  readonly nodeId: string
  readonly nodeKind: NodeKind
  readonly sequence: number
  readonly parentNodeId?: string | undefined
  readonly itemIndex?: number | undefined
  readonly input: unknown
  startedAt: number
  status: StepStatus
  output?: unknown
  meta?: Record<string, unknown> | undefined
  branchResult?: BranchResult | undefined
  error?: string | undefined
  /** Set if the failure followed an error edge. `output` is then `{ error, input }`. */
  failure?: StoredError | undefined
  /** Set on the trigger of a loop's pass, whose value is stored: deriving it would take every earlier pass. */
  isPassInput?: true
  /** Set once the run has begun to undo the step, or the writes of its child run. */
  compensation?: CompensationState | undefined
  attempts?: number | undefined
  finishedAt?: number | undefined
}

/** A line that a run logged, such as a progress note. */
export interface LogRecord {
  readonly level: LogLevel
  readonly message: string
  readonly nodeId?: string | undefined
  readonly nodeKind?: NodeKind | undefined
  readonly sequence?: number | undefined
  readonly ts: number
}

/** Records a run's trace. A replay reports its nodes again, so a recorder that stores them skips those it has. */
export class Recorder extends Context.Service<
  Recorder,
  {
    /** Whether streamed text has somewhere to go. */
    readonly streams: boolean
    /** The driver keeps updating `step` until it calls `finished`. Returns false if the start was recorded before. */
    started(step: StepRecord, via: readonly PlanEdge[]): boolean
    finished(step: StepRecord): void
    /** For a recorder that stores: whether an earlier execution stored the end of the step that is about to start. */
    hadEnded?(path: string): boolean
    /** For a recorder that stores: calls back once all that it has received is durable. */
    whenStored?(done: () => void): void
    /** How many items have failed so far, those of child runs included. A replay counts them again from zero. */
    setFailedItemCount?(count: number): void
    /** For a recorder that stores: whether an earlier execution stored an outcome for `key`. */
    hadOutcome?(key: string): boolean
    /** The run has failed or was cancelled with `cause`, and is about to undo its writes. */
    beginCompensation?(cause: RunError): void
    /** For a recorder that stores: the new state of a step, which may belong to a descendant of the run. */
    setCompensation?(location: WriteLocation, state: CompensationState): void
    emit(event: EventBody): void
    /** The first Output was reached. A child run with a compensation reports that when it ends, with its `writes`. */
    result(
      output: unknown,
      outputNodeId: string,
      authorizedBlobKeys: readonly string[],
      writes?: readonly CompletedWrite[],
    ): void
  }
>()("weft/Recorder") {
  /** Keeps the trace in `recorder`, which a test can then read. */
  static readonly layerMemory = (recorder: Recorder["Service"] = new MemoryRecorder()) =>
    Layer.succeed(Recorder, recorder)
}

/**
 * A step without the values that other steps contain already. Its input, a tool's arguments, an agent's turns and
 * the output of a node that only forwards all follow from the graph, so each value is stored once.
 */
export type ReducedStep = Omit<StepRecord, "input"> & {
  /** Which incoming edges were live, by index, where the graph does not determine that. */
  readonly via?: readonly number[] | undefined
}

/** The timeline's event for a step's start. */
export const createNodeStartEvent = ({ path, nodeId, nodeKind }: Omit<StepRecord, "input">): EventBody => ({
  type: "node-start",
  path,
  nodeId,
  nodeKind,
})

/** The timeline's event for a step's end. */
export function createNodeEndEvent(step: Omit<StepRecord, "input">): EventBody {
  const { path, nodeId, nodeKind, status, error, branchResult, startedAt, finishedAt = startedAt } = step
  return {
    type: "node-end",
    path,
    nodeId,
    nodeKind,
    status,
    error,
    decision: branchResult?.result,
    durationMs: finishedAt - startedAt,
  }
}

type RecorderService = Recorder["Service"]

export interface RecorderListeners {
  readonly onEvent?: ((event: EventBody) => void) | undefined
  readonly onResult?: RecorderService["result"]
  /** Another recorder, which receives every call too. */
  readonly also?: RecorderService | undefined
}

/** Keeps a run's steps and logs in arrays, and forwards its events. */
export class MemoryRecorder implements RecorderService {
  readonly steps: StepRecord[] = []
  readonly logs: LogRecord[] = []
  readonly streams: boolean
  failedItemCount = 0
  readonly #also: RecorderListeners["also"]
  readonly #onEvent: RecorderListeners["onEvent"]
  readonly #onResult: RecorderListeners["onResult"]
  /** Built for the first compensation, after which no node starts. */
  #stepsByPath: Map<string, StepRecord> | undefined

  constructor({ also, onEvent, onResult }: RecorderListeners = {}) {
    this.#also = also
    this.#onEvent = onEvent && ((event) => callObserver("onEvent", () => onEvent(event)))
    this.#onResult = onResult
    this.streams = onEvent !== undefined || (also?.streams ?? false)
  }

  started(step: StepRecord, via: readonly PlanEdge[]): boolean {
    this.steps.push(step)
    if (this.#also) callObserver("Recorder.started", () => this.#also!.started(step, via))
    this.#onEvent?.(createNodeStartEvent(step))
    return true
  }

  finished(step: StepRecord): void {
    if (this.#also) callObserver("Recorder.finished", () => this.#also!.finished(step))
    this.#onEvent?.(createNodeEndEvent(step))
  }

  setFailedItemCount(count: number): void {
    this.failedItemCount = count
    if (this.#also) callObserver("Recorder.setFailedItemCount", () => this.#also!.setFailedItemCount?.(count))
  }

  beginCompensation(): void {
    this.emit({ type: "status", status: "compensating" })
  }

  emit(event: EventBody): void {
    if (event.type === "compensation") {
      const step = (this.#stepsByPath ??= new Map(this.steps.map((step) => [step.path, step]))).get(event.path)
      if (step) step.compensation = Struct.omit(event, ["type", "path"])
    }
    if (event.type === "log") {
      const { level, message, nodeId, nodeKind, sequence } = event
      this.logs.push({ level, message, nodeId, nodeKind, sequence, ts: Date.now() })
    }
    if (this.#also) callObserver("Recorder.emit", () => this.#also!.emit(event))
    this.#onEvent?.(event)
  }

  result(...[output, outputNodeId, authorizedBlobKeys, writes]: Parameters<RecorderService["result"]>): void {
    if (this.#also) callObserver("Recorder.result", () => this.#also!.result(output, outputNodeId, authorizedBlobKeys))
    this.#onEvent?.({ type: "output", output })
    this.#onResult?.(output, outputNodeId, authorizedBlobKeys, writes)
  }
}
