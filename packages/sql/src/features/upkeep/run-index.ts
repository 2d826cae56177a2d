import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { listUnindexedWorkspaces, updateRunIndex } from "../run-index/upkeep.ts"
import { layerPeriodicTask } from "./periodic-task.ts"

const INTERVAL_MS = 20_000

/** Keeps the run list's and the dashboard's index current. A process that lives only briefly never starts on it. */
export const layerRunIndex = Layer.suspend(() => {
  let passCount = 0
  return layerPeriodicTask({
    name: "Indexing runs",
    delayMs: INTERVAL_MS / 2,
    intervalMs: INTERVAL_MS,
    // The first pass also finds the runs from before an upgrade.
    listWorkspaces: Effect.suspend(() => listUnindexedWorkspaces(passCount++ === 0 ? undefined : 2 * INTERVAL_MS)),
    run: Effect.repeat(updateRunIndex(), { while: (hasMore) => hasMore }),
  })
})
