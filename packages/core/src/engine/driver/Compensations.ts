import * as Effect from "effect/Effect"
import { type Outputs, resolveBindings } from "../../graph/bindings.ts"
import { getHttpToolId } from "../../graph/kinds/http-request.ts"
import { getCompensation, getDescriptor } from "../../graph/schema.ts"
import type { CompletedWrite, WriteLocation } from "../../services/child-run.ts"
import type { CompensationState } from "../../services/events.ts"
import { callTool } from "../../tools/call.ts"
import { getErrorMessage, NodeError, type RunError } from "../../values/errors.ts"
import { StepScope } from "../state/StepScope.ts"
import { withCorrections } from "./corrected-outputs.ts"
import { describeHttpCall, resolveRequest } from "./http-call.ts"
import { findPinnedResult } from "./pins.ts"
import type { NodeTask } from "./NodeRunners.ts"
import type { Run } from "./Run.ts"
import * as StepPath from "../../values/StepPath.ts"

/** A write, with the key of the step of this run that undoes it. */
interface KeyedWrite {
  readonly key: string
  readonly write: CompletedWrite
}

/** Of one step: how many of its writes are left to undo, and what became of the others. */
interface Progress {
  remainingCount: number
  undoneWriteCount: number
  error: string | undefined
}

const MAX_NAMED_FAILURES = 5

/** The writes of one run that have a compensation, in the order in which they completed. A replay lists them again. */
export class Compensations {
  readonly #run: Run
  /** A task stands for a call that failed, and may have taken effect. */
  readonly #writes: (KeyedWrite | NodeTask)[] = []
  readonly #retainedKeys: ReadonlySet<string>

  constructor(run: Run) {
    this.#run = run
    this.#retainedKeys = new Set(run.spec.forkOverrides?.retainedKeys)
  }

  get isEmpty(): boolean {
    return this.#writes.length === 0
  }

