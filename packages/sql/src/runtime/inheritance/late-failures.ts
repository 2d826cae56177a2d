import * as Effect from "effect/Effect"
import { filterInSlices, findNode, forEachInSlices, StepPath } from "#internal/core"
import type { SourceRun } from "../../store/source-runs.ts"
import { isLoop, listDownstreamPaths } from "./redo.ts"

/** How many Outputs were reached, by the path of their item. The top level has the empty path. */
export const countOutputs = Effect.fnUntraced(function* ({ steps }: SourceRun) {
  const counts = new Map<string, number>()
  yield* forEachInSlices(steps, ([path, { status, nodeKind }]) => {
    if (status !== "completed" || nodeKind !== "output") return
    const item = StepPath.getParent(path)
    counts.set(item, (counts.get(item) ?? 0) + 1)
  })
  return counts
})

/**
 * The failures that followed a result, and that a repair runs again although their node or iteration completed: the
 * paths of steps that failed after their item's Output, and the keys of child runs that completed with an error.
 * `handled` is from `findSurvivedFailures`.
 */
export const findLateFailures = Effect.fnUntraced(function* (sourceRun: SourceRun, handled: ReadonlySet<string>) {
  const { steps, entries, lateFailedChildIds } = sourceRun
  const { plan } = sourceRun.run.graph
  const outputCounts = yield* countOutputs(sourceRun)

  const isContested = (path: string) => {
    const { join, incoming, node } = findNode(plan, path)!
    if (join !== "any") return false
    if (node.kind === "output" && outputCounts.get(StepPath.getParent(path))! > 1) return true
    const prefix = path.slice(0, path.lastIndexOf("/") + 1)
    return incoming.filter(({ from }) => steps.get(prefix + from.segment)?.status === "completed").length > 1
  }
  /** Running a step again delays its node, which would then lose a race that it had won. */
  const canDelay = (nodePath: string) => !listDownstreamPaths(plan, nodePath).some(isContested)
  /** Whether a loop has gone on from the pass that `key` lies in. Later passes were built on that one's output. */
  const hasLaterPass = (key: string) =>
    StepPath.listPrefixes(key).some((pass, index) => {
      const loop = StepPath.getParent(pass)
      if (index % 2 === 0 || !isLoop(plan, loop)) return false
      const nextPass = `${loop}/${Number(StepPath.listSegments(pass).at(-1)) + 1}`
      return steps.has(`${nextPass}/${findNode(plan, loop)!.subplan!.trigger.segment}`)
    })

  const failedSteps = yield* filterInSlices(steps.keys(), (path) => {
    if (steps.get(path)!.status !== "failed" || StepPath.isTopLevel(path) || handled.has(path)) return false
    const item = StepPath.getParent(path)
    return outputCounts.has(item) && canDelay(StepPath.getParent(item))
  })
  const childKeys = entries.flatMap(({ key, value }) => {
    if (!lateFailedChildIds.has((value as { runId?: unknown } | null | undefined)?.runId)) return []
    const owner = StepPath.listPrefixes(key).findLast((path) => steps.has(path))
    // A tool's output may contain a run's id too.
    const isChildCall = owner !== undefined && ["workflow", "agent"].includes(steps.get(owner)!.nodeKind)
    return isChildCall && canDelay(owner) ? [key] : []
  })
  return new Set([...failedSteps, ...childKeys].filter((key) => !hasLaterPass(key)))
})
