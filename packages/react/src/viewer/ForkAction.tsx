import { GitFork } from "lucide-react"
import { useState } from "react"
import type { WfStep } from "weft-sdk/client"
import { canPinKind } from "weft-sdk/graph"
import { useCan, useWfQuery } from "../data/hooks.ts"
import { DialogButton } from "../kit/Dialog.tsx"
import { CheckField, JsonField } from "../kit/fields.tsx"
import { Loaded } from "../kit/states.tsx"
import type { LiveRun } from "../runs/useRun.ts"
import { ActionDialog } from "./ActionDialog.tsx"
import { formatStepName } from "./steps.ts"

interface Props {
  live: LiveRun
  step: WfStep
  onOpenRun: (runId: string) => void
}

const LABEL = "Fork from here"

export const ForkAction = (props: Props) =>
  useCan()("runs:trigger") && (
    <DialogButton
      variant="outline"
      size="sm"
      label={LABEL}
      renderDialog={(close) => <ForkDialog {...props} onClose={close} />}
    >
      <GitFork />
    </DialogButton>
  )

/** An approval can be pinned for its decision, but has no output of its own. */
const hasOwnOutput = ({ nodeKind, itemIndex }: WfStep) =>
  nodeKind === "trigger" ? itemIndex === null : nodeKind !== "approval" && canPinKind(nodeKind)

function ForkDialog({ live, step, ...handlers }: Props & { onClose: () => void }) {
  const { run } = live
  const canEdit = useCan()("definitions:edit")
  const [replacesOutput, setReplacesOutput] = useState(false)
  const [edit, setEdit] = useState<{ value: unknown }>()
  const [isLatest, setLatest] = useState(false)
  const stored = useWfQuery("getRunStep", [{ runId: run.id, path: step.path }], { enabled: replacesOutput })
  const value = edit ? edit.value : stored.data?.output
  const params = {
    runId: run.id,
    from: step.path,
    output: replacesOutput ? value : undefined,
    version: isLatest ? "latest" : undefined,
  }
  return (
    <ActionDialog
      {...handlers}
      live={live}
      label={LABEL}
      disabled={replacesOutput && value === undefined}
      inputKey={JSON.stringify(params)}
      perform={(client, options) => client.forkRun({ ...params, ...options })}
    >
      <p>
        A new run keeps what came before “{formatStepName(live, step)}”, and{" "}
        {replacesOutput
          ? "runs all that follows it again with the output below."
          : "runs it and all that follows again."}
      </p>
      {canEdit && hasOwnOutput(step) && (
        <CheckField label="Edit its output instead of running it" value={replacesOutput} onChange={setReplacesOutput} />
      )}
      {replacesOutput && (
        <Loaded query={stored}>
          {() => (
            <JsonField label="Use this output instead" value={value} onChange={(next) => setEdit({ value: next })} />
          )}
        </Loaded>
      )}
      {canEdit && run.workflowId && (
        <CheckField label="Use the latest published version" value={isLatest} onChange={setLatest} />
      )}
    </ActionDialog>
  )
}
