import * as Effect from "effect/Effect"
import { listWaits } from "../../store/waits.ts"
import { awaitResult } from "./follow.ts"

const FIRST_POLL_MS = 50
const MAX_POLL_MS = 2000

/** The status `waiting` would not do: a run also has it during a retry's delay, and while a child run executes. */
const awaitOpenWait = Effect.fnUntraced(function* (runId: string) {
  for (let delayMs = FIRST_POLL_MS; ; delayMs = Math.min(delayMs * 1.5, MAX_POLL_MS)) {
    yield* Effect.sleep(delayMs)
    if ((yield* listWaits({ runId, limit: 1 })).length > 0) return
  }
})

/**
 * Returns once the run has a result or has failed, once it or a descendant waits for a decision or a message, or after
 * `timeoutMs`. It never fails: the caller then reads the run's status.
 */
export const awaitOutcome = (
  runId: string,
  timeoutMs: number,
): Effect.Effect<void, never, Effect.Services<ReturnType<typeof awaitResult>>> =>
  timeoutMs === 0
    ? Effect.void
    : Effect.raceFirst(awaitResult(runId), awaitOpenWait(runId)).pipe(Effect.timeoutOption(timeoutMs), Effect.ignore)
