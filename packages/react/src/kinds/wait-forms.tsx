import { DurationField } from "../forms/DurationField.tsx"
import { CheckField, TextField } from "../kit/fields.tsx"
import { Tabs } from "../kit/layout.tsx"
import { BindingField, BLANK } from "./bindings.tsx"
import type { FormProps } from "./form.ts"
import { useModeMemory } from "../forms/useModeMemory.ts"

export const ApprovalForm = ({ config, field }: FormProps<"approval">) => (
  <>
    <TextField label="Question" {...field("title")} />
    <BindingField label="Show the approver" unset="Nothing more" {...field("summary")} />
    <DurationField label="Expires after" placeholder="Never" {...field("timeoutMs")} />
    <p className="wf-muted">A denial or an expiry takes the “no” path. Without one, it fails the run.</p>
    {config.required && <CheckField label="A denial fails the run even with a “no” path" {...field("required")} />}
  </>
)

export function WaitForm({ config, field, replace }: FormProps<"wait">) {
  const starts = { a_while: { delayMs: 60_000 }, a_date: { until: BLANK }, a_message: { channel: "reply" } }
  const mode = config.channel !== undefined ? "a_message" : config.until ? "a_date" : "a_while"
  const switchMode = useModeMemory(mode, config)
  return (
    <>
      <Tabs
        label="Waits for"
        tabs={["a_while", "a_date", "a_message"]}
        value={mode}
        onChange={(next) => replace(switchMode(next, starts[next]))}
      />
      {mode === "a_while" && <DurationField label="Wait for" {...field("delayMs")} />}
      {mode === "a_date" && (
        <BindingField label="Until" hint="An ISO 8601 date, or epoch milliseconds." {...field("until")} />
      )}
      {mode === "a_message" && (
        <>
          <TextField label="Channel" {...field("channel")} />
          <DurationField label="Give up after" placeholder="Never" {...field("timeoutMs")} />
        </>
      )}
    </>
  )
}
