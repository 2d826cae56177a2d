import type { NodeConfig } from "weft-sdk/graph"
import { useWfQuery } from "../data/hooks.ts"
import { bindFields, CheckField, type Controlled, SelectField, TextField } from "../kit/fields.tsx"
import { getTriggerLabel, SCHEDULES } from "../kit/trigger-labels.ts"
import type { Schema } from "./schema.ts"
import { WebhookFields } from "./WebhookFields.tsx"

export type TriggerConfig = Partial<NodeConfig<"trigger">>

/** The shape of a trigger's output. `eventSchema` is the host's, for one of its events. */
export function getTriggerSchema(
  { triggerKind, inputSchema }: TriggerConfig,
  eventSchema?: Schema,
): Schema | undefined {
  if (triggerKind !== "webhook") return inputSchema ?? eventSchema
  const properties = { body: inputSchema ?? { type: "object" }, query: { type: "object" }, headers: { type: "object" } }
  return eventSchema ?? { type: "object", properties, required: Object.keys(properties) }
}

/** The fields of a trigger: manual, scheduled, a webhook, or one of the host's events. */
export function TriggerFields({ value = {}, onChange }: Controlled<TriggerConfig>) {
  const events = useWfQuery("listTriggerEvents", []).data ?? []
  const kinds = new Set(["manual", "periodic", "webhook", ...events.map(({ kind }) => kind)])
  const options = [...kinds].map((kind) => ({ value: kind, label: getTriggerLabel(kind) }))
  const field = bindFields(value, (changes) => onChange({ ...value, ...changes }))
  const daily = { cron: "0 9 * * *", timezone: Intl.DateTimeFormat().resolvedOptions().timeZone }
  return (
    <>
      <SelectField
        label="Starts"
        options={options}
        hint={events.find(({ kind }) => kind === value.triggerKind)?.description}
        value={value.triggerKind}
        onChange={(triggerKind) => onChange({ triggerKind, ...(triggerKind === "periodic" && daily) })}
      />
      {value.triggerKind === "webhook" && <WebhookFields value={value} onChange={onChange} />}
      {events.some(({ kind }) => kind === value.triggerKind) && (
        <CheckField
          label="Start beside the event's other subscribers"
          value={value.subscribe}
          onChange={(subscribe) => field("subscribe").onChange(subscribe || undefined)}
        />
      )}
      {value.triggerKind === "periodic" && (
        <>
          <SelectField label="Schedule" options={SCHEDULES} {...field("cron")} />
          <TextField label="Cron expression" required {...field("cron")} />
          <SelectField
            label="Time zone"
            options={[...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])]}
            value={value.timezone ?? "UTC"}
            onChange={field("timezone").onChange}
          />
          <CheckField label="Start even if the last run has not ended" {...field("overlap")} />
        </>
      )}
    </>
  )
}
