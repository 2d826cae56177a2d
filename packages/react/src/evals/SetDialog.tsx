import { useNavigation } from "../kit/navigation.tsx"
import { useWfMutation, useWfQuery } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { NumberField, SelectField, TextField, useFields } from "../kit/fields.tsx"
import type { EvalSet } from "./model.ts"
import { toOptions } from "../forms/agent-fields.tsx"

/** Creates a set, or edits an existing one. */
export function SetDialog({ set, onClose }: { set?: EvalSet; onClose: () => void }) {
  const { navigate } = useNavigation()
  const { name = "", targetKind = "workflow", targetId = "" } = set ?? {}
  const [description, version] = [set?.description ?? "", set?.targetVersion ?? undefined]
  const [values, field, setValues] = useFields({ name, description, targetKind, targetId, version })
  const { data: workflows = [] } = useWfQuery("listWorkflows", [])
  const { data: agents = [] } = useWfQuery("listAgents", [])
  const save = useWfMutation(
    async (client) => {
      const { version, ...identity } = values
      const triggerKind = workflows.find(({ id }) => id === values.targetId)?.triggerKind ?? set?.triggerKind
      const fields = { ...identity, targetVersion: version ?? null, triggerKind }
      if (set) await client.updateEvalSet({ setId: set.id, ...fields })
      return set?.id ?? (await client.createEvalSet(fields)).setId
    },
    (setId) => (set ? onClose() : navigate(`evals/${setId}`)),
  )
  return (
    <Dialog
      title={set ? "Set settings" : "New eval set"}
      onClose={onClose}
      submit={{ label: set ? "Save" : "Create", mutation: save }}
    >
      <TextField label="Name" required {...field("name")} />
      <TextField label="Description" rows={2} {...field("description")} />
      <SelectField
        label="Kind"
        options={["workflow", "agent"]}
        value={values.targetKind}
        onChange={(kind) => setValues({ targetKind: kind, targetId: "" })}
      />
      <SelectField
        label="Target"
        required
        options={toOptions(values.targetKind === "agent" ? agents : workflows)}
        {...field("targetId")}
      />
      <NumberField label="Version" min={1} placeholder="Latest" {...field("version")} />
    </Dialog>
  )
}
