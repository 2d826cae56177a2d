// Which runs a bulk action takes. The server selects them by this rule, and the UI counts them.
import type { RunStatus } from "./events.ts"

export const BULK_ACTIONS = ["cancel", "resume", "restart"] as const
export type BulkAction = (typeof BULK_ACTIONS)[number]

const CANCELLABLE_STATUSES: readonly RunStatus[] = ["queued", "running", "waiting", "done"]

/** The statuses that `action` applies to. Someone meant a cancelled run to stop, so only a filter for those repeats it. */
export function listAffectedStatuses(action: BulkAction, filtered: RunStatus | undefined): readonly RunStatus[] {
  if (action === "cancel") return CANCELLABLE_STATUSES.filter((status) => status === (filtered ?? status))
  const status = filtered ?? "failed"
  return status === "failed" || status === "cancelled" || (status === "completed" && action === "restart")
    ? [status]
    : []
}