  addCompleted(task: NodeTask, output: unknown): void {
    if (this.#isOwnWrite(task)) this.#writes.push(this.#describeWrite(task, output))
  }

  addFailed(task: NodeTask, error: RunError): void {
    if (getDescriptor(task.node.kind).isSingleCall && mayHaveTakenEffect(error) && this.#isOwnWrite(task))
      this.#writes.push(task)
  }

  /** Takes over the writes of the child run that the node at `path` started at `childKey`. */
  addChildWrites(path: string, childKey: string, writes: readonly CompletedWrite[]): void {
    if (this.#retainedKeys.has(childKey)) return
    const location = { runId: this.#run.spec.id, path }
    for (const [index, write] of writes.entries()) {
      const key = StepPath.getUndoKey(childKey, index)
      this.#writes.push({ key, write: { ...write, locations: [...write.locations, location] } })
    }
  }

  /** The writes that took effect, once an operator has reconciled those with an unknown outcome. */
  listWrites(): Effect.Effect<KeyedWrite[]> {
    const resolve = (item: KeyedWrite | NodeTask) =>
      "write" in item
        ? Effect.succeed([item])
        : Effect.map(this.#run.durable.awaitReconciliation(item.step.path), (answer) =>
            answer?.outcome === "succeeded" ? [this.#describeWrite(item, answer.output)] : [],
          )
    return Effect.map(Effect.forEach(this.#writes, resolve), (writes) => writes.flat())
  }

  /** Undoes the writes, last first. Returns a sentence that names those which still stand, if there are any. */
  undoWrites(): Effect.Effect<string | undefined> {
    return Effect.gen({ self: this }, function* () {
      const writes = (yield* this.listWrites()).toReversed()
      const progressById = new Map<string, Progress>()
      const getProgress = ({ runId, path }: WriteLocation) =>
        progressById.getOrInsert(`${runId} ${path}`, { remainingCount: 0, undoneWriteCount: 0, error: undefined })
      for (const { write } of writes) for (const location of write.locations) getProgress(location).remainingCount++

      const failures: string[] = []
      for (const keyed of writes) {
        const { locations, toolId } = keyed.write
        const isReplayed = this.#run.recorder.hadOutcome?.(keyed.key) ?? false
        if (!isReplayed) this.#report(keyed.write, getProgress, true)
        const error = yield* Effect.match(this.#undo(keyed), { onSuccess: () => undefined, onFailure: getErrorMessage })
        for (const progress of locations.map(getProgress)) {
          progress.remainingCount--
          if (error === undefined) progress.undoneWriteCount++
          else progress.error ??= error
        }
        if (error !== undefined) failures.push(`${locations.at(-1)!.path} ("${toolId}": ${error})`)
        this.#report(keyed.write, getProgress, !isReplayed)
      }
      if (failures.length === 0) return undefined
      const more = failures.length > MAX_NAMED_FAILURES ? ` and ${failures.length - MAX_NAMED_FAILURES} more` : ""
      return `Not undone: ${failures.slice(0, MAX_NAMED_FAILURES).join(", ")}${more}.`
    })
  }

  /** A node whose output a fork or a pin supplied has written nothing. */
  #isOwnWrite(task: NodeTask): boolean {
    if (findPinnedResult(task)) return false
    const {
      node,
      step: { path },
    } = task
    const editedOutputs = this.#run.spec.forkOverrides?.outputs ?? {}
    return getCompensation(node) !== undefined && !this.#retainedKeys.has(path) && !Object.hasOwn(editedOutputs, path)
  }

  #describeWrite({ node, outputs, step: { path } }: NodeTask, output: unknown): KeyedWrite {
    const { args, http, execution, toolId = getHttpToolId(http!) } = getCompensation(node)!
    const corrected = withCorrections(outputs, node, this.#run.durable.getCorrections?.(path))
    const withOwn: Outputs = { outputOf: (nodeId) => (nodeId === node.id ? output : corrected.outputOf(nodeId)) }
    const key = StepPath.getUndoKey(path, 0)
    const write = { toolId, http, execution, state: this.#run.state, locations: [{ runId: this.#run.spec.id, path }] }
    try {
      return {
        key,
        write: { ...write, args: http ? resolveRequest(this.#run, http, withOwn) : resolveBindings(args, withOwn) },
      }
    } catch (thrown) {
      return { key, write: { ...write, problem: `config.compensation: ${getErrorMessage(thrown)}` } }
    }
  }

  #undo({
    key,
    write: { toolId, http, args, execution, state, problem },
  }: KeyedWrite): Effect.Effect<unknown, RunError> {
    const run = this.#run
    return Effect.flatMap(run.durable.compute(run.getIdempotencyKey(key)), (idempotencyKey) =>
      callTool(run, {
        ...(http && describeHttpCall(run, http, execution)),
        key,
        toolId,
        args,
        execution,
        undoIntent: { kind: "reconciliation", toolId, summary: undefined, idempotencyKey },
        // A step in code reads the state as it was when its write completed.
        around: (attempt) =>
          problem === undefined
            ? Effect.provideService(attempt, StepScope, { state, mayWrite: false, batches: [], warn() {} })
            : Effect.fail(new NodeError({ message: problem })),
      }),
    )
  }

  #report({ toolId, locations }: CompletedWrite, getProgress: (location: WriteLocation) => Progress, isNew: boolean) {
    const { recorder } = this.#run
    for (const location of locations) {
      const { remainingCount, undoneWriteCount, error } = getProgress(location)
      const status = remainingCount > 0 ? "running" : error === undefined ? "completed" : "failed"
      const state: CompensationState = { status, toolId, undoneWriteCount, error }
      recorder.setCompensation?.(location, state)
      if (isNew && location === locations.at(-1)) recorder.emit({ type: "compensation", path: location.path, ...state })
    }
  }
}

function mayHaveTakenEffect(error: RunError): boolean {
  if (error._tag === "ToolError") return error.mayHaveRun === true
  return error._tag !== "ToolDeniedError"
}
