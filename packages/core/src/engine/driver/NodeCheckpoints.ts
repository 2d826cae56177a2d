import * as Effect from "effect/Effect"
import { reviveError, type RunError, type StoredError, storeError } from "../../values/errors.ts"
import type { Checkpoint } from "../state/checkpoint.ts"
import type { NodeTask } from "./NodeRunners.ts"

/** A node's own progress, and all that its earlier steps did to the rest of the run. */
interface Stored<Progress> {
  readonly progress: Progress
  readonly state?: Checkpoint | undefined
  readonly authorizedBlobKeys: readonly string[]
  readonly failedItemCount: number
  readonly lateError?: StoredError | undefined
}

/** Lets a replay of a long-lived node start from its latest `Progress`, which must be JSON, instead of its first step. */
export class NodeCheckpoints<Progress> {
  readonly #task: NodeTask
  readonly #counter = { failedItemCount: 0 }
  #lateError: StoredError | undefined

  constructor(task: NodeTask) {
    this.#task = task
    task.run.failedItemCounters.set(task.step.path, this.#counter)
  }

  /** Run it when the node ends. */
  readonly close = Effect.sync(() => void this.#task.run.failedItemCounters.delete(this.#task.step.path))

  /** The progress to continue from, or `undefined` if the node must replay from its start. Call it before any step. */
  restore(): Effect.Effect<Progress | undefined> {
    const { run, step } = this.#task
    return Effect.map(run.durable.restoreCheckpoint<Stored<Progress>>(step.path), (stored) => {
      if (!stored) return undefined
      run.state = stored.state ?? run.state
      run.blobs.authorizeKeys(stored.authorizedBlobKeys)
      run.mayHaveUnknownCalls = true
      if (stored.failedItemCount > 0) run.addFailedItems(step.path, stored.failedItemCount)
      if (stored.lateError) this.reportLateError(reviveError(stored.lateError))
      return stored.progress
    })
  }

  /** Call it only while none of the node's steps is in flight. `index` must rise, and be the same on replay. */
  save(index: number, progress: Progress): Effect.Effect<void> {
    const { run, step } = this.#task
    // The step that overran the budget must be replayed, since it fails the run.
    if (run.budgetOverrun) return Effect.void
    return run.durable.saveCheckpoint(step.path, index, {
      progress,
      state: run.state,
      authorizedBlobKeys: run.blobs.listAuthorizedKeys([progress, run.state]),
      failedItemCount: this.#counter.failedItemCount,
      lateError: this.#lateError,
    } satisfies Stored<Progress>)
  }

  reportLateError(error: RunError): void {
    this.#lateError ??= storeError(error)
    this.#task.executor.reportLateError(this.#task.planned, error)
  }
}
