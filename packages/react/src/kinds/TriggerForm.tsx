import { use } from "react"
import { FieldsBuilder } from "../forms/agent-fields.tsx"
import { TriggerFields } from "../forms/TriggerFields.tsx"
import { WebhookAddress } from "../forms/WebhookFields.tsx"
import { type FormProps, WorkflowId } from "./form.ts"
import { useModeMemory } from "../forms/useModeMemory.ts"

export function TriggerForm({ config, set, replace }: FormProps<"trigger">) {
  const workflowId = use(WorkflowId)
  const { triggerKind, inputSchema } = config
  const switchKind = useModeMemory(triggerKind, config)
  if (triggerKind === "iteration_item")
    return <p className="wf-muted">Gives one item of the list, or in a loop the previous pass's output.</p>
  const isWebhook = triggerKind === "webhook"
  return (
    <>
      <TriggerFields
        value={config}
        onChange={(next) => replace(next.triggerKind === triggerKind ? next : switchKind(next.triggerKind, next))}
      />
      {isWebhook && <WebhookAddress workflowId={workflowId} />}
      {(isWebhook || triggerKind === "manual" || inputSchema) && (
        <FieldsBuilder
          label={isWebhook ? "The body must have" : "The input must have"}
          value={inputSchema ?? { type: "object" }}
          onChange={(schema) =>
            set({ inputSchema: Object.keys(schema.properties ?? {}).length > 0 ? { ...schema } : undefined })
          }
        />
      )}
    </>
  )
}
