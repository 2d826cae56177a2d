import { useState } from "react"
import type { Schema } from "../../forms/schema.ts"
import { getInitialValue, SchemaField, SchemaForm } from "../../forms/SchemaField.tsx"
import type { Node } from "../../graph/model.ts"
import { Dialog } from "../../kit/Dialog.tsx"
import { JsonField } from "../../kit/fields.tsx"
import { Tabs } from "../../kit/layout.tsx"

interface PinDialogProps {
  node: Node
  schema: Schema
  initial: unknown
  /** Throws if the pin cannot be stored. */
  onSave: (output: unknown) => void
  onClose: () => void
}

export function PinDialog({ node, schema, initial, onSave, onClose }: PinDialogProps) {
  const [output, setOutput] = useState(() => initial ?? getInitialValue(schema))
  const [mode, setMode] = useState<"form" | "JSON">("form")
  const [error, setError] = useState<Error | null>(null)
  function savePin() {
    try {
      onSave(output)
      onClose()
    } catch (thrown) {
      setError(thrown as Error)
    }
  }
  return (
    <Dialog
      title={`Pinned data of ${node.label}`}
      onClose={onClose}
      submit={{ label: "Save pin", mutation: { mutate: savePin, isPending: false, error } }}
    >
      <Tabs label="Enter the data as" tabs={["form", "JSON"]} value={mode} onChange={setMode} />
      {mode === "JSON" ? (
        <JsonField label="Data" rows={14} value={output} onChange={setOutput} />
      ) : schema.properties ? (
        <SchemaForm schema={schema} value={output} onChange={setOutput} />
      ) : (
        <SchemaField label="Data" schema={schema} value={output} onChange={setOutput} />
      )}
    </Dialog>
  )
}
