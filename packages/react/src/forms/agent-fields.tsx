import type { AgentConfig } from "weft-sdk/graph"
import { useWfQuery } from "../data/hooks.ts"
import { type Controlled, type FieldProps, SelectField, TextField } from "../kit/fields.tsx"
import { CheckList, ListField, RecordField } from "./lists.tsx"
import type { Schema } from "./schema.ts"
import { TYPES } from "./SchemaField.tsx"
import { useModeMemory } from "./useModeMemory.ts"

interface Item {
  readonly id: string
  readonly name: string
  readonly connection?: string | undefined
}

const getLabel = ({ id, name, connection }: Item) => (connection ? `${connection} › ${name}` : name || id)

export const toOptions = (items: readonly Item[] = []) =>
  items.map((item) => ({ value: item.id, label: getLabel(item) }))

/** The agents or workflows that can be chosen. An archived one is listed only while it is `chosen`. */
export const toDefinitionOptions = <Definition extends Item & { readonly archived: boolean }>(
  definitions: readonly Definition[] = [],
  chosen: Definition | undefined,
) =>
  definitions
    .filter((definition) => !definition.archived || definition === chosen)
    .map(({ id, name, archived }) => ({ value: id, label: archived ? `${name} (archived)` : name }))

export function ModelField(props: Controlled<string> & { label?: string; placeholder?: string; required?: boolean }) {
  const models = useWfQuery("listModels", []).data
  const options = models?.map(({ id, label }) => ({ value: id, label })) ?? []
  if (props.value && models?.every(({ id }) => id !== props.value))
    options.unshift({ value: props.value, label: `${props.value} (not enabled)` })
  return <SelectField label="Model" options={options} {...props} />
}

export function ToolsField({ value = [], onChange }: Controlled<readonly string[]>) {
  const tools = useWfQuery("listTools", []).data ?? []
  const listed = tools.map((tool) => ({ id: tool.id, label: getLabel(tool), hint: tool.description }))
  const unlisted = value.filter((id) => !tools.some((tool) => tool.id === id)).map((id) => ({ id, label: id }))
  const options = [...listed, ...unlisted]
  const hint = options.length === 0 && "No tools are set up."
  return <CheckList label="Tools" hint={hint} options={options} value={value} onChange={onChange} />
}

const NO_FIELDS = { type: "object", properties: {}, required: [], additionalProperties: false }
const ANSWERS = [
  { value: "text", label: "Text" },
  { value: "boolean", label: "Yes or no" },
  { value: "object", label: "Fields" },
] as const

export function AnswerField({ value = { kind: "text" }, onChange }: Controlled<AgentConfig["output"]>) {
  const switchKind = useModeMemory(value.kind, value)
  return (
    <>
      <SelectField
        label="Answers with"
        options={ANSWERS}
        value={value.kind}
        onChange={(kind) => onChange(switchKind(kind, kind === "object" ? { kind, schema: NO_FIELDS } : { kind }))}
      />
      {value.kind === "object" && (
        <FieldsBuilder
          value={value.schema}
          onChange={(schema) => onChange({ kind: "object", schema: { ...schema } })}
        />
      )}
    </>
  )
}

export function FieldsBuilder({ label = "Fields", value = {}, onChange }: Controlled<Schema> & { label?: string }) {
  // A new or renamed field is required, and one that was optional stays so.
  const isRequired = (name: string) => !value.properties?.[name] || !!value.required?.includes(name)
  return (
    <RecordField<Schema>
      label={label}
      noun="field"
      value={value.properties}
      create={() => ({ type: "string" })}
      onChange={(properties) =>
        onChange({ ...value, properties, required: Object.keys(properties).filter(isRequired) })
      }
    >
      {(field, change) => (
        <>
          <TextField
            label="Description"
            value={field.description}
            onChange={(description) => change({ ...field, description: description || undefined })}
          />
          <TypeBuilder label="Type" value={field} onChange={change} />
        </>
      )}
    </RecordField>
  )
}

const SHAPES: Record<string, Schema> = {
  object: NO_FIELDS,
  array: { type: "array", items: { type: "string" } },
  choice: { type: "string", enum: [""] },
}

function TypeBuilder({ label, value = {}, onChange }: FieldProps<Schema>) {
  const type = value.enum ? "choice" : String(value.type ?? "")
  const switchType = useModeMemory(type, value)
  return (
    <>
      <SelectField
        label={label}
        options={[...TYPES, { value: "choice", label: "One of a list" }]}
        value={type}
        onChange={(next) =>
          onChange({ ...switchType(next, SHAPES[next] ?? { type: next }), description: value.description })
        }
      />
      {value.enum && (
        <ListField<unknown>
          label="Choices"
          noun="choice"
          value={value.enum}
          create={() => ""}
          onChange={(choices) => onChange({ ...value, enum: choices })}
        >
          {(choice, change, i) => <TextField label={`Choice ${i + 1}`} value={String(choice)} onChange={change} />}
        </ListField>
      )}
      {type === "array" && (
        <TypeBuilder
          label="Type of each item"
          value={value.items}
          onChange={(items) => onChange({ ...value, items })}
        />
      )}
      {type === "object" && <FieldsBuilder value={value} onChange={onChange} />}
    </>
  )
}

/** The `label` of a handoff, which becomes part of its tool's description. */
export function HandoffHintField({ value, onChange }: Omit<FieldProps<string | undefined>, "label">) {
  return (
    <TextField
      label="When to hand off"
      hint="The model reads this."
      value={value}
      onChange={(text) => onChange(text || undefined)}
    />
  )
}
