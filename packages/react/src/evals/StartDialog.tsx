import { useState } from "react"
import { useNavigation } from "../kit/navigation.tsx"
import { useWfMutation, useWfQuery } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { NumberField, SelectField, TextField } from "../kit/fields.tsx"
import { pluralize } from "../kit/format.ts"
import type { EvalSet } from "./model.ts"
import { CheckList } from "../forms/lists.tsx"

/** Chooses the matrix of an eval run, and starts it. */
export function StartDialog({ set, rowCount, onClose }: { set: EvalSet; rowCount: number; onClose: () => void }) {
  const { navigate } = useNavigation()
  const { data: listed = [] } = useWfQuery("listModels", [])
  const [against, setAgainst] = useState<"published" | "draft">("published")
  const [models, setModels] = useState<readonly string[]>([])
  const [prompt, setPrompt] = useState("")
  const [repeats, setRepeats] = useState<number | undefined>(1)
  const prompts = prompt.trim() ? [{ label: "own prompt" }, { label: "other prompt", body: prompt }] : undefined
  const start = useWfMutation(
    (client) => client.runEvals({ setIds: [set.id], draft: against === "draft", models, prompts, repeats }),
    ({ evalRunId }) => navigate(`evals/runs/${evalRunId}`),
  )
  const total = rowCount * (models.length || 1) * (prompts?.length ?? 1) * (repeats ?? 1)
  const published = set.targetVersion ? `Version ${set.targetVersion}` : "The latest version"
  return (
    <Dialog
      title={`Run ${set.name}`}
      onClose={onClose}
      submit={{ label: `Start ${pluralize(total, "run")}`, mutation: start }}
    >
      <p className="wf-muted">Models are really called. Tools that write are not.</p>
      <SelectField
        label="Against"
        value={against}
        onChange={setAgainst}
        options={[
          { value: "published", label: published },
          { value: "draft", label: "The draft" },
        ]}
      />
      {listed.length > 0 && (
        <CheckList
          label="Models to try in place of the agents’ own"
          options={listed}
          value={models}
          onChange={setModels}
        />
      )}
      <TextField
        label="Another system prompt"
        rows={3}
        hint="Each row then runs with the agents’ own prompts, and with this one."
        value={prompt}
        onChange={setPrompt}
      />
      <NumberField label="Repeats" min={1} max={100} value={repeats} onChange={setRepeats} />
    </Dialog>
  )
}
