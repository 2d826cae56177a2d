import type { WfStep } from "weft-sdk/client"
import { getKindEntry } from "../kinds/kinds.tsx"
import { formatElapsed, formatCost, formatCount, formatDuration } from "../kit/format.ts"
import { Facts, Section, Status } from "../kit/layout.tsx"
import { formatMessage } from "../kit/messages.ts"
import { ErrorNotice, Notice } from "../kit/states.tsx"
import { Value } from "../kit/Value.tsx"
import type { Turn } from "../runs/transcript.ts"
import type { LiveRun, Span } from "../runs/useRun.ts"
import { Blockers } from "./Blockers.tsx"
import { CallError } from "./CallError.tsx"
import { ChildRuns } from "./ChildRuns.tsx"
import { Failures } from "./Failures.tsx"
import { ItemList } from "./items.tsx"
import { describeCompensation, describeStepOutcome } from "./step-status.ts"
import { formatStepError, isHandledFailure, isPinnedStep, isSimulatedStep } from "./steps.ts"
import { StepTranscript } from "./StepTranscript.tsx"
import { getStepStatus, getStructure } from "./structure.ts"
import { useStepValues } from "./Truncatable.tsx"

interface StepPanelProps {
  live: LiveRun
  step: WfStep
  /** The agent's transcript so far. */
  turns: readonly Turn[] | undefined
  onOpenItem?: (path: string) => void
  onOpenStep?: (path: string) => void
  onOpenRun?: (runId: string) => void
}

/** The details of one step. */
export function StepPanel({ live, step: outline, turns, onOpenItem, onOpenStep, onOpenRun }: StepPanelProps) {
  const runId = live.run.id
  const { path } = outline
  const { step, renderValue, isLoaded, error } = useStepValues(runId, outline)
  const { meta, usage, branchResult } = step
  const { spansByStep, failedItemCounts } = getStructure(live)
  const spans = spansByStep.get(path) ?? []
  const failedCount = failedItemCounts.get(path)
  const { compensation } = outline
  const outcome = describeStepOutcome(live, outline)
  const isHandled = isHandledFailure(live, outline)
  const isPinned = isPinnedStep(live, outline)
  const unit = getKindEntry(step.nodeKind).subgraphUnit
  const isRequest = step.nodeKind === "http"
  return (
    <>
      <Facts
        facts={{
          Status: (
            <Status
              status={outcome?.text ?? getStepStatus(live, outline)}
              tone={failedCount ? "danger" : outcome?.tone}
            />
          ),
          "Failed items": failedCount?.toLocaleString("en"),
          Duration: formatElapsed(outline),
          Attempts: step.attempts,
          Tokens: usage && `${formatCount(usage.inputTokens)} in, ${formatCount(usage.outputTokens)} out`,
          Cache:
            (usage?.cacheReadTokens ?? usage?.cacheWriteTokens) &&
            `${formatCount(usage?.cacheReadTokens ?? 0)} read, ${formatCount(usage?.cacheWriteTokens ?? 0)} written`,
          "Reasoning tokens": usage?.reasoningTokens && formatCount(usage.reasoningTokens),
          Cost: usage && formatCost(step.costUsd),
          Decision: branchResult?.result,
        }}
      />
      {isPinned && (
        <Notice>This node did not run. The test used data that was pinned, or kept from the run before.</Notice>
      )}
      {branchResult?.reasoning && <p className="wf-muted">{branchResult.reasoning}</p>}
      <CallError error={formatStepError(live, outline)} outcome={outcome} tone={isHandled ? "warning" : "danger"} />
      {!isPinned && isSimulatedStep(live, outline) && (
        <Notice>This call was simulated. Its output is a stand-in.</Notice>
      )}
      {isHandled && <p className="wf-muted">The run took this node's error route.</p>}
      {compensation && <CompensationDetails live={live} compensation={compensation} />}
      <ErrorNotice error={error} />
      <Blockers live={live} path={path} onOpenRun={onOpenRun} />
      {unit && onOpenStep && failedCount && <Failures live={live} path={path} onOpenStep={onOpenStep} />}
      <FailedAttempts spans={spans} />
      <ChildRuns spans={spans} onOpenRun={onOpenRun} />
      {unit && onOpenItem && !isPinned && <ItemList live={live} path={path} unit={unit} onOpen={onOpenItem} />}
      {(step.nodeKind === "agent" || step.nodeKind === "machine") && (
        <StepTranscript
          runId={runId}
          step={outline}
          turns={turns}
          hasReconciliations={spans.some(({ reconciliation }) => reconciliation)}
        />
      )}
      {isLoaded && (
        <>
          {outline.finishedAt !== null && (
            <Section title={isHandled ? "Sent to the error route" : "Output"}>{renderValue("output")}</Section>
          )}
          {isRequest && meta && (
            <Section title="Request">
              <Value value={meta.args} />
            </Section>
          )}
          <Section title="Input">{renderValue("input")}</Section>
          {(isRequest ? step.truncated?.meta : (meta ?? step.truncated?.meta)) && (
            <details className="wf-fold" open={!!step.truncated?.meta && step.nodeKind !== "agent"}>
              <summary>Details</summary>
              {renderValue("meta")}
            </details>
          )}
        </>
      )}
    </>
  )
}

function CompensationDetails({
  live,
  compensation,
}: {
  live: LiveRun
  compensation: NonNullable<WfStep["compensation"]>
}) {
  const { toolId, undoneWriteCount, error } = compensation
  const { tone, text } = describeCompensation(live, compensation)
  return (
    <Section title="Compensation" actions={<Status status={text} tone={tone} />}>
      <Facts facts={{ Tool: toolId, "Writes undone": undoneWriteCount > 1 && undoneWriteCount }} />
      {error && <Notice tone="danger">{error}</Notice>}
    </Section>
  )
}

const MAX_LISTED_ATTEMPTS = 10

function FailedAttempts({ spans }: { spans: readonly Span[] }) {
  const attempts = spans.filter(({ kind }) => kind === "attempt").slice(-MAX_LISTED_ATTEMPTS)
  if (attempts.length === 0) return null
  return (
    <Section title="Earlier attempts">
      <ol className="wf-transcript">
        {attempts.map(({ attempt, name, finishedAt, dueAt, error = "" }, index) => (
          <li key={index}>
            <small>
              Attempt {attempt} of {name} failed at {new Date(finishedAt!).toLocaleTimeString()}. Delay:{" "}
              {formatDuration(dueAt! - finishedAt!)}
            </small>
            {formatMessage(error)}
          </li>
        ))}
      </ol>
    </Section>
  )
}
