import { useMemo } from "react"
import { useWfMutation } from "../data/hooks.ts"
import { AuditTrail } from "../inbox/AuditTrail.tsx"
import { formatElapsed, formatCost, formatCount, formatTime } from "../kit/format.ts"
import { Facts, Section } from "../kit/layout.tsx"
import { Markdown } from "../kit/Markdown.tsx"
import { Button } from "../kit/primitives.tsx"
import { formatMessage } from "../kit/messages.ts"
import { ErrorNotice, Notice } from "../kit/states.tsx"
import { hasEnded } from "../runs/status.ts"
import type { Transcripts } from "../runs/transcript.ts"
import type { LiveRun } from "../runs/useRun.ts"
import { Blockers } from "./Blockers.tsx"
import { ChildRuns } from "./ChildRuns.tsx"
import { Failures } from "./Failures.tsx"
import { Lineage } from "./Lineage.tsx"
import { RunIds } from "./RunIds.tsx"
import { StepList } from "./StepList.tsx"
import { isHandledFailure } from "./steps.ts"
import { Transcript } from "./Transcript.tsx"
import { Truncatable } from "./Truncatable.tsx"

/** A run's metrics, the active agent's transcript, the result and the related runs. */
export function RunPanel({
  live,
  transcripts,
  onOpenRun,
  onOpenStep,
}: {
  live: LiveRun
  transcripts: Transcripts
  onOpenRun?: (runId: string) => void
  onOpenStep: (path: string) => void
}) {
  const { run, steps } = live
  const fullStatus = useWfMutation((client) => client.getRunStatus(run.id))
  const output = fullStatus.data?.output ?? run.output
  const truncation = fullStatus.data ? undefined : run.truncated?.output
  const activeTurns = [...transcripts].findLast(([path]) => !steps.get(path)?.finishedAt)?.[1]
  const { handled, compensated } = useMemo(() => {
    const all = [...live.steps.values()]
    return {
      handled: all.filter((step) => isHandledFailure(live, step)),
      // The order in which they are undone.
      compensated: all
        .filter(({ compensation }) => compensation)
        .toSorted((a, b) => b.finishedAt! - a.finishedAt! || b.startedAt - a.startedAt || b.sequence - a.sequence),
    }
  }, [live])
  const renderOpenButton = (id: string | null) =>
    id &&
    onOpenRun && (
      <Button variant="outline" size="sm" onClick={() => onOpenRun(id)}>
        Open
      </Button>
    )
  return (
    <>
      <Facts
        facts={{
          Started: formatTime(run.createdAt),
          Duration: formatElapsed(run),
          Steps: steps.size.toLocaleString("en"),
          Tokens: formatCount(run.totalTokens),
          Cost: formatCost(run.costUsd),
          Version: run.versionNumber,
          "Parent run": renderOpenButton(run.parentRunId),
          Trace: run.traceUrl && (
            <a href={run.traceUrl} target="_blank" rel="noreferrer">
              Open
            </a>
          ),
        }}
      />
      {run.error && (
        <Notice tone={hasEnded(run.status) ? "danger" : "warning"}>
          {formatMessage(run.error, live.graph ?? undefined)}
        </Notice>
      )}
      <ErrorNotice error={fullStatus.error} />
      <Blockers live={live} onOpenRun={onOpenRun} onOpenStep={onOpenStep} />
      <Failures live={live} onOpenStep={onOpenStep} />
      <Lineage live={live} onOpenRun={onOpenRun} />
      <StepList title="Compensations" live={live} steps={compensated} onOpen={onOpenStep} />
      <StepList title="Handled failures" live={live} steps={handled} onOpen={onOpenStep} />
      {activeTurns && !hasEnded(run.status) && (
        <Section title="Now">
          <Transcript turns={activeTurns} />
        </Section>
      )}
      {(output != null || truncation) && (
        <Section title="Result">
          {typeof output === "string" ? (
            <Markdown>{output}</Markdown>
          ) : (
            <Truncatable value={output} truncation={truncation} onLoad={() => fullStatus.mutate()} />
          )}
        </Section>
      )}
      <ChildRuns spans={live.spans} onOpenRun={onOpenRun} />
      <AuditTrail runId={run.id} />
      <RunIds run={run} />
    </>
  )
}
