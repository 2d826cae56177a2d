import type { WfRun } from "weft-sdk/client"
import { CopyableId } from "../kit/CopyButton.tsx"
import { Facts } from "../kit/layout.tsx"

/** Every id that a run has, each with a button that copies it. */
export function RunIds({ run }: { run: WfRun }) {
  const ids = {
    Run: run.id,
    Subject: run.subjectId,
    Correlation: run.correlationId,
    Actor: run.actorId,
    Thread: run.threadId,
    Trace: run.traceId,
    "Parent run": run.parentRunId,
    "Source run": run.sourceRunId,
  }
  const facts = Object.entries(ids).map(
    ([name, id]) => [`${name} id`, id && <CopyableId id={id} name={`${name.toLowerCase()} id`} />] as const,
  )
  return <Facts className="wf-summary wf-run-ids" facts={Object.fromEntries(facts)} />
}
