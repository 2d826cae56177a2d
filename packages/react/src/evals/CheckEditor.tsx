import { Trash2 } from "lucide-react"
import { CheckField, JsonField, SelectField, TextField } from "../kit/fields.tsx"
import { IconButton } from "../kit/primitives.tsx"
import type { EvalCheck } from "./model.ts"
import type { CheckTargets } from "./useCheckTargets.ts"
import { ModelField } from "../forms/agent-fields.tsx"
import { useModeMemory } from "../forms/useModeMemory.ts"

const comparison = { match: "contains", value: "" } as const

/** Each type of check, with its name and its first values. */
export const CHECKS: { [Type in EvalCheck["type"]]: { label: string; blank: Extract<EvalCheck, { type: Type }> } } = {
  output_match: { label: "The result matches", blank: { type: "output_match", ...comparison } },
  tool_called: { label: "A tool is called", blank: { type: "tool_called", toolId: "", called: true } },
  tool_args_match: { label: "A tool’s arguments match", blank: { type: "tool_args_match", toolId: "", ...comparison } },
  node_visited: { label: "A node runs", blank: { type: "node_visited", nodeId: "", visited: true } },
  node_input_match: { label: "A node’s input matches", blank: { type: "node_input_match", nodeId: "", ...comparison } },
  run_denied: { label: "A denial stops the run", blank: { type: "run_denied" } },
  llm_judge: { label: "A model judges it", blank: { type: "llm_judge", rubric: "" } },
}
const TYPES = Object.values(CHECKS).map(({ label, blank }) => ({ value: blank.type, label }))

interface Props {
  check: EvalCheck
  targets: CheckTargets
  number: number
  isCurrent: boolean
  onChange: (check: EvalCheck) => void
  onRemove: () => void
}

export function CheckEditor({ check, targets, number, isCurrent, onChange, onRemove }: Props) {
  const { nodes, tools } = targets
  const problem = targets.findProblem(check)
  const switchType = useModeMemory(check.type, check)
  const set = (field: string) => (value: unknown) => onChange({ ...check, [field]: value })
  const setUnlessEmpty = (field: string) => (text: string) => set(field)(text || undefined)
  return (
    <fieldset
      className="wf-item wf-eval-check"
      aria-label={`Check ${number}`}
      aria-current={isCurrent}
      data-invalid={!!problem}
    >
      <SelectField
        label="Passes when"
        options={TYPES}
        value={check.type}
        onChange={(type) => onChange(switchType(type, CHECKS[type].blank))}
      />
      {"toolId" in check && (
        <SelectField
          label="Tool"
          required
          options={tools}
          hint={problem}
          value={check.toolId}
          onChange={set("toolId")}
        />
      )}
      {"nodeId" in check &&
        (nodes ? (
          <SelectField
            label="Node"
            required
            options={nodes}
            hint={problem}
            value={check.nodeId}
            onChange={set("nodeId")}
          />
        ) : (
          <TextField label="Node" required value={check.nodeId} onChange={set("nodeId")} />
        ))}
      {"called" in check && (
        <CheckField label="It must not be called" value={!check.called} onChange={(never) => set("called")(!never)} />
      )}
      {"visited" in check && (
        <CheckField label="It must not run" value={!check.visited} onChange={(never) => set("visited")(!never)} />
      )}
      {("match" in check || "rubric" in check) && (
        <TextField label="Path" placeholder="The whole value" value={check.path} onChange={setUnlessEmpty("path")} />
      )}
      {"match" in check && (
        <>
          <SelectField
            label="Match"
            options={["equals", "contains", "regex"]}
            value={check.match}
            onChange={set("match")}
          />
          {typeof check.value === "string" && check.match !== "equals" ? (
            <TextField label="Value" required value={check.value} onChange={set("value")} />
          ) : (
            <JsonField label="Value, as JSON" rows={1} value={check.value} onChange={set("value")} />
          )}
        </>
      )}
      {"rubric" in check && (
        <>
          <ModelField
            label="Judge"
            placeholder="The default"
            value={check.modelId}
            onChange={setUnlessEmpty("modelId")}
          />
          <TextField label="Rubric" required rows={2} value={check.rubric} onChange={set("rubric")} />
        </>
      )}
      <span className="wf-item-tools">
        <IconButton label={`Remove check ${number}`} icon={Trash2} onClick={onRemove} />
      </span>
    </fieldset>
  )
}
