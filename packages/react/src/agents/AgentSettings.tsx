import type { AgentConfigInput } from "weft-sdk/graph"
import { useWfQuery } from "../data/hooks.ts"
import { AnswerField, HandoffHintField, ModelField, toOptions, ToolsField } from "../forms/agent-fields.tsx"
import { CodeField } from "../forms/CodeField.tsx"
import { ListField } from "../forms/lists.tsx"
import { ModelSettingsFields } from "../forms/ModelSettingsFields.tsx"
import { bindFields, CheckField, NumberField, SelectField } from "../kit/fields.tsx"

const INPUTS = [
  { value: "task", label: "One task" },
  { value: "conversation", label: "A conversation" },
] as const

export function AgentSettings({
  config,
  set,
}: {
  config: AgentConfigInput
  set: (changes: Partial<AgentConfigInput>) => void
}) {
  const field = bindFields(config, set)
  const delegateOptions = {
    agent: toOptions(useWfQuery("listAgents", []).data),
    workflow: toOptions(useWfQuery("listWorkflows", []).data),
  }
  const { subAgents = {} } = config
  const delegation = bindFields(subAgents, (changes) => set({ subAgents: { ...subAgents, ...changes } }))
  return (
    <>
      <div className="wf-pair">
        <ModelField {...field("modelId")} />
        <SelectField label="Works on" options={INPUTS} {...field("inputKind")} value={config.inputKind ?? "task"} />
      </div>
      <CodeField
        label="Instructions"
        language="prompt"
        hint="Write ${name} for a value that each workflow fills in."
        {...field("prompt")}
      />
      <CodeField label="Message" language="prompt" {...field("userPrompt")} />
      <AnswerField {...field("output")} />
      <ToolsField {...field("toolIds")} />
      <ListField
        label="May delegate to"
        noun="delegate"
        create={() => ({ kind: "agent" as const, id: "" })}
        {...delegation("targets")}
      >
        {(target, change) => (
          <>
            <div className="wf-pair">
              <SelectField
                label="Kind"
                options={["agent", "workflow"]}
                value={target.kind}
                onChange={(kind) => change({ kind, id: "" })}
              />
              <SelectField
                label="Name"
                options={delegateOptions[target.kind]}
                value={target.id}
                onChange={(id) => change({ ...target, id })}
              />
            </div>
            {target.kind === "agent" && (
              <CheckField
                label="Hand off the conversation"
                hint="That agent then answers, instead of returning a result to this one."
                value={target.isHandoff}
                onChange={(isHandoff) => change({ ...target, isHandoff: isHandoff || undefined })}
              />
            )}
            {target.isHandoff && (
              <HandoffHintField value={target.label} onChange={(label) => change({ ...target, label })} />
            )}
          </>
        )}
      </ListField>
      <ModelSettingsFields config={config} set={set} />
      <details className="wf-fold">
        <summary>Limits</summary>
        <div className="wf-pair">
          <NumberField label="Most turns" placeholder="5" min={1} max={100} {...field("maxTurns")} />
          <NumberField
            label="Must answer after this many tokens"
            placeholder="No limit"
            min={1000}
            {...field("toolTokenBudget")}
            value={config.toolTokenBudget ?? undefined}
          />
          <NumberField label="Delegates at a time" placeholder="4" min={1} max={20} {...delegation("maxConcurrent")} />
          <NumberField label="Delegates in all" placeholder="10" min={1} max={50} {...delegation("maxSpawns")} />
          <NumberField
            label="Context kept for the answer (%)"
            placeholder="10"
            min={2}
            max={50}
            {...field("answerReservePercent")}
          />
        </div>
        <CheckField label="Must call a tool on its first turn" {...field("requireToolFirstTurn")} />
      </details>
    </>
  )
}
