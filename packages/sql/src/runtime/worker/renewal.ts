import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberHandle from "effect/FiberHandle"
import * as Option from "effect/Option"
import { getMonotonicMs } from "#internal/core"
import type { Lease } from "../../store/claim.ts"
import { RunStore } from "../../store/RunStore.ts"
import type { LeasedRun } from "../lease/LeasedRun.ts"
import type { FailureLog } from "./failure-log.ts"
import type { Takeovers } from "./takeover.ts"

export interface RenewalOptions {
  readonly leaseMs: number
  readonly runs: ReadonlyMap<string, LeasedRun>
  readonly log: FailureLog
  readonly takeovers: Takeovers
  readonly createLease: () => Lease
  readonly listCallbackIds: () => string[]
}

/** Renews a worker's leases three times in each `leaseMs`, and far more often after a failure. */
export const keepRenewingLeases = Effect.fnUntraced(function* (options: RenewalOptions) {
  const { leaseMs, runs, log, takeovers, createLease, listCallbackIds } = options
  const [runStore, clock] = [yield* RunStore, yield* Clock.Clock]
  const intervalMs = leaseMs / 3
  const lockedRenewal = yield* FiberHandle.make()

  /** Returns the runs that were not renewed. */
  const renewRuns = Effect.fnUntraced(function* (leased: readonly LeasedRun[], renew: typeof runStore.renewLeases) {
    if (leased.length === 0) return []
    const lease = createLease()
    const renewedIds = yield* renew(
      leased.map(({ id }) => id),
      lease,
    )
    for (const run of leased) if (renewedIds.has(run.id)) run.leasedUntil = lease.until
    return leased.filter(({ id }) => !renewedIds.has(id))
  })
  /** Waits for the locks of `skipped`. A lease that was computed before a long wait is renewed again. */
  const renewLockedRuns = Effect.fnUntraced(function* (skipped: readonly LeasedRun[]) {
    for (let isStale = true; isStale;) {
      const startedAt = getMonotonicMs(clock)
      // Reading the inbox aborts a run that has another epoch.
      for (const run of yield* renewRuns(skipped, runStore.renewLeases)) run.readInbox()
      isStale = getMonotonicMs(clock) - startedAt > intervalMs
    }
  })
  const renewAll = Effect.gen(function* () {
    const ids = listCallbackIds()
    const [skipped] = yield* Effect.all(
      [
        renewRuns([...runs.values()], runStore.renewUnlockedLeases),
        ids.length > 0 ? runStore.renewCallbackLeases(ids, createLease()) : Effect.void,
      ],
      { concurrency: 2 },
    )
    const open = skipped.filter(({ isClosing }) => !isClosing)
    if (open.length > 0)
      yield* FiberHandle.run(lockedRenewal, log.logFailure(renewLockedRuns(open)), { onlyIfMissing: true })
  })

  for (let delayMs = intervalMs; ;) {
    yield* Effect.sleep(delayMs)
    const startedAt = getMonotonicMs(clock)
    // The timeout moves on from a connection that the network has dropped, and from a lease that a lock has outdated.
    const renewal = yield* Effect.result(Effect.timeoutOption(Effect.catchDefect(renewAll, Effect.fail), intervalMs))
    if (renewal._tag === "Failure") yield* log.report(renewal.failure)
    if (renewal._tag === "Failure" || Option.isNone(renewal.success)) yield* takeovers.postpone
    delayMs = renewal._tag === "Failure" ? leaseMs / 24 : Math.max(startedAt + intervalMs - getMonotonicMs(clock), 1)
  }
}, Effect.scoped)
