import { type ReactNode, useState } from "react"
import type { WfDataClient } from "weft-sdk/client"
import { hasCode, useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { TextField } from "../kit/fields.tsx"
import { toSentenceCase } from "../kit/format.ts"
import { StackButton } from "../kit/primitives.tsx"
import { Notice } from "../kit/states.tsx"
import type { LiveRun } from "../runs/useRun.ts"
import { RepeatedWrites } from "./RepeatedWrites.tsx"

export interface ActionDialogProps {
  live: LiveRun
  label: string
  children: ReactNode
  destructive?: boolean
  disabled?: boolean
  perform: (client: WfDataClient, options: { confirmWrites?: true; reason?: string }) => Promise<object>
  /** Identifies the dialog's input. Writes that were listed for another input are not confirmed. */
  inputKey?: string
  onOpenRun?: (runId: string) => void
  onClose: () => void
}

/** Asks for confirmation, and again if the server reports that a write would be repeated. */
export function ActionDialog({
  live,
  label,
  children,
  destructive,
  disabled,
  perform,
  inputKey,
  onOpenRun,
  onClose,
}: ActionDialogProps) {
  const [submittedKey, setSubmittedKey] = useState(inputKey)
  const [reason, setReason] = useState("")
  function openRun(runId: string) {
    onClose()
    onOpenRun?.(runId)
  }
  const action = useWfMutation(perform, (result) => ("runId" in result ? openRun(result.runId as string) : onClose()))
  const error = submittedKey === inputKey ? action.error : null
  const writes = hasCode(error, "UnconfirmedWritesError") ? error.writes : undefined
  const waitIds = hasCode(error, "UnreconciledError") ? error.waitIds : undefined
  const canConfirm = useCan()("runs:approve")
  function submit() {
    setSubmittedKey(inputKey)
    action.mutate({ confirmWrites: writes && true, reason: reason.trim() || undefined })
  }
  return (
    <Dialog
      title={label}
      onClose={onClose}
      submit={{
        label: writes ? "Repeat these writes" : label,
        destructive: destructive || !!writes,
        disabled: disabled || (writes && !canConfirm),
        mutation: { mutate: submit, isPending: action.isPending, error: (writes ?? waitIds) ? null : error },
      }}
    >
      {children}
      <TextField label="Reason" hint="Optional. It is kept in the run’s history." value={reason} onChange={setReason} />
      {writes && (
        <>
          <Notice tone="warning">
            These calls have already changed something, and would be made again.
            {!canConfirm && " Only an approver can confirm that."}
          </Notice>
          <RepeatedWrites live={live} writes={writes} />
        </>
      )}
      {waitIds && <UnknownCalls live={live} waitIds={waitIds} onOpenRun={openRun} />}
    </Dialog>
  )
}

/** Leads to the calls that block a repair. They may be those of a related run. */
function UnknownCalls({
  live,
  waitIds,
  onOpenRun,
}: {
  live: LiveRun
  waitIds: readonly string[]
  onOpenRun: (runId: string) => void
}) {
  const others = useWfQuery("listWaits", [{ kind: "reconciliation", limit: 200 }]).data?.waits ?? []
  const wait = [...live.waits, ...others].find(({ id }) => waitIds.includes(id))
  return (
    <>
      <Notice tone="warning">
        Nobody knows yet whether {waitIds.length === 1 ? "one call" : `${waitIds.length} calls`} happened. Answer that
        first, on its run or in the inbox, so that nothing is done twice.
      </Notice>
      {wait && (
        <StackButton onClick={() => onOpenRun(wait.runId)}>
          Go to the call of “{toSentenceCase(wait.toolId ?? "")}”
        </StackButton>
      )}
    </>
  )
}
