import { useState } from "react"
import { Section } from "../kit/layout.tsx"
import { formatMessage } from "../kit/messages.ts"
import { Pager } from "../kit/Table.tsx"
import type { Span } from "../runs/useRun.ts"
import { getRunName } from "../runs/run-name.ts"
import { type LinkedRun, RunLink } from "./RunLink.tsx"

const PAGE_SIZE = 10

const hasFailure = ({ status, failedItems }: LinkedRun) => status === "failed" || failedItems > 0

/** The child runs among `spans`, those with a failure first. */
export function ChildRuns({
  spans,
  onOpenRun,
}: {
  spans: readonly Span[]
  onOpenRun: ((runId: string) => void) | undefined
}) {
  const [offset, setOffset] = useState(0)
  const runs = spans.flatMap(({ run }) => run ?? []).toSorted((a, b) => Number(hasFailure(b)) - Number(hasFailure(a)))
  if (runs.length === 0) return null
  return (
    <Section title="Child runs">
      <div className="wf-list wf-failures">
        {runs.slice(offset, offset + PAGE_SIZE).map((run) => (
          <RunLink
            key={run.id}
            run={run}
            title={getRunName(run)}
            detail={run.error && formatMessage(run.error)}
            onOpenRun={onOpenRun}
          />
        ))}
      </div>
      <Pager offset={offset} limit={PAGE_SIZE} total={runs.length} onChange={setOffset} />
    </Section>
  )
}
