import { Trash2 } from "lucide-react"
import { JsonField, SelectField } from "../kit/fields.tsx"
import { Section } from "../kit/layout.tsx"
import { IconButton } from "../kit/primitives.tsx"
import type { EvalRow } from "./model.ts"
import type { CheckTargets } from "./useCheckTargets.ts"

type Tools = EvalRow["tools"]

/** The labels of the nodes in a step's key, with the numbers of its items. */
export const formatStep = (step: string, { getNodeLabel }: CheckTargets) =>
  step
    .split("/")
    .slice(0, -1)
    .flatMap((part) => (/^\d+$/.test(part) ? `Item ${Number(part) + 1}` : (getNodeLabel(part) ?? [])))
    .join(" › ")

/** The decisions and messages of the run from which a row was made. */
export function Responses({
  tools,
  targets,
  onChange,
}: {
  tools: Tools
  targets: CheckTargets
  onChange: (tools: Tools) => void
}) {
  const { decisions = [], messages = [] } = tools
  if (decisions.length + messages.length === 0) return null
  return (
    <Section title="Decisions and messages">
      {decisions.map((decision, index) => {
        const { step, title, toolId, approved, note } = decision
        const name = (toolId && targets.getToolLabel(toolId)) || title || "Approval"
        const remove = () => onChange({ ...tools, decisions: decisions.toSpliced(index, 1) })
        return (
          <div className="wf-item wf-eval-response" key={step}>
            <SelectField
              label={name}
              hint={[formatStep(step, targets), note].filter(Boolean).join(": ")}
              options={["approved", "denied"]}
              value={approved ? "approved" : "denied"}
              onChange={(choice) =>
                onChange({
                  ...tools,
                  decisions: decisions.with(index, { ...decision, approved: choice === "approved" }),
                })
              }
            />
            <span className="wf-item-tools">
              <IconButton label={`Remove decision ${index + 1}`} icon={Trash2} onClick={remove} />
            </span>
          </div>
        )
      })}
      {messages.map((message, index) => {
        const remove = () => onChange({ ...tools, messages: messages.toSpliced(index, 1) })
        return (
          <div className="wf-item wf-eval-response" key={`${message.step} ${index}`}>
            {message.channel === undefined ? (
              <p>{formatStep(message.step, targets) || "A wait"} gets no message in time.</p>
            ) : (
              <JsonField
                label={`Message “${message.channel}”`}
                hint={formatStep(message.step, targets)}
                rows={2}
                value={message.payload}
                onChange={(payload) => onChange({ ...tools, messages: messages.with(index, { ...message, payload }) })}
              />
            )}
            <span className="wf-item-tools">
              <IconButton label={`Remove message ${index + 1}`} icon={Trash2} onClick={remove} />
            </span>
          </div>
        )
      })}
    </Section>
  )
}
