import { type ComponentProps, type ReactNode, useId, useState } from "react"
import { toText, toSentenceCase } from "./format.ts"
import { describeJsonError, parseExactJson } from "./json.ts"
import { Checkbox, Input, Label, Select, Textarea } from "./primitives.tsx"

export interface Controlled<Value> {
  value: Value | undefined
  onChange: (value: Value) => void
}

export interface LabelProps {
  label: string
  hint?: ReactNode
}

export type FieldProps<Value> = Controlled<Value> & LabelProps

/** The `value` and `onChange` of the field for one setting. */
export const bindFields =
  <Config extends object>(config: Config, set: (changes: NoInfer<Partial<Config>>) => void) =>
  <Name extends keyof Config>(name: Name) => ({
    value: config[name],
    onChange: (value: Config[Name]) => set({ [name]: value } as object as Partial<Config>),
  })

/** Local form state: its value, the props of the field for each property, and a setter for several properties. */
export function useFields<Values extends object>(initial: Values) {
  const [values, setValues] = useState(initial)
  const set = (changes: Partial<Values>) => setValues({ ...values, ...changes })
  return [values, bindFields(values, set), set] as const
}

export function Field({ label, hint, children }: LabelProps & { children: (id: string) => ReactNode }) {
  const id = useId()
  return (
    <div className="wf-field">
      <Label htmlFor={id}>{label}</Label>
      {children(id)}
      {hint && <small>{hint}</small>}
    </div>
  )
}

export function TextField({
  label,
  hint,
  value = "",
  onChange,
  rows,
  ...rest
}: FieldProps<string> & { rows?: number } & Pick<
    ComponentProps<"input">,
    "placeholder" | "required" | "list" | "type" | "autoComplete" | "readOnly"
  >) {
  const Control = rows ? Textarea : Input
  return (
    <Field label={label} hint={hint}>
      {(id) => (
        <Control
          id={id}
          {...rest}
          {...(rows && { rows })}
          value={value}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Field>
  )
}

const DECIMAL_NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i

function parseNumberText(text: string): { value?: number; error?: string } {
  const trimmed = text.trim()
  if (trimmed === "") return {}
  const value = Number(trimmed)
  if (!DECIMAL_NUMBER.test(trimmed) || !Number.isFinite(value))
    return { error: "Enter a number such as 1250 or 12.50, without commas or spaces." }
  const isUnsafe = /^[+-]?\d+(\.0*)?$/.test(trimmed) && !Number.isSafeInteger(value)
  return isUnsafe ? { error: "This integer is beyond 2^53 and would be rounded." } : { value }
}

/**
 * Empty is `undefined`. Text that does not parse stays in the field, and blocks form submission. The input's type is
 * not `number`, which discards the characters that it does not accept, so that "12,50" becomes 1250.
 */
export function NumberField({
  label,
  hint,
  value,
  onChange,
  min = -Infinity,
  max = Infinity,
  ...rest
}: FieldProps<number | undefined> & { min?: number; max?: number; placeholder?: string; required?: boolean }) {
  const [typedText, setTypedText] = useState("")
  const describeRangeError = (number: number | undefined) =>
    number === undefined || (number >= min && number <= max)
      ? ""
      : `Enter a number of ${number < min ? `at least ${min}` : `at most ${max}`}.`
  function handleChange(field: HTMLInputElement) {
    const parsed = parseNumberText(field.value)
    // A host's Input may not pass the ref on.
    field.setCustomValidity(parsed.error ?? describeRangeError(parsed.value))
    setTypedText(field.value)
    if (!parsed.error) onChange(parsed.value)
  }
  const typed = parseNumberText(typedText)
  const error = typed.error ?? describeRangeError(value)
  return (
    <Field label={label} hint={error || hint}>
      {(id) => (
        <Input
          id={id}
          autoComplete="off"
          {...rest}
          aria-invalid={!!error}
          ref={(field) => field?.setCustomValidity(error)}
          value={typed.error || typed.value === value ? typedText : (value ?? "")}
          onChange={({ target }) => handleChange(target)}
        />
      )}
    </Field>
  )
}

export type Option<Value extends string = string> = Value | { readonly value: Value; readonly label: string }

export function SelectField<Value extends string>({
  label,
  hint,
  value,
  onChange,
  options,
  placeholder,
  required,
}: FieldProps<Value> & { options: readonly Option<Value>[]; placeholder?: string; required?: boolean }) {
  const listed = options.map((option) =>
    typeof option === "string" ? { value: option, label: toSentenceCase(option) } : option,
  )
  const isUnlisted = value && !listed.some((option) => option.value === value)
  return (
    <Field label={label} hint={hint}>
      {(id) => (
        <Select
          id={id}
          required={required}
          value={value ?? ""}
          onChange={(event) => onChange(event.target.value as Value)}
        >
          {(placeholder || !value) && <option value="">{placeholder ?? "Choose…"}</option>}
          {isUnlisted && <option value={value}>{value}</option>}
          {listed.map((option) => (
            <option key={option.value} value={option.value}>
              {option.label}
            </option>
          ))}
        </Select>
      )}
    </Field>
  )
}

export function CheckField({ label, hint, value = false, onChange }: FieldProps<boolean>) {
  const id = useId()
  return (
    <div className="wf-check">
      <Checkbox id={id} checked={value} onChange={(event) => onChange(event.target.checked)} />
      <Label htmlFor={id}>{label}</Label>
      {hint && <small>{hint}</small>}
    </div>
  )
}

function parseJsonText(text: string): { value?: unknown; error: string } {
  try {
    return { value: text.trim() ? parseExactJson(text) : undefined, error: "" }
  } catch (thrown) {
    return { error: describeJsonError(thrown as Error) }
  }
}

interface JsonFieldProps extends FieldProps<unknown> {
  rows?: number
  /** Holds the text that does not parse, for a form that must outlast the field. */
  invalidText?: Controlled<string | undefined>
}

/** Edits any value as JSON. Text that does not parse stays in the field, and blocks form submission. */
export function JsonField({ label, hint, value, onChange, rows = 8, invalidText }: JsonFieldProps) {
  const [validText, setValidText] = useState<string>()
  const [ownText, setOwnText] = useState<string>()
  const invalid = invalidText ?? { value: ownText, onChange: setOwnText }
  const error = invalid.value === undefined ? "" : parseJsonText(invalid.value).error
  function handleInput(field: HTMLTextAreaElement) {
    const text = field.value
    const parsed = parseJsonText(text)
    // A host's Textarea may not pass the ref on.
    field.setCustomValidity(parsed.error)
    if (!parsed.error) onChange(parsed.value)
    invalid.onChange(parsed.error ? text : undefined)
    setValidText(parsed.error ? undefined : text)
  }
  const text = invalid.value ?? validText ?? (typeof value === "string" ? JSON.stringify(value) : toText(value))
  return (
    <Field label={label} hint={error || hint}>
      {(id) => (
        <Textarea
          id={id}
          className="wf-mono"
          rows={rows}
          spellCheck={false}
          aria-invalid={!!error}
          ref={(field) => field?.setCustomValidity(error)}
          value={text}
          onChange={(event) => handleInput(event.target)}
          onBlur={() => setValidText(undefined)}
        />
      )}
    </Field>
  )
}
