import { CheckField, type Controlled, type FieldProps, NumberField, SelectField, TextField } from "../kit/fields.tsx"
import { toText, isRecord, toSentenceCase } from "../kit/format.ts"
import { Group, ListField, RecordField } from "./lists.tsx"
import { type Schema, simplifySchema, getJsonType, withProperty } from "./schema.ts"
import { useModeMemory } from "./useModeMemory.ts"

export const TYPES = [
  { value: "string", label: "Text" },
  { value: "number", label: "Number" },
  { value: "boolean", label: "Yes or no" },
  { value: "array", label: "List" },
  { value: "object", label: "Fields" },
]
const EMPTY_VALUES: Record<string, unknown> = {
  string: "",
  number: 0,
  integer: 0,
  boolean: false,
  array: [],
  object: {},
  null: null,
}
const getEmptyValue = (schema: Schema | undefined) =>
  schema?.default ?? schema?.enum?.[0] ?? EMPTY_VALUES[simplifySchema(schema).type ?? "string"]
const MULTILINE_NAMES = /body|text|message|content|description|prompt/i

type Props = FieldProps<unknown> & { schema?: Schema | undefined; required?: boolean }

/** A form generated from a schema. Where the schema has no type, the author selects one. */
export function SchemaField({ schema: rawSchema, required, value, onChange, label, hint }: Props) {
  const schema = simplifySchema(rawSchema)
  const field = { label, hint: hint ?? schema.description }
  const placeholder = toText(schema.default)
  const choices = schema.enum
  if (choices)
    return (
      <SelectField
        {...field}
        required={required}
        placeholder="Choose…"
        options={choices.map(toText).map((text) => ({ value: text, label: text }))}
        value={toText(value)}
        onChange={(text) => onChange(choices.find((choice) => toText(choice) === text))}
      />
    )
  switch (schema.type) {
    case "string":
      return (
        <TextField
          {...field}
          required={required}
          placeholder={placeholder}
          rows={MULTILINE_NAMES.test(label) ? 3 : undefined}
          value={toText(value)}
          onChange={(text) => onChange(text === "" && required === false ? undefined : text)}
        />
      )
    case "number":
    case "integer":
      return (
        <NumberField
          {...field}
          required={required}
          placeholder={placeholder}
          value={typeof value === "number" ? value : undefined}
          onChange={onChange}
        />
      )
    case "boolean":
      return <CheckField {...field} value={(value ?? schema.default) === true} onChange={onChange} />
    case "array":
      return (
        <ListField<unknown>
          {...field}
          noun="item"
          value={Array.isArray(value) ? value : []}
          onChange={onChange}
          create={() => getEmptyValue(schema.items)}
        >
          {(item, change, i) => (
            <SchemaField label={`Item ${i + 1}`} schema={schema.items} value={item} onChange={change} />
          )}
        </ListField>
      )
    case "object":
      return schema.properties ? (
        <Group {...field}>
          <SchemaForm schema={schema} value={value} onChange={onChange} />
        </Group>
      ) : (
        <RecordField<unknown>
          {...field}
          noun="field"
          value={isRecord(value) ? value : {}}
          onChange={(record) => onChange(record)}
          create={() => ""}
        >
          {(propertySchema, change) => <SchemaField label="Value" value={propertySchema} onChange={change} />}
        </RecordField>
      )
    default:
      return <UntypedField {...field} value={value} onChange={onChange} />
  }
}

/** `value` as another scalar type, if it has an exact equivalent there. */
function convertValue(value: unknown, type: string): unknown {
  if (type === "string" && (typeof value === "number" || typeof value === "boolean")) return String(value)
  const isNumeric = typeof value === "string" && Number.isFinite(Number(value)) && String(Number(value)) === value
  return type === "number" && isNumeric ? Number(value) : EMPTY_VALUES[type]
}

function UntypedField({ value, onChange, ...field }: FieldProps<unknown>) {
  const type = value === undefined ? "string" : getJsonType(value)
  const switchType = useModeMemory(type, value)
  return (
    <div className="wf-typed" data-type={type}>
      <SelectField
        label="Type"
        options={[...TYPES, { value: "null", label: "Nothing" }]}
        value={type}
        onChange={(next) => onChange(switchType(next, convertValue(value, next)))}
      />
      {type !== "null" && (
        <SchemaField
          {...field}
          schema={{ type }}
          value={value}
          onChange={(next) => onChange(next ?? EMPTY_VALUES[type])}
        />
      )}
    </div>
  )
}

/** The fields of an object's schema, or one field for any other. */
export function SchemaForm({ schema, value, onChange }: Controlled<unknown> & { schema: Schema | undefined }) {
  if (!schema?.properties)
    return <SchemaField label="Input" schema={schema ?? { type: "object" }} value={value} onChange={onChange} />
  const record = isRecord(value) ? value : {}
  return Object.entries(schema.properties).map(([name, propertySchema]) => (
    <SchemaField
      key={name}
      label={toSentenceCase(name)}
      schema={propertySchema}
      required={!!schema.required?.includes(name) && propertySchema.default === undefined}
      value={record[name]}
      onChange={(next) => onChange(withProperty(record, name, next))}
    />
  ))
}

/** Returns a form's initial value: the required values that a control cannot show as missing. */
export function getInitialValue({ properties = {}, required = [], type = "object" }: Schema = {}): unknown {
  if (type !== "object") return getEmptyValue({ type })
  return Object.fromEntries(
    required.flatMap((name) => {
      const propertySchema = simplifySchema(properties[name])
      return ["boolean", "array", "object"].includes(propertySchema.type ?? "")
        ? [[name, propertySchema.default ?? getInitialValue(propertySchema)]]
        : []
    }),
  )
}
