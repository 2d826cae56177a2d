import { use, useState } from "react"
import { NavigationContext } from "../kit/navigation.tsx"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"
import { SelectField, TextField } from "../kit/fields.tsx"
import { formatTime } from "../kit/format.ts"
import { toOptions } from "../forms/agent-fields.tsx"

/** Pass `runId` or `set`. The user selects the other. */
interface Props {
  runId?: string
  set?: { id: string; targetId: string }
}

function RowFromRunDialog({ onClose, ...known }: Props & { onClose: () => void }) {
  const navigation = use(NavigationContext)
  const [runId, setRunId] = useState(known.runId ?? "")
  const [setId, setSetId] = useState(known.set?.id ?? "")
  const [name, setName] = useState("")
  const { data: sets = [] } = useWfQuery("listEvalSets", [], { enabled: !known.set })
  const { data: recent } = useWfQuery("listRuns", [{ workflowId: known.set?.targetId }], { enabled: !known.runId })
  const add = useWfMutation(
    (client) => client.createEvalRowFromRun({ setId, runId, name: name.trim() || undefined }),
    ({ rowId }) => (navigation?.canOpen("evals") ? navigation.navigate(`evals/${setId}/samples/${rowId}`) : onClose()),
  )
  const runs = (recent?.runs ?? []).map(({ id, createdAt, status, label }) => ({
    value: id,
    label: `${formatTime(createdAt)}, ${status}, ${label ?? id.slice(-8)}`,
  }))
  const choices = toOptions(sets.filter(({ targetKind }) => targetKind === "workflow"))
  return (
    <Dialog title="Make a row from a run" onClose={onClose} submit={{ label: "Make row", mutation: add }}>
      <p className="wf-muted">
        The row gets the run’s input, what its tools read, its decisions and messages, and checks that it takes the same
        path again.
      </p>
      {!known.runId && <SelectField label="Run" required options={runs} value={runId} onChange={setRunId} />}
      {!known.set && (
        <SelectField
          label="Set"
          required
          options={choices}
          value={setId}
          onChange={setSetId}
          hint={choices.length === 0 && "First make a set for this workflow, under Evals."}
        />
      )}
      <TextField label="Name" value={name} onChange={setName} />
    </Dialog>
  )
}

/** The button that turns a run into an eval row, for a run's page or a set's. */
export function RowFromRun(props: Props) {
  const can = useCan()
  if (!can("definitions:edit") || !can("runs:inspect")) return null
  const renderDialog = (close: () => void) => <RowFromRunDialog {...props} onClose={close} />
  const label = props.runId ? "Add to evals" : "Add from a run"
  return <DialogButton variant="outline" size="sm" label={label} renderDialog={renderDialog} />
}
