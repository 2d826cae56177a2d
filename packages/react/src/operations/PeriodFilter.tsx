import { useState } from "react"
import { useNavigation } from "../kit/navigation.tsx"
import { SelectField, TextField } from "../kit/fields.tsx"
import { type Period, PERIODS, readPeriod, toPeriodParams } from "./periods.ts"

const CUSTOM = { value: "custom", label: "From and to…" }

/** A time as a `datetime-local` input has it. */
const formatLocal = (time: number | undefined) =>
  time === undefined ? "" : new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16)

/** Without `defaultName`, the period may be left open. */
export function PeriodFilter({ defaultName }: { defaultName?: string }) {
  const { query, setQuery } = useNavigation()
  const period = readPeriod(query, defaultName)
  const isCustom = query.has("from") || query.has("to")
  const setRange = (range: Period) => setQuery({ period: undefined, offset: 0, ...toPeriodParams(range) })
  function choose(name: string) {
    if (name === CUSTOM.value) setRange({ since: period.since ?? new Date().setHours(0, 0, 0, 0) })
    else setQuery({ period: name, from: undefined, to: undefined, offset: 0 })
  }
  function changeTime(name: keyof Period, text: string) {
    const time = text ? Date.parse(text) + (name === "until" ? 59_999 : 0) : undefined
    // While a year is being typed, it is before 1970.
    if (time === undefined ? name === "until" : time >= 0) setRange({ ...period, [name]: time })
  }
  return (
    <>
      <SelectField
        label="Period"
        placeholder={defaultName ? undefined : "Any time"}
        options={[...PERIODS, CUSTOM]}
        value={
          isCustom
            ? CUSTOM.value
            : (PERIODS.find(({ value }) => value === query.get("period"))?.value ?? defaultName ?? "")
        }
        onChange={choose}
      />
      {isCustom && (
        <>
          <TimeField label="From" time={period.since} onChange={(text) => changeTime("since", text)} />
          <TimeField label="To" time={period.until} onChange={(text) => changeTime("until", text)} />
        </>
      )}
    </>
  )
}

/** It keeps what is being typed, which may not be a valid time yet. */
function TimeField({
  label,
  time,
  onChange,
}: {
  label: string
  time: number | undefined
  onChange: (text: string) => void
}) {
  const [typed, setTyped] = useState<{ text: string; time: number | undefined }>()
  return (
    <TextField
      label={label}
      type="datetime-local"
      value={typed && typed.time === time ? typed.text : formatLocal(time)}
      onChange={(text) => {
        setTyped({ text, time })
        onChange(text)
      }}
    />
  )
}
