import * as Effect from "effect/Effect"
import type { LeasedRun } from "./LeasedRun.ts"

/** A timer this close is not worth a release and a replay. */
const SOON_MS = 1000
const CHEAP_REPLAY_ENTRIES = 100
const MS_PER_ENTRY = 0.5
const MAX_IDLE_MS = 30_000
/** While other runs wait for its slot, a run stays for this share of its time, which is still longer than its replay. */
const CONTENDED_SHARE = 0.1
const CONTENTION_POLL_MS = 200

/**
 * Waits for as long as a run that only waits should stay leased, or is `undefined` if it should not. Its lease is released
 * so that it costs no memory. But waking it means a replay, so it first stays for a time in proportion to that replay's
 * cost, and never spends most of its time replaying.
 */
export function createIdleTimeout(run: LeasedRun): Effect.Effect<void> | undefined {
  const { journal, idleState, claim, time, runStore, options } = run
  const isSoon = (idleState?.wakeAt ?? Infinity) - time() < SOON_MS || journal.openChildren > 0
  const replayLength = Math.min(journal.length, run.indexer?.rowCount ?? Infinity)
  const forReplay = replayLength < CHEAP_REPLAY_ENTRIES ? 0 : Math.min(replayLength * MS_PER_ENTRY, MAX_IDLE_MS)
  const timeoutMs = Math.max(forReplay, isSoon ? SOON_MS : 0)
  const { concurrency } = claim.run
  if (!concurrency && !claim.hasRunLimit) return timeoutMs > 0 ? Effect.sleep(timeoutMs) : undefined

  // While it is leased it counts against its concurrency key and its workspace's limit, which its own children may be waiting for.
  if (forReplay === 0) return undefined
  const minimumMs = forReplay * CONTENDED_SHARE
  if (!options.worker) return Effect.sleep(minimumMs)
  const isContended = Effect.orElseSucceed(runStore.hasBlockedRuns(concurrency?.key), () => true)
  return Effect.gen(function* () {
    for (
      let delayMs = minimumMs, remainingMs = timeoutMs;
      remainingMs > 0;
      delayMs = Math.min(delayMs * 2, CONTENTION_POLL_MS)
    ) {
      yield* Effect.sleep(delayMs)
      remainingMs -= delayMs
      if (yield* isContended) return
    }
  })
}
