import { type DragEvent, use, useRef } from "react"
import type { Binding } from "weft-sdk/graph"
import { listTemplateVariables } from "#internal/core/values"
import { Group, RecordField } from "../forms/lists.tsx"
import { type Schema, withProperty } from "../forms/schema.ts"
import { SchemaField } from "../forms/SchemaField.tsx"
import { Field, type FieldProps, TextField } from "../kit/fields.tsx"
import { Select } from "../kit/primitives.tsx"
import { Upstream } from "./form.ts"
import { useModeMemory } from "../forms/useModeMemory.ts"
import { DropTarget, type FieldRef, findBindingName, findDropIndex, insertVariable } from "./field-drop.tsx"

type Ref = Exclude<Binding, { kind: "literal" }>
type Bindings = Readonly<Record<string, Binding>>

export const BLANK: Binding = { kind: "literal", value: "" }
/** The label of a `source` that is not set. */
export const NODE_INPUT_LABEL = "The node's input"
const getRefKey = (nodeId: string, path = "") => JSON.stringify([nodeId, path])

function parseRefKey(key: string) {
  const [nodeId, path] = JSON.parse(key) as [string, string]
  return { kind: "ref", nodeId, path } as const
}

interface BindingProps extends FieldProps<Binding | undefined> {
  /** The label of the unset state. If omitted, the binding is required. */
  unset?: string
  schema?: Schema | undefined
  /** The kinds of binding that are offered beside a ref. */
  kinds?: readonly Binding["kind"][]
}

/** The data picker: a field of an earlier node, a fixed value, or a text with such values. */
export function BindingField({
  label,
  hint,
  value,
  onChange,
  unset,
  schema,
  kinds = ["literal", "template"],
}: BindingProps) {
  const { sources } = use(Upstream)
  const ref = value?.kind === "ref" ? value : undefined
  const source = sources.find(({ node }) => node.id === ref?.nodeId)
  const isListed = source?.fields.some(({ path }) => path === (ref?.path ?? ""))
  const chosen = ref ? getRefKey(ref.nodeId, ref.path) : (value?.kind ?? "")
  const switchKind = useModeMemory(value?.kind, value)
  function choose(key: string) {
    if (key.startsWith("[")) return bindField(parseRefKey(key))
    const text = value?.kind === "template" ? value.template : value?.kind === "literal" ? value.value : undefined
    const initial: Record<string, Binding> = {
      template: { kind: "template", template: typeof text === "string" ? text : "", inputs: {} },
      literal: { kind: "literal", value: text ?? (schema ? schema.default : "") },
    }
    const remembered = switchKind(key, initial[key])
    onChange(key && isBlank(remembered) ? initial[key] : remembered)
  }
  function bindField(field: FieldRef) {
    switchKind("ref", field)
    onChange(field)
  }
  /** A field that is dropped on a fixed text joins it. */
  function handleDrop(field: FieldRef, event?: DragEvent) {
    const control = (event?.target as Element | undefined)?.closest("input, textarea")
    if (
      !control ||
      value?.kind !== "literal" ||
      typeof value.value !== "string" ||
      !value.value ||
      !kinds.includes("template")
    )
      return bindField(field)
    const { text, inputs } = insertVariable(value.value, {}, field, findDropIndex(control, event!))
    switchKind("template", value)
    onChange({ kind: "template", template: text, inputs })
  }
  return (
    <DropTarget action={`for “${label}”`} onDrop={handleDrop}>
      <div className="wf-binding">
        <Field label={label} hint={hint}>
          {(id) => (
            <Select id={id} value={chosen} onChange={(event) => choose(event.target.value)}>
              {(unset || !value) && <option value="">{unset ?? "Choose…"}</option>}
              {kinds.includes("literal") && <option value="literal">A fixed value</option>}
              {kinds.includes("template") && <option value="template">A text with values</option>}
              {ref && !isListed && (
                <option value={chosen}>
                  {source ? `${source.node.label} › ${ref.path}` : `${ref.nodeId} (not before this node)`}
                </option>
              )}
              <SourceOptions />
            </Select>
          )}
        </Field>
        {ref && (
          <TextField
            label="Path"
            placeholder="The whole output"
            value={ref.path}
            onChange={(path) => onChange({ ...ref, path })}
          />
        )}
        {value?.kind === "template" && <TemplateFields value={value} onChange={onChange} />}
        {value?.kind === "literal" && (
          <SchemaField
            label="Value"
            hint=""
            schema={schema}
            value={value.value}
            onChange={(literal) => onChange({ kind: "literal", value: literal })}
          />
        )}
      </div>
    </DropTarget>
  )
}

