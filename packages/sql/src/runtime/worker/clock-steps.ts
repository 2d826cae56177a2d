import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { getMonotonicMs } from "#internal/core"
import { RunStore } from "../../store/RunStore.ts"
import type { Takeovers } from "./takeover.ts"

const MIN_STEP_MS = 1000

/** Returns the check that each poll begins with. Due times and leases are stored on the wall clock, which may step. */
export const makeClockCheck = Effect.fnUntraced(function* (queue: string, leaseMs: number, takeovers: Takeovers) {
  const [runStore, clock] = [yield* RunStore, yield* Clock.Clock]
  const now = () => clock.currentTimeMillisUnsafe()
  let offset = now() - getMonotonicMs(clock)
  /** `undefined` until the first check, because the clock may have stepped before this process started. */
  let hasSteppedBack: boolean | undefined

  return Effect.gen(function* () {
    const stepMs = now() - getMonotonicMs(clock) - offset
    offset += stepMs
    if (stepMs < -MIN_STEP_MS) hasSteppedBack = true
    if (Math.abs(stepMs) > MIN_STEP_MS) yield* takeovers.postpone
    hasSteppedBack ??= ((yield* runStore.readLatestRunTime()) ?? 0) > now() + MIN_STEP_MS
    if (hasSteppedBack) yield* runStore.rewindDueTimes(queue, now(), now() + leaseMs)
    hasSteppedBack = false
  })
})
