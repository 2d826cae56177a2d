import type { ReactNode } from "react"
import { Status } from "../kit/layout.tsx"
import { formatUnknownCalls } from "../runs/reconciliation.ts"
import type { Span } from "../runs/useRun.ts"

export type LinkedRun = NonNullable<Span["run"]>

interface Props {
  run: LinkedRun
  title: string
  detail?: ReactNode
  onOpenRun: ((runId: string) => void) | undefined
}

/** A row of a `.wf-list` that leads to another run. */
export function RunLink({ run, title, detail, onOpenRun }: Props) {
  const hasFailedItems = run.status === "completed" && run.failedItems > 0
  return (
    <button type="button" disabled={!onOpenRun} onClick={() => onOpenRun?.(run.id)}>
      <span>
        {title}
        {detail && <small>{detail}</small>}
      </span>
      <span className="wf-push">
        {run.unknownCalls > 0 ? (
          <Status tone="warning" status={formatUnknownCalls(run.unknownCalls)} />
        ) : hasFailedItems ? (
          <Status tone="danger" status={`${run.failedItems} failed`} />
        ) : (
          <Status status={run.status} />
        )}
      </span>
    </button>
  )
}
