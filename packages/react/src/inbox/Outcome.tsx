import { CircleCheck, CircleSlash } from "lucide-react"
import type { WfWait } from "weft-sdk/client"
import { formatTime, toText } from "../kit/format.ts"
import { Link } from "../kit/navigation.tsx"
import { formatAuthor } from "../runs/reconciliation.ts"
import { describeAnswer } from "./labels.ts"
import { canRepeatCall } from "./Reconcile.tsx"
import type { Answer } from "./useAnswer.ts"

function describeEnding(wait: WfWait, { stored, isAccepted }: Answer): string {
  if (wait.kind === "event") return isAccepted ? "Sent." : "No longer waiting for a message."
  if (stored?.answer) {
    const { answer, compensationError, answeredAt } = stored
    const action = describeAnswer(answer, compensationError !== undefined)
    const changes = Object.entries(("approved" in answer && answer.corrections) || {})
      .map(([name, value]) => `${name} ${toText(value ?? "removed")}`)
      .join(", ")
    return `${action}${changes && ` (${changes})`}${formatAuthor(answer.decidedBy)}, ${formatTime(answeredAt)}${answer.note ? `: “${answer.note}”` : "."}`
  }
  if (isAccepted) return "Your answer was recorded."
  if (stored?.status === "cancelled") return "No longer needed: the run has stopped, or gone another way."
  return stored?.status === "expired" ? "Expired, which counts as a denial." : "No longer waiting."
}

/** What became of a wait, in place of its form. */
export function Outcome({ wait, answer, showRun }: { wait: WfWait; answer: Answer; showRun: boolean | undefined }) {
  const { stored, isRejected, isAccepted } = answer
  const given = stored?.answer
  const isPositive = !isRejected && (given ? !("approved" in given) || given.approved : isAccepted)
  const isCallOmitted = given && "outcome" in given && given.outcome === "retry" && !canRepeatCall(stored)
  // A completed run has no Resume.
  const isCompleted = stored?.run.status === "completed"
  return (
    <p className="wf-outcome" role="status" data-tone={isRejected ? "warning" : isPositive ? "success" : "neutral"}>
      {isPositive ? <CircleCheck /> : <CircleSlash />}
      <span>
        {isRejected && <strong>Your answer came too late, and had no effect. </strong>}
        {describeEnding(wait, answer)}
        {isCallOmitted &&
          (isCompleted
            ? " The run completed without it, so nothing is sent until you run its step again. "
            : " The run has stopped, so nothing is sent until you resume it. ")}
        {isCallOmitted && showRun && (
          <Link to={`runs/${isCompleted ? wait.runId : wait.run.rootRunId}`}>
            {isCompleted ? "Open the run to fork it" : "Open the run to resume it"}
          </Link>
        )}
      </span>
    </p>
  )
}
