import { useState } from "react"
import type { ResultOf, RunStatus, Scope } from "weft-sdk/client"
import { BULK_ACTIONS, type BulkAction, listAffectedStatuses } from "#internal/core/values"
import { useCan, useWfMutation } from "../data/hooks.ts"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"
import { TextField } from "../kit/fields.tsx"
import { pluralize } from "../kit/format.ts"
import type { RunFilter } from "./run-filter.ts"

const NO_REPEATED_WRITES = "A run that was already repeated, or that would repeat a write, is skipped and listed."
const ACTIONS: Record<BulkAction, { verb: string; scope: Scope; effect: string }> = {
  cancel: {
    verb: "Cancel",
    scope: "runs:cancel",
    effect: "They stop, and undo those of their writes that have a compensation. This cannot be reversed.",
  },
  resume: {
    verb: "Resume",
    scope: "runs:trigger",
    effect: `Each continues from where it stopped, and keeps its finished steps. ${NO_REPEATED_WRITES}`,
  },
  restart: {
    verb: "Retry",
    scope: "runs:trigger",
    effect: `Each starts again from the beginning, on the latest version. ${NO_REPEATED_WRITES}`,
  },
}

interface BulkActionsProps {
  filter: RunFilter
  page: ResultOf<"listRuns">
}

/** A button for each action that applies to some of the runs that the list's filter matches. */
export function BulkActions({ filter, page }: BulkActionsProps) {
  const can = useCan()
  return BULK_ACTIONS.map((action) => {
    const { verb, scope } = ACTIONS[action]
    const matching = listAffectedStatuses(action, filter.status).filter((status) => page.statusCounts[status])
    const count = matching.reduce((sum, status) => sum + page.statusCounts[status]!, 0)
    const subject = `${page.isCountExact ? "" : "at least "}${pluralize(count, "run")}`
    return (
      can(scope) && (
        <DialogButton
          key={action}
          variant="outline"
          size="sm"
          label={`${verb} all`}
          disabled={count === 0}
          renderDialog={(close) => (
            <BulkDialog
              action={action}
              selection={{ filter, subject, statuses: matching, newestAt: page.readAt }}
              onClose={close}
            />
          )}
        />
      )
    )
  })
}

interface Selection {
  readonly filter: RunFilter
  readonly subject: string
  readonly statuses: readonly RunStatus[]
  readonly newestAt: number
}

function BulkDialog(props: { action: BulkAction; selection: Selection; onClose: () => void }) {
  const { action, onClose } = props
  const { verb, effect } = ACTIONS[action]
  // The list goes on refreshing. The job takes no run that was created after the count in the title.
  const [{ filter, subject, statuses, newestAt }] = useState(props.selection)
  const [reason, setReason] = useState("")
  const until = Math.min(filter.until ?? Infinity, newestAt)
  const mutation = useWfMutation(
    (client) => client.startBulkJob({ action, filter: { ...filter, until }, reason: reason || undefined }),
    onClose,
  )
  return (
    <Dialog
      title={`${verb} ${subject}?`}
      onClose={onClose}
      submit={{ label: `${verb} ${subject}`, destructive: action === "cancel", mutation }}
    >
      <p>
        These are the {new Intl.ListFormat("en").format(statuses)} runs that match the filter, on all pages. {effect}
      </p>
      <TextField label="Reason" hint="Optional. It is recorded on each run." value={reason} onChange={setReason} />
    </Dialog>
  )
}
