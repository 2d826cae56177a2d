import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type { RunEvent } from "weft-sdk/engine"
import { type Claim, CURSORS_PER_EPOCH, type RunStore, withArtifacts } from "#internal/sql"
import type { GraphWorkflowParams, WeftEnv } from "../workspace/bindings.ts"
import { getRoom } from "./connection.ts"

/** Events as they happen, stored or not. `after` is the cursor before them, or the start of their epoch. */
export interface LiveEvents {
  readonly after: number
  readonly events: readonly RunEvent[]
}

/** The room method that a Workflow instance calls. */
export interface RoomPublisher {
  /** With no events, signals that D1 has new rows. Returns the number of open sockets. */
  publish(live?: LiveEvents): Promise<number>
}

const INITIAL_PUSH_INTERVAL_MS = 30
const SLOW_PUSH_INTERVAL_MS = 1000
/** Each push is a subrequest, so the push interval grows after this many pushes. */
const INITIAL_PUSH_COUNT = 2000
/** Events beyond this count are dropped, and the room reads them from D1. */
const MAX_PENDING_EVENTS = 400
const PUSH_TIMEOUT_MS = 2000

/** Pushes a run's events to its room. The run never waits for that, and after a failed push the room reads D1. */
export class RoomFeed {
  readonly #env: WeftEnv
  readonly #run: GraphWorkflowParams
  #after = 0
  #pending: RunEvent[] = []
  #pushCount = 0
  #isPushing = false
  readonly #pauseEnded = Latch.makeUnsafe()

  constructor(env: WeftEnv, run: GraphWorkflowParams) {
    this.#env = env
    this.#run = run
  }

  /** Feeds the room from one execution. Returns a function that unsubscribes. */
  follow({ live }: RunStore["Service"], { run, epoch }: Claim): () => void {
    this.#after = epoch * CURSORS_PER_EPOCH
    this.#pending = []
    const onEvent = (event: RunEvent) => {
      if (this.#pending.push(withArtifacts(run.id, event)) > MAX_PENDING_EVENTS)
        this.#after = this.#pending.shift()!.cursor
      if (this.#isPushing) return
      this.#isPushing = true
      // Events arrive in bursts, so wait to send a whole burst in one push.
      queueMicrotask(() => Effect.runFork(this.#pushPendingEvents))
    }
    const stop = live.watch(run.id, { onEvent, onStale() {} })
    return () => {
      stop()
      this.#pauseEnded.openUnsafe()
    }
  }

  /** Makes the room read the remaining events from D1, including a cancellation. */
  close(): Effect.Effect<void> {
    this.#pending = []
    return Effect.asVoid(this.#publish())
  }

  readonly #pushPendingEvents = Effect.gen({ self: this }, function* () {
    while (this.#pending.length > 0) {
      const live = { after: this.#after, events: this.#pending }
      this.#after = live.events.at(-1)!.cursor
      this.#pending = []
      const isFast = (yield* this.#publish(live)) > 0 && ++this.#pushCount < INITIAL_PUSH_COUNT
      this.#pauseEnded.closeUnsafe()
      yield* Effect.timeoutOption(this.#pauseEnded.await, isFast ? INITIAL_PUSH_INTERVAL_MS : SLOW_PUSH_INTERVAL_MS)
    }
    this.#isPushing = false
  })

  #publish(live?: LiveEvents): Effect.Effect<number> {
    // A stub that has failed once stays broken, so each push creates a new one.
    const push = Effect.tryPromise(() => (getRoom(this.#env, this.#run) as unknown as RoomPublisher).publish(live))
    return Effect.orElseSucceed(Effect.timeout(push, PUSH_TIMEOUT_MS), () => 0)
  }
}
