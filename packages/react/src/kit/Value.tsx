import { useState } from "react"
import { toText, formatCount, isRecord } from "./format.ts"
import { Button } from "./primitives.tsx"
import { Facts } from "./layout.tsx"

const INITIAL_LENGTH = 4000

/** Renders any value as text. A long value is truncated, with a button to expand it. */
export function Value({ value }: { value: unknown }) {
  const [limit, setLimit] = useState(INITIAL_LENGTH)
  const text = toText(value)
  return (
    <div className="wf-value">
      <pre tabIndex={0} data-prose={typeof value === "string" || undefined}>
        {text.slice(0, limit) || "(empty)"}
      </pre>
      {text.length > limit && (
        <Button variant="ghost" size="sm" onClick={() => setLimit(limit * 25)}>
          Show more ({formatCount(text.length - limit)} characters left)
        </Button>
      )}
    </div>
  )
}

/** A value for someone who does not read JSON: a flat object is a list of its fields. */
export function Summary({ value }: { value: unknown }) {
  const entries = isRecord(value) ? Object.entries(value) : []
  const isFlat = entries.every(([, field]) => typeof field !== "object" && toText(field).length < 500)
  if (entries.length === 0 || entries.length > 20 || !isFlat) return <Value value={value} />
  return (
    <Facts className="wf-summary" facts={Object.fromEntries(entries.map(([name, field]) => [name, toText(field)]))} />
  )
}
