import type { ReactNode } from "react"
import { Link } from "../kit/navigation.tsx"
import { useCan, useWfQuery } from "../data/hooks.ts"
import { Status } from "../kit/layout.tsx"
import { formatMessage } from "../kit/messages.ts"
import { ErrorNotice, Notice } from "../kit/states.tsx"
import { hasEnded, needsPolling, POLL_MS } from "../runs/status.ts"
import { WaitCards } from "./WaitCards.tsx"

/** Follows the stored run of a preview that was still active when the call returned, and shows its open waits. */
export function PreviewRun({ runId, renderOutput }: { runId: string; renderOutput: (output: unknown) => ReactNode }) {
  const can = useCan()
  const run = useWfQuery("getRunStatus", [runId], {
    enabled: can("runs:stream") || can("runs:inspect"),
    refetchInterval: (state) => needsPolling(state) && POLL_MS,
  })
  const status = run.data?.status ?? "waiting"
  const waits = useWfQuery("listWaits", [{ runId }], {
    enabled: needsPolling(run.data) && (can("runs:approve") || can("runs:inspect")),
    refetchInterval: POLL_MS,
  })
  if (run.data === null) return <Notice tone="warning">The run of this preview has been deleted.</Notice>
  return (
    <section className="wf-stack" aria-label="Preview run">
      <div className="wf-row">
        <Status status={status} />
        {can("runs:inspect") && <Link to={`runs/${runId}`}>Open the run</Link>}
      </div>
      {status === "waiting" && !can("runs:approve") && (
        <Notice tone="warning">The call needs a decision from an approver, who finds it in the inbox.</Notice>
      )}
      <WaitCards key={runId} waits={(!hasEnded(status) && waits.data?.waits) || []} />
      <ErrorNotice error={run.error} />
      {run.data?.error && <Notice tone="danger">{formatMessage(run.data.error)}</Notice>}
      {status === "completed" && renderOutput(run.data!.output)}
    </section>
  )
}
