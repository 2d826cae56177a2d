import type { ReactNode } from "react"
import type { ResultOf } from "weft-sdk/client"
import { useCan, useWfMutation } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { ErrorNotice } from "../kit/states.tsx"

type ActiveSwitchProps = ResultOf<"getWorkflowActivation"> & { id: string; name: string; children?: ReactNode }

/** Refetches at this interval, so that the time of the next run does not stay in the past. */
export const ACTIVATION_REFETCH_MS = 60_000

/** Pauses and resumes a workflow. One that only starts by hand has nothing to pause. */
export function ActiveSwitch({ id, name, paused, isAutomatic, children }: ActiveSwitchProps) {
  const canEdit = useCan()("definitions:edit")
  const toggling = useWfMutation((client) => (paused ? client.resumeWorkflow(id) : client.pauseWorkflow(id)))
  if (!isAutomatic && !paused) return null
  return (
    <>
      <button
        type="button"
        role="switch"
        className="wf-switch"
        aria-checked={!paused}
        aria-label={`${name} is active`}
        title={
          paused ? "No schedule, webhook or event starts it. You can still run it by hand." : "It starts by itself."
        }
        disabled={!canEdit}
        onClick={() => toggling.isPending || toggling.mutate()}
      >
        <i />
        <span>
          {paused ? "Paused" : "Active"}
          {children}
        </span>
      </button>
      {toggling.error && (
        <Dialog title={`${name} is still ${paused ? "paused" : "active"}`} onClose={toggling.reset}>
          <ErrorNotice error={toggling.error} />
        </Dialog>
      )}
    </>
  )
}
