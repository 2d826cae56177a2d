import { Notice } from "../kit/states.tsx"
import type { OutcomeLabel } from "../runs/reconciliation.ts"

interface Props {
  error: string | undefined
  /** What is known of the call, if its response was lost. */
  outcome: OutcomeLabel | undefined
  tone: "warning" | "danger"
}

/** The error of a step or of a call. */
export function CallError({ error, outcome, tone }: Props) {
  if (!outcome) return error && <Notice tone={tone}>{error}</Notice>
  return (
    <Notice tone={outcome.tone === "warning" || outcome.tone === "danger" ? outcome.tone : "info"}>
      <strong>{outcome.detail}</strong> {error}
    </Notice>
  )
}
