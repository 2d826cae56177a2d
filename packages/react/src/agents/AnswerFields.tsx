import { isRecord, toText } from "../kit/format.ts"

function renderValue(value: unknown) {
  if (isRecord(value)) return <AnswerFields answer={value} />
  if (Array.isArray(value) && value.length > 0)
    return (
      <ol>
        {value.map((element, index) => (
          <li key={index}>{renderValue(element)}</li>
        ))}
      </ol>
    )
  if (typeof value === "boolean") return value ? "Yes" : "No"
  return value === null || value === "" || Array.isArray(value) ? <span className="wf-muted">None</span> : toText(value)
}

/** A structured answer, as a list of its fields at any depth. */
export const AnswerFields = ({ answer }: { answer: Record<string, unknown> }) => (
  <dl className="wf-answer">
    {Object.entries(answer).map(([name, value]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{renderValue(value)}</dd>
      </div>
    ))}
  </dl>
)
