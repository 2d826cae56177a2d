// The filters in the inbox's URL. Trials are left out by default.
import type { WfDataClient, WfWait } from "weft-sdk/client"
import { toText } from "../kit/format.ts"
import { getRunName } from "../runs/run-name.ts"
import { getCategory, getWaitTitle } from "./labels.ts"

export const ENTRY_KINDS = ["approved", "denied", "reconciled", "message", "cancelled", "repair"] as const

export type AuditFilter = NonNullable<Parameters<WfDataClient["listAuditEntries"]>[0]>

export const readAuditFilter = (query: URLSearchParams) =>
  ({
    kind: ENTRY_KINDS.find((kind) => kind === query.get("kind")),
    workflowId: query.get("workflow") || undefined,
    search: query.get("search")?.trim() || undefined,
    trials: query.get("runs") === "all" ? "include" : query.get("runs") === "trials" ? "only" : "exclude",
  }) satisfies AuditFilter

export function filterWaits(waits: readonly WfWait[], query: URLSearchParams): WfWait[] {
  const { workflowId, search, trials } = readAuditFilter(query)
  const words = search?.toLowerCase().split(/\s+/) ?? []
  const kind = query.get("kind")
  return waits.filter((wait) => {
    const { run } = wait
    const runTexts = [getRunName(run), run.id, run.label, run.subjectId, run.correlationId, run.actorId]
    const text = [getWaitTitle(wait), toText(wait.summary), ...runTexts].join("\n").toLowerCase()
    return (
      (!kind || kind === getCategory(wait)) &&
      (!workflowId || workflowId === run.workflowId) &&
      (trials === "include" || run.isTrial === (trials === "only")) &&
      words.every((word) => text.includes(word))
    )
  })
}
