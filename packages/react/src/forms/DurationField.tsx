import { useState } from "react"
import { type FieldProps, NumberField, SelectField } from "../kit/fields.tsx"

const UNITS = { seconds: 1000, minutes: 60_000, hours: 3_600_000, days: 86_400_000 }
const NAMES = Object.keys(UNITS) as (keyof typeof UNITS)[]

/** Milliseconds, entered in a unit that suits them. */
export function DurationField({
  label,
  value,
  onChange,
  placeholder,
}: FieldProps<number | undefined> & { placeholder?: string }) {
  const [unit, setUnit] = useState(NAMES.findLast((name) => value && value % UNITS[name] === 0) ?? "seconds")
  const amount = value === undefined ? undefined : value / UNITS[unit]
  const change = (count: number | undefined, of: typeof unit) =>
    onChange(count === undefined ? undefined : Math.round(count * UNITS[of]))
  return (
    <div className="wf-pair">
      <NumberField
        label={label}
        min={0}
        placeholder={placeholder}
        value={amount}
        onChange={(count) => change(count, unit)}
      />
      <SelectField
        label="Unit"
        options={NAMES}
        value={unit}
        onChange={(next) => {
          setUnit(next)
          change(amount, next)
        }}
      />
    </div>
  )
}
