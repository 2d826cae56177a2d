import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { required } from "#internal/core"
import { listPrunableWorkspaces, type PruneOptions, pruneRuns } from "../../store/deletion/prune.ts"
import { rollUpRuns } from "../run-index/rollup.ts"
import { layerPeriodicTask } from "./periodic-task.ts"

export const RETENTION_OPTION = Schema.optional(Schema.Struct({ olderThanMs: required.nonNegative }))

const MIN_INTERVAL_MS = 100
const MAX_INTERVAL_MS = 3_600_000

/** Prunes the current workspace. The dashboard's sums must include a run before it is deleted. */
export const pruneWorkspace = (retention: PruneOptions, maxRunCount?: number) =>
  Effect.andThen(rollUpRuns(), pruneRuns(retention, maxRunCount))

/** Applies `retention` now, and then ten times in each retention period, at least hourly. */
export const layerRetention = (retention: PruneOptions) =>
  layerPeriodicTask({
    name: "Retention",
    intervalMs: Math.min(Math.max(retention.olderThanMs / 10, MIN_INTERVAL_MS), MAX_INTERVAL_MS),
    listWorkspaces: listPrunableWorkspaces(retention),
    run: pruneWorkspace(retention),
  })
