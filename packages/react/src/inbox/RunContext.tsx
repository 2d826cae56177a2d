import type { WfWait } from "weft-sdk/client"
import { formatTime } from "../kit/format.ts"
import { Link } from "../kit/navigation.tsx"
import { getRunName } from "../runs/run-name.ts"

interface Props {
  run: WfWait["run"]
  path?: string | undefined
  showRun?: boolean | undefined
  askedAt?: number
  expiresAt?: number | undefined
}

/** One line that says which run, and which of its items, a card or an entry is about. */
export function RunContext({ run, path = "", showRun, askedAt, expiresAt }: Props) {
  const [node = "", ...rest] = path.split("/")
  const numbers = rest.flatMap((segment, index) =>
    index % 2 === 0 && /^\d+$/.test(segment) ? Number(segment) + 1 : [],
  )
  const parts = [
    showRun && <Link to={`runs/${run.id}${node && `?node=${encodeURIComponent(node)}`}`}>{getRunName(run)}</Link>,
    showRun && run.workflowName !== null && run.label,
    numbers.length > 0 && `Item ${numbers.join(" › ")}`,
    showRun && run.subjectId && `Subject ${run.subjectId}`,
    showRun && run.actorId && `Started by ${run.actorId}`,
    askedAt && `Asked ${formatTime(askedAt)}`,
    expiresAt && `Expires ${formatTime(expiresAt)}`,
  ].filter(Boolean)
  return (
    parts.length > 0 && (
      <ul className="wf-run-context">
        {parts.map((part, index) => (
          <li key={index}>{part}</li>
        ))}
      </ul>
    )
  )
}
