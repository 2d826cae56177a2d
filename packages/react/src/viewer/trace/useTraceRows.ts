import { useQueries, type UseQueryResult } from "@tanstack/react-query"
import { useMemo, useState } from "react"
import { type LiveRun, useRunQueryOptions } from "../../runs/useRun.ts"
import { filterTree, flattenTree, type Folding, type TraceFilter } from "./rows.ts"
import { buildTree } from "./tree.ts"

const combineChildRuns = (results: UseQueryResult<LiveRun | null>[]) => ({
  childRuns: new Map(results.flatMap(({ data }) => (data ? [[data.run.id, data] as const] : []))),
  error: results.find(({ error }) => error)?.error,
})

/** The visible rows of a run's trace. A child run is loaded when its row is first expanded. */
export function useTraceRows(live: LiveRun, filter: TraceFilter, folding: Folding) {
  const getQueryOptions = useRunQueryOptions()
  const [childIds, setChildIds] = useState<readonly string[]>([])
  const { childRuns, error } = useQueries({
    queries: childIds.map((id) => getQueryOptions(id)),
    combine: combineChildRuns,
  })
  const tree = useMemo(() => buildTree(live, childRuns), [live, childRuns])
  const filteredTree = useMemo(() => filterTree(tree, filter), [tree, filter])
  const rows = useMemo(() => flattenTree(filteredTree, folding), [filteredTree, folding])
  const missingIds = useMemo(
    () =>
      rows.flatMap(({ node: { childRunId: id }, isExpanded }) =>
        id && isExpanded && !childIds.includes(id) ? id : [],
      ),
    [rows, childIds],
  )
  if (missingIds.length > 0) setChildIds([...childIds, ...missingIds])
  return { tree, filteredTree, rows, error }
}
