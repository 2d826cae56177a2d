import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { logError } from "#internal/core"
import { deliverCallback, RunStore } from "#internal/sql"

/** Delivers the due callbacks of a run concurrently, so that one that hangs delays no other. */
export const deliverCallbacks = Effect.fnUntraced(
  function* (runId: string) {
    const callbacks = yield* (yield* RunStore).claimCallbacks({ runId }, yield* Clock.currentTimeMillis)
    yield* Effect.forEach(callbacks, deliverCallback, { concurrency: "unbounded", discard: true })
  },
  Effect.catch((error) => logError(`A callback was not delivered, and will be retried. ${error.message}`)),
)
