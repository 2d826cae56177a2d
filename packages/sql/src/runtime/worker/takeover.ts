import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import { getMonotonicMs } from "#internal/core"
import { RunStore } from "../../store/RunStore.ts"
import type { FailureLog } from "./failure-log.ts"

export type Takeovers = Effect.Success<ReturnType<typeof makeTakeovers>>

/**
 * Decides which expired leases a worker may take over. A lease also expires when storage is locked or down, or when the
 * clock steps forward. So it is taken only once storage has accepted a write, and its owner has had time to renew it.
 */
export const makeTakeovers = Effect.fnUntraced(function* (leaseMs: number, log: FailureLog, onConfirmed: () => void) {
  const [runStore, clock] = [yield* RunStore, yield* Clock.Clock]
  const confirmation = yield* FiberHandle.make()
  let expiredBy = 0
  /** On the monotonic clock. */
  let notBefore = -Infinity

  const confirm = Effect.fnUntraced(function* (runIds: readonly string[]) {
    const now = clock.currentTimeMillisUnsafe()
    const delayMs = notBefore - getMonotonicMs(clock)
    if (delayMs > 0) yield* Effect.sleep(delayMs)
    yield* runStore.probeLeases(runIds, now)
    yield* Effect.sleep(leaseMs / 6)
    expiredBy = now
    onConfirmed()
  })

  return {
    /** A lease that had expired by this time may be taken over. */
    getExpiredBy: () => expiredBy,
    /** Starts to confirm the leases that have expired by now, among them those of `runIds`. */
    confirm: (runIds: readonly string[]) =>
      Effect.asVoid(FiberHandle.run(confirmation, log.logFailure(confirm(runIds)), { onlyIfMissing: true })),
    /** Storage has failed or the clock has stepped, so every owner gets a whole renewal interval more. */
    postpone: Effect.suspend(() => {
      expiredBy = 0
      notBefore = getMonotonicMs(clock) + leaseMs / 3
      return FiberHandle.clear(confirmation)
    }),
  }
})
