import { addJitter, getErrorMessage } from "#internal/core"

/** The platform counts per second. The rest is a margin for the time that a request takes to reach it. */
export const RATE_WINDOW_MS = 1100
const MAX_RETRIES = 3

export const sleep = (durationMs: number) => new Promise<void>((resolve) => setTimeout(resolve, durationMs))

/** The platform's errors have no class. 10058 is R2's code for writes to one key. */
const isRateLimitError = (thrown: unknown) =>
  /\b(429|10058)\b|rate.?limit|request rate|too many requests/i.test(getErrorMessage(thrown))

/** Repeats `request` while other invocations use up a rate limit that they share with this one. */
export async function retryOnRateLimit<A>(request: (isRetry: boolean) => Promise<A>): Promise<A> {
  for (let retryCount = 0; ; retryCount++) {
    try {
      return await request(retryCount > 0)
    } catch (thrown) {
      if (retryCount === MAX_RETRIES || !isRateLimitError(thrown)) throw thrown
      await sleep(RATE_WINDOW_MS + addJitter(500 * retryCount))
    }
  }
}
