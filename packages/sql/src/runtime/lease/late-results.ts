import * as Effect from "effect/Effect"
import { InternalError } from "#internal/core"
import type { StorageError } from "../../db/errors.ts"
import { isDelta } from "../../store/cursors.ts"
import type { StoredWait } from "../../store/waits.ts"
import type { LeasedRun } from "./LeasedRun.ts"

/**
 * Stores what an execution that has lost its lease had not committed: the results of its calls, as evidence, and the
 * text that listeners have received. It fails the run if `error` is permanent.
 */
export function saveLateResults(run: LeasedRun, error: StorageError | undefined): Effect.Effect<void> {
  const { runStore, id } = run
  const evidence = new Map<string, StoredWait["evidence"]>()
  for (const [waitId, { value, error, subject }] of run.journal.unstoredCalls)
    evidence.set(waitId, { output: subject ? (value as { output?: unknown } | undefined)?.output : value, error })
  const text = error ? [] : run.unstoredEvents().filter((event) => isDelta(event) || event.type === "turn-start")

  const writes: Effect.Effect<unknown, StorageError>[] = []
  if (evidence.size > 0) writes.push(runStore.saveEvidence(id, evidence))
  if (text.some(isDelta)) writes.push(runStore.saveLateText(run.fence, text))
  if (error?.permanent) {
    const options = { force: run.claim.status === "compensating" }
    writes.push(runStore.terminateRun(id, new InternalError({ message: error.message }), run.time(), options))
  }
  // If storage is failing, the lease expires and the run is claimed again.
  return Effect.forEach(writes, (write) => Effect.ignore(write), { discard: true })
}