const isBlank = (binding: Binding | undefined) =>
  binding?.kind === "template" ? !binding.template : binding?.kind === "literal" && (binding.value ?? "") === ""

const SourceOptions = () =>
  use(Upstream).sources.map(({ node, fields }) => (
    <optgroup key={node.id} label={node.label}>
      {fields.map(({ path }) => (
        <option key={path} value={getRefKey(node.id, path)}>
          {path ? `${node.label} › ${path}` : node.label}
        </option>
      ))}
    </optgroup>
  ))

type Template = Extract<Binding, { kind: "template" }>

function TemplateFields({ value, onChange }: { value: Template; onChange: (value: Template) => void }) {
  // A draft may lack either.
  const { template = "", inputs = {} } = value as Partial<Template>
  const caretIndex = useRef(Infinity)
  function insertValue(ref: FieldRef, event?: DragEvent) {
    const dropIndex = event && findDropIndex(event.currentTarget.querySelector("textarea"), event)
    const inserted = insertVariable(template, inputs, ref, dropIndex ?? caretIndex.current)
    onChange({ ...value, template: inserted.text, inputs: inserted.inputs })
    caretIndex.current = inserted.caretIndex
  }
  return (
    <div className="wf-stack">
      <DropTarget action="in the text" onDrop={insertValue}>
        <div onBlur={({ target }) => (caretIndex.current = (target as unknown as HTMLTextAreaElement).selectionStart)}>
          <TextField
            label="Text"
            rows={3}
            value={template}
            onChange={(text) => onChange({ ...value, template: text })}
          />
        </div>
      </DropTarget>
      <Select aria-label="Insert a value" value="" onChange={(event) => insertValue(parseRefKey(event.target.value))}>
        <option value="">Insert a value…</option>
        <SourceOptions />
      </Select>
      <SchemaBindings
        label="Values"
        schema={{ properties: Object.fromEntries(listTemplateVariables(template).map((name) => [name, {}])) }}
        value={inputs}
        onChange={(next) => onChange({ ...value, inputs: next })}
      />
    </div>
  )
}

export function RefField<Source extends Ref>({
  onChange,
  ...props
}: FieldProps<Source | undefined> & Pick<BindingProps, "unset" | "kinds">) {
  return (
    <BindingField kinds={["template"]} {...props} onChange={(binding) => onChange(binding as Source | undefined)} />
  )
}

/** Bindings under names of the author's choosing. */
export function NamedBindings({
  noun,
  schema,
  onChange,
  ...props
}: FieldProps<Bindings> & { noun: string; schema?: Schema }) {
  const addField = (field: FieldRef) => onChange({ ...props.value, [findBindingName(field, props.value)]: field })
  return (
    <DropTarget action={`as a new ${noun}`} onDrop={addField}>
      <RecordField<Binding> {...props} noun={noun} create={() => BLANK} onChange={(bindings) => onChange(bindings)}>
        {(binding, change) => (
          <BindingField label="From" schema={schema} value={binding} onChange={(next) => change(next ?? BLANK)} />
        )}
      </RecordField>
    </DropTarget>
  )
}

/** One binding for each field of a schema, and for any other that is already set. */
export function SchemaBindings({
  label,
  hint,
  schema,
  value = {},
  onChange,
  unset = "Not set",
}: FieldProps<Bindings> & { schema: Schema | undefined; unset?: string }) {
  const acceptsAnyName = schema?.additionalProperties && Object.keys(schema.properties ?? {}).length === 0
  if (!schema?.properties || acceptsAnyName)
    return <NamedBindings label={label} noun="input" value={value} onChange={onChange} />
  const names = Object.keys({ ...schema.properties, ...value })
  return (
    names.length > 0 && (
      <Group label={label} hint={hint}>
        {names.map((name) => (
          <BindingField
            key={name}
            label={name}
            hint={schema.properties?.[name]?.description}
            schema={schema.properties?.[name]}
            unset={schema.required?.includes(name) ? "Required" : unset}
            value={value[name]}
            onChange={(binding) => onChange(withProperty(value, name, binding))}
          />
        ))}
      </Group>
    )
  )
}

/** The values that `source`, or else the node's input, can have, as the schema of a field that offers them. */
export function useChoices(source: Binding | undefined): Schema | undefined {
  const { getSchema } = use(Upstream)
  const schema = !source || source.kind === "ref" ? getSchema(source) : {}
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined)
  return choices && { enum: choices }
}
