import * as Effect from "effect/Effect"
import { StorageError } from "./errors.ts"

/** The last delay repeats. */
const RETRY_DELAYS_MS = [50, 500, 1000]
/** For a platform that limits the queries of one invocation. */
const BOUNDED_RETRY_COUNT = 4

/** Called after each transient failure, with the number of retries so far. It returns whether to retry. */
export type RetryPolicy = (error: StorageError, retryCount: number) => Effect.Effect<boolean>

export const retryBounded: RetryPolicy = (_, retryCount) => Effect.succeed(retryCount < BOUNDED_RETRY_COUNT)
export const retryForever: RetryPolicy = () => Effect.succeed(true)

/** Runs `effect` again after each `StorageError` that is not permanent, for as long as `shouldRetry` allows. */
export const retryTransientErrors = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  shouldRetry: RetryPolicy,
  retryCount = 0,
): Effect.Effect<A, E, R> =>
  Effect.catch(effect, (error) => {
    if (!(error instanceof StorageError) || error.permanent) return Effect.fail(error)
    const delayMs = RETRY_DELAYS_MS[retryCount] ?? RETRY_DELAYS_MS.at(-1)!
    return Effect.flatMap(shouldRetry(error, retryCount), (isRetried) =>
      isRetried ? Effect.delay(retryTransientErrors(effect, shouldRetry, retryCount + 1), delayMs) : Effect.fail(error),
    )
  })
