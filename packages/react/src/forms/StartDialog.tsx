import { useState } from "react"
import type { WfDataClient } from "weft-sdk/client"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { CheckField, JsonField } from "../kit/fields.tsx"
import { Tabs } from "../kit/layout.tsx"
import { Notice } from "../kit/states.tsx"
import { getInitialValue, SchemaForm } from "./SchemaField.tsx"
import { getTriggerSchema, type TriggerConfig } from "./TriggerFields.tsx"

interface StartDialogProps {
  title: string
  trigger: TriggerConfig
  /** A test offers the choice between simulated and real writes. */
  isTest?: boolean
  lastInput?: unknown
  /** A line under the form. `isReal` is whether writes will be made. */
  getNote?: (isReal: boolean) => string | false
  start: (client: WfDataClient, params: { triggerInput: unknown; simulate?: boolean }) => Promise<{ runId: string }>
  onStarted: (runId: string, input: unknown) => void
  onClose: () => void
}

/** Collects a trigger's input, and starts a run with it. */
export function StartDialog({
  title,
  trigger,
  isTest,
  lastInput,
  getNote,
  start,
  onStarted,
  onClose,
}: StartDialogProps) {
  const can = useCan()
  const events = useWfQuery("listTriggerEvents", [{ includeCode: true }]).data
  const schema = getTriggerSchema(trigger, events?.find(({ kind }) => kind === trigger.triggerKind)?.inputSchema)
  const [typed, setTyped] = useState(lastInput)
  const [mode, setMode] = useState<"form" | "JSON">("form")
  const [isReal, setReal] = useState(false)
  const triggerInput = typed === undefined ? getInitialValue(schema) : typed
  const note = getNote?.(isReal)
  const starting = useWfMutation(
    (client) => start(client, { triggerInput, ...(isTest && { simulate: !isReal }) }),
    ({ runId }) => {
      onClose()
      onStarted(runId, triggerInput)
    },
  )
  return (
    <Dialog title={title} onClose={onClose} submit={{ label: "Start run", mutation: starting }}>
      <Tabs label="Enter the input as" tabs={["form", "JSON"]} value={mode} onChange={setMode} />
      {mode === "form" ? (
        <SchemaForm schema={schema} value={triggerInput} onChange={setTyped} />
      ) : (
        <JsonField label="Input" value={triggerInput} onChange={setTyped} />
      )}
      {isTest && can("runs:trigger") && (
        <CheckField
          label="Really make changes"
          hint="Otherwise tools that write are only simulated. Reads and model calls are always real."
          value={isReal}
          onChange={setReal}
        />
      )}
      {note && <Notice>{note}</Notice>}
    </Dialog>
  )
}
