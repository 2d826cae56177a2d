import { keepPreviousData, useQuery } from "@tanstack/react-query"
import { useMemo, useState } from "react"
import { toSegment } from "#internal/core/values"
import { useWfContext } from "../../data/context.ts"
import { NETWORK_OPTIONS, useCan, useWfQuery } from "../../data/hooks.ts"
import { useRun } from "../../runs/useRun.ts"
import { buildStepMarks, type StepMarks } from "../../viewer/marks.ts"
import type { Editing } from "../state/useEditing.ts"
import { loadRunData } from "./run-data.ts"

/**
 * Follows the run `runId`, in the selected item of each open iteration or loop. `data` has the values of that run once
 * it ends or waits, and until then those of the run before it, or of the workflow's latest completed run.
 */
export function useTestRun(workflowId: string, runId: string | undefined, { graph, iterationIds }: Editing) {
  const { client, cacheKey } = useWfContext()
  const canInspect = useCan()("runs:inspect")
  const { query, transcripts } = useRun(canInspect ? runId : undefined)
  const live = query.data ?? undefined

  const [selection, setSelection] = useState({ runId, indexByPath: new Map<string, number>() })
  const indexByPath = selection.runId === runId ? selection.indexByPath : undefined
  const levels: { readonly path: string; readonly index: number }[] = []
  const itemPaths: string[] = []
  for (const id of iterationIds) {
    const path = [...itemPaths.slice(-1), toSegment(id)].join("/")
    const index = indexByPath?.get(path) ?? 0
    levels.push({ path, index })
    itemPaths.push(`${path}/${index}`)
  }
  const itemPath = itemPaths.at(-1) ?? ""
  const stepMarks = useMemo(() => live && buildStepMarks(graph, live, itemPath), [live, graph, itemPath])

  const [idle, setIdle] = useState<{ readonly runId: string; readonly cursor: number }>()
  const isIdle = live && (live.run.finishedAt !== null || live.waits.length > 0)
  if (isIdle && (idle?.runId !== live.run.id || idle.cursor !== live.cursor))
    setIdle({ runId: live.run.id, cursor: live.cursor })
  const latest = useWfQuery("listRuns", [{ workflowId, status: "completed", trials: "include", limit: 1 }], {
    enabled: canInspect && !idle,
  })
  const dataRunId = idle?.runId ?? latest.data?.runs[0]?.id
  const { data, isPlaceholderData } = useQuery({
    queryKey: [cacheKey, "runData", dataRunId, idle?.cursor, itemPaths],
    queryFn: () => loadRunData(client, dataRunId!, itemPaths),
    enabled: dataRunId !== undefined,
    ...NETWORK_OPTIONS,
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
  })
  return {
    live,
    transcripts,
    // An inferred type would make the declaration file import core's source.
    stepMarks: stepMarks as StepMarks | undefined,
    data: data ?? undefined,
    /** Whether `data` is about to be replaced. */
    isBusy: (canInspect && runId !== undefined && query.data !== null && !query.error && !isIdle) || isPlaceholderData,
    levels,
    /** Selects each item that the step or item at `path` is in. */
    selectItems(path: string) {
      const segments = path.split("/")
      const chosen = segments.flatMap((segment, i) =>
        i % 2 === 1 ? [[segments.slice(0, i).join("/"), Number(segment)] as const] : [],
      )
      setSelection({ runId, indexByPath: new Map([...(indexByPath ?? []), ...chosen]) })
    },
  }
}
