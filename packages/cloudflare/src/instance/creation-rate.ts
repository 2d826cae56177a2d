import type { WorkflowBinding } from "../workspace/bindings.ts"
import { RATE_WINDOW_MS, retryOnRateLimit, sleep } from "../workspace/rate-limit.ts"

/** The platform's limit for one Workflow, and for one `createBatch`. */
export const MAX_CREATIONS_PER_SECOND = 100
const MAX_WAIT_MS = 15_000

/** When each recent instance was created. It contains no Promise, so the requests of an isolate can share it. */
const creationTimes = new WeakMap<WorkflowBinding, number[]>()

/** Calls `create`, which creates `count` instances of `workflow`, once the rate limit allows that many. */
export const withCreationRate = <A>(workflow: WorkflowBinding, count: number, create: () => Promise<A>): Promise<A> =>
  retryOnRateLimit(async () => {
    const times = creationTimes.getOrInsert(workflow, [])
    for (const deadline = Date.now() + MAX_WAIT_MS; Date.now() < deadline;) {
      const now = Date.now()
      const blockedUntil = (times.at(count - MAX_CREATIONS_PER_SECOND - 1) ?? 0) + RATE_WINDOW_MS
      if (blockedUntil > now) {
        await sleep(Math.min(blockedUntil, deadline) - now)
        continue
      }
      times.push(...Array<number>(count).fill(now))
      times.splice(0, times.length - MAX_CREATIONS_PER_SECOND)
      return create()
    }
    throw new Error(
      `Other runs used the ${MAX_CREATIONS_PER_SECOND} instance creations per second for ${MAX_WAIT_MS} ms.`,
    )
  })
