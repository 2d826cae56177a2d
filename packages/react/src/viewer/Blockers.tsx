import { useQuery } from "@tanstack/react-query"
import { pluralize } from "../kit/format.ts"
import { Section } from "../kit/layout.tsx"
import { formatMessage } from "../kit/messages.ts"
import { hasEnded } from "../runs/status.ts"
import { type LiveRun, type Span, useRunQueryOptions } from "../runs/useRun.ts"
import { getRunName } from "../runs/run-name.ts"
import { type LinkedRun, RunLink } from "./RunLink.tsx"
import { describeWait } from "./span-labels.ts"
import { formatStepName, isAtOrUnder } from "./steps.ts"
import { findOwnerStep, getStructure } from "./structure.ts"

const MAX_LISTED = 5

interface Props {
  live: LiveRun
  /** Only what the steps at or under this path wait for. */
  path?: string | undefined
  onOpenRun?: ((runId: string) => void) | undefined
  onOpenStep?: ((path: string) => void) | undefined
}

/** Why a run has not started, or cannot continue, if that is no wait of one of its steps. */
function describeQueueing({ run, gate }: LiveRun): string | undefined {
  const limit = gate?.limit ? pluralize(gate.limit, "run") : "its limit of runs"
  if (gate?.kind === "thread") return "Waits for an earlier run of the same conversation to end."
  if (gate?.kind === "key") return `Waits for a free slot: “${gate.concurrencyKey}” allows ${limit} at a time.`
  if (gate) return `Waits for a free slot: this workspace allows ${limit} at a time.`
  if (run.status !== "queued") return undefined
  return `Waits for a worker of the queue “${run.queue}” that has all of its tools.`
}

/** Those that are due first come first. A time limit is nothing that a run waits for. */
const listOpenSpans = ({ spans }: LiveRun, path: string) =>
  spans
    .filter(({ status, kind, key }) => status === "waiting" && kind !== "timeout" && isAtOrUnder(key, path))
    .toSorted((a, b) => (a.dueAt ?? Number.MAX_VALUE) - (b.dueAt ?? Number.MAX_VALUE))

/** What a run waits for and until when, down through its child runs. Approvals and reconciliations have cards instead. */
export function Blockers({ live, path = "", ...handlers }: Props) {
  if (hasEnded(live.run.status)) return null
  const spans = listOpenSpans(live, path).filter(({ kind }) => kind !== "approval" && kind !== "reconciliation")
  const queueing = path ? undefined : describeQueueing(live)
  if (spans.length === 0 && !queueing) return null
  return (
    <Section title="Waiting for">
      <BlockerList live={live} spans={spans} queueing={queueing} {...handlers} />
    </Section>
  )
}

function BlockerList({
  live,
  spans,
  queueing,
  onOpenRun,
  onOpenStep,
}: Props & { spans: Span[]; queueing: string | undefined }) {
  const blockingRun = queueing && live.gate?.blockingRun
  return (
    <div className="wf-list wf-blockers">
      {queueing && <p>{queueing}</p>}
      {blockingRun && <RunLink run={blockingRun} title={getRunName(blockingRun)} onOpenRun={onOpenRun} />}
      {spans.slice(0, MAX_LISTED).map((span) => {
        if (span.run) return <ChildBlockers key={span.run.id} run={span.run} onOpenRun={onOpenRun} />
        const step = findOwnerStep(live, span.key)
        const siblings = span.kind === "backoff" ? getStructure(live).spansByStep.get(step?.path ?? "") : undefined
        const lastError = siblings?.findLast(({ kind }) => kind === "attempt")?.error
        const content = (
          <span>
            {describeWait(span)}
            <small>
              {[step && formatStepName(live, step), lastError && formatMessage(lastError)].filter(Boolean).join(": ")}
            </small>
          </span>
        )
        const key = `${span.kind} ${span.key}`
        if (!step || !onOpenStep) return <p key={key}>{content}</p>
        return (
          <button key={key} type="button" onClick={() => onOpenStep(step.path)}>
            {content}
          </button>
        )
      })}
      {spans.length > MAX_LISTED && <small>And {(spans.length - MAX_LISTED).toLocaleString("en")} more.</small>}
    </div>
  )
}

function ChildBlockers({ run, onOpenRun }: { run: LinkedRun } & Pick<Props, "onOpenRun">) {
  const child = useQuery(useRunQueryOptions()(run.id)).data
  return (
    <>
      <RunLink run={child?.run ?? run} title={`The child run “${getRunName(run)}”`} onOpenRun={onOpenRun} />
      {child && (
        <BlockerList
          live={child}
          spans={listOpenSpans(child, "")}
          queueing={describeQueueing(child)}
          onOpenRun={onOpenRun}
        />
      )}
    </>
  )
}
