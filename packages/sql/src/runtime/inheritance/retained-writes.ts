import { type ChildAnswer, type Entry, findNode, getCompensation } from "#internal/core"
import type { SourceRun } from "../../store/source-runs.ts"

/** The node paths and child keys of the writes of `source` that have a compensation, and that a new run inherits. */
export function listInheritedWrites(
  { run, steps, reconciled }: SourceRun,
  inherited: readonly Entry[],
  isRedone: (key: string) => boolean,
): string[] {
  const completed = [...steps].flatMap(([path, { status }]) => (status === "completed" ? path : []))
  const paths = [...completed, ...reconciled.keys()].filter((path) => {
    const node = findNode(run.graph.plan, path)?.node
    return node && getCompensation(node) && !isRedone(path)
  })
  const childKeys = inherited.flatMap(({ key, value }) =>
    (value as ChildAnswer | null | undefined)?.writes ? key : [],
  )
  return [...paths, ...childKeys]
}
