// The run list's filter, as the URL has it.
import type { ParamsOf, RunStatus } from "weft-sdk/client"
import { readPeriod } from "./periods.ts"

export const STATUSES: RunStatus[] = [
  "queued",
  "running",
  "waiting",
  "compensating",
  "done",
  "completed",
  "failed",
  "cancelled",
]

export type RunFilter = ParamsOf<"startBulkJob">["filter"]
export type LinkParams = Record<string, string | null | undefined>

export function readRunFilter(query: URLSearchParams): RunFilter {
  const get = (name: string) => query.get(name) || undefined
  return {
    workflowId: get("workflow"),
    status: STATUSES.find((status) => status === get("status")),
    triggerKind: get("trigger"),
    cause: get("cause"),
    hasFailedItems: get("items") === "failed" || undefined,
    trials: (["include", "only"] as const).find((mode) => mode === get("trials")),
    search: get("search"),
    ...readPeriod(query),
  }
}

export const getRunsPath = (params: LinkParams) =>
  `runs?${new URLSearchParams(Object.entries(params).flatMap(([name, value]) => (value ? [[name, value]] : [])))}`
