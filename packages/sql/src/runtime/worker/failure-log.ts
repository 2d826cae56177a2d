import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { getErrorMessage, getMonotonicMs, logError } from "#internal/core"

const WINDOW_MS = 30_000
const MAX_MESSAGES_PER_WINDOW = 5

export type FailureLog = Effect.Success<typeof makeFailureLog>

/** Logs the failures that a worker retries. An outage fails every poll and commit, so each message appears once in 30 s. */
export const makeFailureLog = Effect.map(Clock.Clock, (clock) => {
  const loggedMessages = new Set<string>()
  let windowEnd = -Infinity

  const report = (error: unknown): Effect.Effect<void> => {
    const now = getMonotonicMs(clock)
    if (now >= windowEnd) {
      loggedMessages.clear()
      windowEnd = now + WINDOW_MS
    }
    const message = getErrorMessage(error)
    if (loggedMessages.has(message) || loggedMessages.size === MAX_MESSAGES_PER_WINDOW) return Effect.void
    loggedMessages.add(message)
    return logError(`Weft's worker will try again. ${message}`)
  }
  /** A worker survives any one failure: the work stays due for the next poll. */
  const logFailure = <E, R>(work: Effect.Effect<unknown, E, R>): Effect.Effect<void, never, R> =>
    work.pipe(Effect.asVoid, Effect.catchDefect(Effect.fail), Effect.catch(report))
  return { report, logFailure }
})
