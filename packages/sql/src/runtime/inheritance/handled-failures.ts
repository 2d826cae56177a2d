import * as Effect from "effect/Effect"
import { findNode, forEachInSlices, StepPath, toleratesFailure } from "#internal/core"
import type { SourceRun } from "../../store/source-runs.ts"

/** The failed steps of a run that did not stop their graph. */
export interface SurvivedFailures {
  /** Later steps were built on these: under `continueOnError`, or through an error edge. */
  readonly handled: ReadonlySet<string>
  /** The error routes of these reached no Output, so they failed their graph after all. */
  readonly rethrown: ReadonlySet<string>
}

export const findSurvivedFailures = Effect.fnUntraced(function* ({
  steps,
  run,
  row,
}: SourceRun): Effect.fn.Return<SurvivedFailures> {
  const handled = new Set<string>()
  const routed: string[] = []
  /** The items and passes that reached an Output or were stopped. The top level has the empty path. */
  const endedGraphs = new Set<string>()
  yield* forEachInSlices(steps, ([path, { status, nodeKind }]) => {
    const planned = status === "failed" ? findNode(run.graph.plan, path) : undefined
    const wasRouted = planned?.outgoing.some(({ isError, to, index }) => {
      const target = isError ? steps.get(StepPath.getSibling(path, to.segment)) : undefined
      return target && (target.via?.includes(index) ?? true)
    })
    if (wasRouted) routed.push(path)
    else if (planned && toleratesFailure(planned)) handled.add(path)
    else if (status !== "completed" || nodeKind === "output") endedGraphs.add(StepPath.getParent(path))
  })
  const hasStalled = (path: string) => {
    const status = StepPath.isTopLevel(path) ? row.status : steps.get(StepPath.getContainer(path))?.status
    return status !== "cancelled" && !endedGraphs.has(StepPath.getParent(path))
  }
  const rethrown = new Set(routed.filter(hasStalled))
  return { handled: handled.union(new Set(routed).difference(rethrown)), rethrown }
})
