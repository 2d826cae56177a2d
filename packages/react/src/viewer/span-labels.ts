import { formatDuration, formatTime } from "../kit/format.ts"
import type { Span } from "../runs/useRun.ts"

/** A time, and how far ahead it is. */
function formatDueTime(at: number): string {
  const remainingMs = at - Date.now()
  return `${formatTime(at)} (${remainingMs > 0 ? `in ${formatDuration(remainingMs)}` : "due now"})`
}

/** What an open wait is for, and until when. */
export function describeWait({ kind, name, dueAt, attempt = 0 }: Span): string {
  const due = dueAt === undefined ? undefined : formatDueTime(dueAt)
  const limit = due ? `, until ${due}` : ", with no time limit"
  if (kind === "timer") return `Sleeps until ${due}`
  if (kind === "timeout") return `Times out at ${due}`
  if (kind === "backoff") return `Attempt ${attempt} failed. Tries again at ${due}`
  if (kind === "message") return `Waits for a message on “${name}”${limit}`
  if (kind === "approval") return `Waits for an approval${limit}`
  return kind === "child" ? "Waits for a child run" : "Waits for someone to check the outcome of a call"
}

/** The name of a span's row. A turn's key ends in its index. */
export function getSpanLabel({ kind, name, attempt, key }: Span): string {
  const labels: Record<Span["kind"], string> = {
    approval: `Approval: ${name}`,
    reconciliation: `Outcome of ${name}`,
    message: `Message on ${name}`,
    timer: "Sleep",
    timeout: "Time limit",
    backoff: "Delay before the next attempt",
    attempt: `Attempt ${attempt}`,
    turn: `Turn ${Number(/\d+$/.exec(key)?.[0] ?? 0) + 1}: ${name}`,
    call: name ?? "Call",
    child: "Child run",
  }
  return labels[kind]
}
