// How a call whose response was lost is named. Its own error does not say whether it took effect.
import type { ResultOf } from "weft-sdk/client"
import type { Tone } from "../kit/layout.tsx"

export type CallReconciliation = NonNullable<ResultOf<"listRunSpans">["spans"][number]["reconciliation"]>

export const CALL_OUTCOMES = {
  unknown: { tone: "warning", text: "Outcome unknown", shortText: "Unknown" },
  succeeded: { tone: "success", text: "Confirmed as made", shortText: "Made" },
  retry: { tone: "neutral", text: "Confirmed as not made", shortText: "Not made" },
  failed: { tone: "danger", text: "Marked as failed", shortText: "Failed" },
} as const

/** ` by Ann`, or nothing if the caller was anonymous. */
export const formatAuthor = (userId: string | undefined) =>
  userId === undefined ? "" : ` by ${userId.startsWith("key:") ? "an API key" : userId}`

export interface OutcomeLabel {
  readonly tone: Tone
  readonly text: string
  /** For the trace's narrow column. */
  readonly shortText: string
  /** `text` with its author, or what an unknown outcome means. */
  readonly detail: string
}

export function describeOutcome({ outcome, decidedBy }: CallReconciliation): OutcomeLabel {
  const { tone, text, shortText } = CALL_OUTCOMES[outcome]
  const detail = outcome === "unknown" ? "The call may have taken effect." : `${text}${formatAuthor(decidedBy)}.`
  return { tone, text, shortText, detail }
}

/** What replaces a call's own status, if anything does. */
export const describeCallOutcome = (reconciliation: CallReconciliation | undefined) =>
  reconciliation && !reconciliation.isRepeated ? describeOutcome(reconciliation) : undefined

export const formatUnknownCalls = (count: number) =>
  count === 1 ? CALL_OUTCOMES.unknown.text : `${count.toLocaleString("en")} outcomes unknown`
