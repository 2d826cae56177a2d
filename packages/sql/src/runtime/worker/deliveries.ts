import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import type { Lease } from "../../store/claim.ts"
import type { RunScope } from "../../store/due-runs.ts"
import { RunStore } from "../../store/RunStore.ts"
import { deliverCallback } from "./callbacks.ts"
import type { FailureLog } from "./failure-log.ts"
import type { Takeovers } from "./takeover.ts"

const MAX_DELIVERIES = 1000
const MAX_CLAIMS_PER_POLL = 256

export interface DeliveryOptions {
  readonly log: FailureLog
  readonly takeovers: Takeovers
  readonly getScope: () => RunScope
  readonly createLease: () => Lease
  readonly onLeased: () => void
  /** More callbacks may be due, and there is room for them. */
  readonly onBacklog: () => void
}

/** The callbacks that one worker is delivering, each in a fiber of the current scope. */
export const makeDeliveries = Effect.fnUntraced(function* (options: DeliveryOptions) {
  const { log, takeovers, getScope, createLease, onLeased, onBacklog } = options
  const runStore = yield* RunStore
  const fibers = yield* FiberMap.make<string>()
  const ids = new Set<string>()
  let hasBacklog = false

  const finishDelivery = (id: string) => {
    ids.delete(id)
    if (hasBacklog) onBacklog()
  }
  const startDue = Effect.gen(function* () {
    const limit = Math.min(MAX_DELIVERIES - ids.size, MAX_CLAIMS_PER_POLL)
    if (limit === 0) return
    const claimed = yield* runStore.claimCallbacks(
      { ...getScope(), excludedIds: [...ids] },
      yield* Clock.currentTimeMillis,
      {
        lease: createLease(),
        expiredBy: takeovers.getExpiredBy(),
        limit,
      },
    )
    hasBacklog = claimed.length === limit
    for (const { id } of claimed) ids.add(id)
    if (claimed.length > 0) onLeased()
    for (const pending of claimed) {
      const onEnd = Effect.sync(() => finishDelivery(pending.id))
      yield* FiberMap.run(fibers, pending.id, Effect.ensuring(log.logFailure(deliverCallback(pending)), onEnd))
    }
    if (hasBacklog) onBacklog()
  })
  const confirmExpiredLeases = Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    if (yield* runStore.hasExpiredCallbackLease(takeovers.getExpiredBy(), now)) yield* takeovers.confirm([])
  })

  return {
    ids: ids as ReadonlySet<string>,
    startDue,
    confirmExpiredLeases,
    awaitEmpty: FiberMap.awaitEmpty(fibers),
    abort: FiberMap.clear(fibers),
  }
})
