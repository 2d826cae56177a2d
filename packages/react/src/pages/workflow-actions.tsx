import { Copy, Trash2 } from "lucide-react"
import { useState } from "react"
import type { ResultOf } from "weft-sdk/client"
import { useWfMutation, useWfQuery } from "../data/hooks.ts"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"
import { TextField } from "../kit/fields.tsx"
import { useNavigation } from "../kit/navigation.tsx"
import { Loaded, Notice } from "../kit/states.tsx"

export type WorkflowRow = ResultOf<"listWorkflows">[number]

interface ActionProps {
  workflow: WorkflowRow
  onClose: () => void
}

export const WorkflowActions = ({ workflow }: { workflow: WorkflowRow }) => (
  <>
    <DialogButton
      label={`Duplicate ${workflow.name}`}
      icon={Copy}
      renderDialog={(close) => <DuplicateDialog workflow={workflow} onClose={close} />}
    />
    <DialogButton
      label={`Delete ${workflow.name}`}
      icon={Trash2}
      renderDialog={(close) => <DeleteDialog workflow={workflow} onClose={close} />}
    />
  </>
)

function DuplicateDialog({ workflow, onClose }: ActionProps) {
  const { navigate } = useNavigation()
  const [name, setName] = useState(`${workflow.name} (copy)`)
  const mutation = useWfMutation(
    (client) => client.duplicateWorkflow({ workflowId: workflow.id, name }),
    ({ workflowId }) => navigate(`${workflowId}/edit`),
  )
  return (
    <Dialog title={`Duplicate ${workflow.name}`} onClose={onClose} submit={{ label: "Duplicate", mutation }}>
      <TextField label="Name" required value={name} onChange={setName} />
      <p className="wf-muted">
        The copy gets the latest version and any unpublished changes.
        {workflow.isAutomatic && " It starts paused."}
      </p>
    </Dialog>
  )
}

function DeleteDialog({ workflow, onClose }: ActionProps) {
  const { id, name, isAutomatic, assignedTriggers, archived } = workflow
  const mutation = useWfMutation((client) => client.deleteWorkflow(id), onClose)
  // The refresh after a deletion would be a 404.
  const enabled = mutation.isIdle || mutation.isError
  const dependents = useWfQuery("listWorkflowDependents", [id], { fresh: true, enabled })
  const submit = { label: "Delete", destructive: true, mutation, disabled: dependents.data?.length !== 0 }
  return (
    <Dialog title={`Delete ${name}?`} onClose={onClose} submit={submit}>
      <Loaded query={dependents}>
        {(users) =>
          users.length > 0 ? (
            <Notice tone="warning">
              It cannot be deleted while it is used by{" "}
              {users.map((user) => `the ${user.kind} “${user.name}”`).join(", ")}.
            </Notice>
          ) : (
            <>
              <p>
                Its draft and all its versions are deleted for good. Runs under way finish, and past runs stay in the
                list of runs, but cannot be run again.
              </p>
              {isAutomatic && (
                <Notice tone="warning">
                  {assignedTriggers.length > 0
                    ? `No workflow will handle the event ${assignedTriggers.map((kind) => `“${kind}”`).join(" or ")}.`
                    : "Its schedule, webhook or event will start nothing."}
                </Notice>
              )}
              {!archived && <p className="wf-muted">To keep it out of the list instead, archive it in its settings.</p>}
            </>
          )
        }
      </Loaded>
    </Dialog>
  )
}
