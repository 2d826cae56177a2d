import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { toStored } from "../values/json.ts"
import * as StepPath from "../values/StepPath.ts"
import type { Entry, Journal } from "./Journal.ts"
import type { Sequencer } from "./Sequencer.ts"

function noop(): void {}

/** The checkpoints of one execution. Each is an outcome, so a replay that skips to it keeps the order of all others. */
export class Checkpoints {
  /** Whether this execution has started a node from a checkpoint. */
  hasSkipped = false
  readonly #sequencer: Sequencer
  readonly #store: (key: string, value: unknown) => void
  readonly #storedKeys = new Set<string>()
  /** Empty unless the history is partial. */
  readonly #latestKeys = new Map<string, string>()

  constructor(history: Journal["history"], sequencer: Sequencer, store: (key: string, value: unknown) => void) {
    this.#sequencer = sequencer
    this.#store = store
    for (const { key } of history.entries) {
      const path = StepPath.findCheckpointOwner(key)
      if (path === undefined) continue
      this.#storedKeys.add(key)
      if (history.isPartial) this.#latestKeys.set(path, key)
    }
  }

  save(path: string, index: number, state: unknown): Effect.Effect<void> {
    const key = StepPath.getCheckpointKey(path, index)
    return Effect.callback((resume) => {
      const finish = () => resume(Effect.void)
      if (this.#storedKeys.has(key)) return this.#sequencer.expect(key, finish, noop)
      // An outcome that precedes the checkpoint in the journal would be skipped without having had its effect.
      if (this.#sequencer.isReplaying || this.#sequencer.hasQueuedOutcome(path)) return finish()
      const stored = Result.try(() => toStored(state, "checkpoint"))
      if (Result.isFailure(stored)) return finish()
      this.#sequencer.expect(key, finish, noop)
      this.#store(key, stored.success)
    })
  }

  restore<State>(path: string): Effect.Effect<State | undefined> {
    const key = this.#latestKeys.get(path)
    if (key === undefined) return Effect.undefined
    this.hasSkipped = true
    return Effect.callback((resume) =>
      this.#sequencer.expect(key, ({ value }: Entry) => resume(Effect.succeed(value as State)), noop),
    )
  }
}
