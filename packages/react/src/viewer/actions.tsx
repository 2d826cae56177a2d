import { ArrowRight } from "lucide-react"
import { useState } from "react"
import { useCan } from "../data/hooks.ts"
import { DialogButton } from "../kit/Dialog.tsx"
import { CheckField } from "../kit/fields.tsx"
import { FreezeDuringDialog } from "../kit/open-dialogs.tsx"
import { Button } from "../kit/primitives.tsx"
import { hasEnded } from "../runs/status.ts"
import type { LiveRun } from "../runs/useRun.ts"
import { ActionDialog, type ActionDialogProps } from "./ActionDialog.tsx"
import { useLineage } from "./Lineage.tsx"
import { getStructure } from "./structure.ts"

interface Props {
  live: LiveRun
  onOpenRun: (runId: string) => void
}

const Action = (props: Omit<ActionDialogProps, "onClose">) => (
  <DialogButton
    variant="outline"
    size="sm"
    label={props.label}
    renderDialog={(close) => <ActionDialog {...props} onClose={close} />}
  />
)

function CancelAction({ live }: { live: LiveRun }) {
  const { run } = live
  const [force, setForce] = useState(false)
  if (run.status === "compensating") {
    return (
      <Action
        live={live}
        key="stop"
        label="Stop undoing"
        destructive
        perform={(client, { reason }) => client.cancelRun(run.id, { force: true, reason })}
      >
        <p>The run ends now. The writes that have not been undone yet stay as they are.</p>
      </Action>
    )
  }
  return (
    <Action
      live={live}
      label="Cancel run"
      destructive
      perform={(client, { reason }) => client.cancelRun(run.id, { force, reason })}
    >
      <p>The run and its children stop. Each completed write that has a compensation is undone. Other writes stay.</p>
      <CheckField label="Skip compensation, and leave every write as it is" value={force} onChange={setForce} />
    </Action>
  )
}

const REPAIRS = {
  "failed-items": ["Retry failed items", "A new run tries the failed items again and keeps the rest."],
  resume: ["Resume", "A new run keeps the finished steps that were not undone, and carries on from there."],
  restart: [
    "Run again",
    "A new run starts with the same input, and every step runs again. If that would repeat a write, you are asked to confirm it.",
  ],
} as const

/** Offers only the repairs that the server accepts for this run. In place of another, it leads to the run that has it. */
function RepairActions({ live, onOpenRun }: Props) {
  const { run } = live
  const canRepair = useCan()("runs:trigger")
  const lineage = useLineage(run)
  const renderRepair = (mode: keyof typeof REPAIRS) =>
    canRepair && (
      <Action
        live={live}
        label={REPAIRS[mode][0]}
        onOpenRun={onOpenRun}
        perform={(client, options) => client.retryRun({ runId: run.id, mode, ...options })}
      >
        <p>{REPAIRS[mode][1]}</p>
      </Action>
    )
  const renderLink = (label: string, runId: string) => (
    <Button variant="outline" size="sm" onClick={() => onOpenRun(runId)}>
      {label}
      <ArrowRight />
    </Button>
  )
  function renderContinuations() {
    if (lineage.isPending) return null
    // A run has at most one resume or item retry.
    if (lineage.data?.continuation) return renderLink("Open the latest attempt", lineage.data.continuation.id)
    const hasFailed = run.status !== "completed"
    const canRetryItems = run.failedItems > 0 && (hasFailed || getStructure(live).failedItems.length > 0)
    const child = !canRetryItems && live.spans.find((span) => span.run?.failedItems)?.run
    const canResume = hasFailed || run.error !== null
    return (
      <>
        {canRetryItems && renderRepair("failed-items")}
        {child && renderLink("Open the run with failed items", child.id)}
        {canResume &&
          (run.parentRunId ? renderLink("Resume from the top-level run", run.rootRunId) : renderRepair("resume"))}
      </>
    )
  }
  return (
    <FreezeDuringDialog>
      {renderContinuations()}
      {!run.parentRunId && renderRepair("restart")}
    </FreezeDuringDialog>
  )
}

export function RunActions(props: Props) {
  const can = useCan()
  return (
    <FreezeDuringDialog>
      {hasEnded(props.live.run.status) ? (
        <RepairActions {...props} />
      ) : (
        can("runs:cancel") && <CancelAction live={props.live} />
      )}
    </FreezeDuringDialog>
  )
}
