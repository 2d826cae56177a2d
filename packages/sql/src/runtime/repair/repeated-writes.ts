import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type Entry, getRecovery, isLiveWrite, listReachableToolIds, StepPath, withFrozenTools } from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { UnconfirmedWritesError } from "../../db/errors.ts"
import type { Relative } from "../../store/family.ts"
import { RunStore } from "../../store/RunStore.ts"
import type { SourceRun } from "../../store/source-runs.ts"
import { getStoredStableKey, type StoredRun } from "../../store/StoredRun.ts"
import { listCalls, type MadeCall } from "./calls.ts"

/** A run that is about to be made from `source`. */
export interface Repeat {
  readonly source: SourceRun
  readonly run: StoredRun
  /** The outcomes that `run` starts with. */
  readonly inherited: readonly Entry[]
  /** Whether the step at `key` runs again as a new call, whatever became of it in `source`. */
  readonly isRedone: (key: string) => boolean
  /** Whether that is because it is a write that was undone, or comes after one. */
  readonly followsUndoneWrite?: (key: string) => boolean
}

const MAX_NAMED_WRITES = 10

/** Fails if `repeat` would make a write that a run of its family has made, or that one which is running may make. */
export const rejectRepeatedWrites = Effect.fnUntraced(function* (repeat: Repeat, relatives: readonly Relative[]) {
  const { source, run } = repeat
  const runStore = yield* RunStore
  const registry = Option.getOrElse(yield* Effect.serviceOption(ToolRegistry), () => new Map())
  const tools = withFrozenTools(registry, source.run.manifest)
  const isWrite = ({ toolId }: { toolId: string }) => isLiveWrite(run.settings.context, toolId, tools.get(toolId))
  const inheritedKeys = new Set(repeat.inherited.map(({ key }) => key))
  const editedOutputs = run.settings.redo?.outputs ?? {}
  const willRun = (key: string) =>
    !inheritedKeys.has(key) && !StepPath.listPrefixes(key).some((path) => Object.hasOwn(editedOutputs, path))

  const isHarmless = ({ key, path, toolId, outcome, ...call }: MadeCall) => {
    const tool = tools.get(toolId)
    const startsOnce = tool !== undefined && getRecovery(tool) === "unknown-outcome"
    // Had such a call started, it would have left a reconciliation.
    if (outcome === "interrupted" && startsOnce) return true
    if (outcome === "rejected" && repeat.followsUndoneWrite?.(key)) return true
    if (call.stableKey !== getStoredStableKey(run, key)) return false
    // Under the same key, a child inherits its steps, an unfinished call is due, and an idempotent tool deduplicates.
    return path !== key || outcome !== "succeeded" || (tool !== undefined && !startsOnce)
  }

  const made: MadeCall[][] = []
  for (const { id, isNewer } of relatives) {
    const sourceRun = id === source.run.id ? source : yield* runStore.loadSourceRun(id)
    // What older runs wrote was accounted for when `source` started, so only redone steps can repeat it.
    const isRepeated = (key: string) => willRun(key) && (isNewer > 0 || sourceRun === source || repeat.isRedone(key))
    if (sourceRun) made.push(yield* listCalls(runStore, sourceRun, isRepeated))
  }
  // A resumed run contains copies of its source's calls.
  const identify = (call: MadeCall) => `${call.stableKey} ${call.path} ${call.toolId}`
  const undone = new Set(made.flat().flatMap((call) => (call.outcome === "undone" ? identify(call) : [])))
  const finished = made.flat().filter((call) => isWrite(call) && !isHarmless(call) && !undone.has(identify(call)))
  const running = relatives.find(({ isRunning }) => isRunning)
  const pending = running && finished.length === 0 ? listPlannedCalls(repeat, running.id).filter(isWrite) : []
  const distinct = new Map(finished.toReversed().map((call) => [identify(call), call]))
  const writes = [...Arr.reverse(distinct.values()), ...pending].map(({ runId, path, toolId }) => ({
    runId,
    path,
    toolId,
  }))
  if (writes.length === 0) return

  const names = writes.slice(0, MAX_NAMED_WRITES).map(({ toolId, path }) => `${toolId} at ${path}`)
  const problem =
    pending.length > 0
      ? `Run ${running!.id}, which was made from the same run, is still running and may make the same write(s)`
      : `This would repeat ${writes.length} write(s)`
  const message = `${problem}: ${names.join(", ")}. To go ahead, set confirmWrites (--confirm-writes in the CLI).`
  return yield* new UnconfirmedWritesError({ writes, message })
})

/** The tools that the top-level nodes which `repeat` has yet to run may call. */
function listPlannedCalls({ source, run, inherited, isRedone }: Repeat, runId: string) {
  const inheritedKeys = new Set(inherited.map(({ key }) => key))
  const droppedKeys = source.entries.map(({ key }) => key).filter((key) => !inheritedKeys.has(key))
  // An iteration that has completed runs again in part if one of its items does.
  const reopened = new Set(
    [...droppedKeys, ...Object.keys(run.settings.redo?.keyPrefixes ?? {})].map((key) => StepPath.getRoot(key)),
  )
  return run.graph.plan.nodes.flatMap(({ node, segment: path }) => {
    const isFinished = source.steps.get(path)?.status === "completed" && !isRedone(path) && !reopened.has(path)
    if (isFinished || Object.hasOwn(run.settings.redo?.outputs ?? {}, path)) return []
    const toolIds = listReachableToolIds(run.graph, run.manifest, run.settings.context, node)
    return toolIds.map((toolId) => ({ runId, path, toolId }))
  })
}
