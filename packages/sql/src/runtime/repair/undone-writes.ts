// A write that was undone is made again as a new call, and so is all that follows it.
import * as Effect from "effect/Effect"
import { type CompensationState, StepPath, yieldToEventLoop } from "#internal/core"
import type { StorageError } from "../../db/errors.ts"
import type { Relative } from "../../store/family.ts"
import { RunStore } from "../../store/RunStore.ts"
import type { SourceRun } from "../../store/source-runs.ts"
import { getStoredStableKey } from "../../store/StoredRun.ts"
import { listChildren } from "./calls.ts"
import type { Repeat } from "./repeated-writes.ts"

/** A compensation that was still running when its run was forced to end may have taken effect. */
const mayBeUndone = (state: CompensationState | undefined) =>
  state !== undefined && (state.status === "running" || state.undoneWriteCount > 0)

/** The paths of the nodes of `sourceRun` with an undone write, also in a child run whose key `includesChild` selects. */
const listOwnUndonePaths = Effect.fnUntraced(function* (
  runStore: RunStore["Service"],
  sourceRun: SourceRun,
  includesChild: (key: string) => boolean,
): Effect.fn.Return<string[], StorageError> {
  const { steps, row } = sourceRun
  if (!row.cancels_gracefully) return []
  const paths = [...steps].flatMap(([path, { compensation }]) => (mayBeUndone(compensation) ? path : []))
  // A child that failed or was cancelled has undone its writes itself.
  for (const [key, childId] of yield* listChildren(runStore, sourceRun)) {
    const owner = StepPath.listPrefixes(key).findLast((path) => steps.has(path)) ?? StepPath.getParent(key)
    if (!includesChild(key) || mayBeUndone(steps.get(owner)?.compensation)) continue
    yield* yieldToEventLoop
    const child = yield* runStore.loadSourceRun(childId)
    if (child && (yield* listOwnUndonePaths(runStore, child, () => true)).length > 0) paths.push(owner)
  }
  return paths
})

/** The nodes whose writes a run of the family has undone, and whose outcomes or keys `repeat` would use again. */
export const listUndonePaths = Effect.fnUntraced(function* (repeat: Repeat, relatives: readonly Relative[]) {
  const { source, run, inherited } = repeat
  const runStore = yield* RunStore
  // The inherited failure of a child brings none of its writes with it.
  const inheritedKeys = new Set(inherited.map(({ key }) => key))
  const paths = new Set<string>()
  for (const { id, cancelsGracefully } of relatives) {
    const relative = id === source.run.id ? source : cancelsGracefully && (yield* runStore.loadSourceRun(id))
    if (!relative) continue
    for (const path of yield* listOwnUndonePaths(runStore, relative, (key) => !inheritedKeys.has(key)))
      if (getStoredStableKey(relative.run, path) === getStoredStableKey(run, path)) paths.add(path)
  }
  return [...paths]
})
