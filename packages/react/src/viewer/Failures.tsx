import { useMemo, useState } from "react"
import type { WfStep } from "weft-sdk/client"
import { Section, Status } from "../kit/layout.tsx"
import { Pager } from "../kit/Table.tsx"
import type { LiveRun } from "../runs/useRun.ts"
import { describeStepOutcome } from "./step-status.ts"
import {
  formatItemNumbers,
  formatStepError,
  getStepLabel,
  isAtOrUnder,
  isHandledFailure,
  listPathPrefixes,
} from "./steps.ts"
import { getStructure } from "./structure.ts"

const PAGE_SIZE = 5
const MAX_NAMED_ITEMS = 4

/** The steps at or under `path` where a failure began, by node and by error. Numbers in an error do not count. */
function groupFailures(live: LiveRun, path: string): WfStep[][] {
  const { itemsByStep } = getStructure(live)
  const isOrigin = (step: WfStep) =>
    step.status === "failed" &&
    isAtOrUnder(step.path, path) &&
    !isHandledFailure(live, step) &&
    (describeStepOutcome(live, step)?.tone ?? "danger") === "danger" &&
    !itemsByStep.get(step.path)?.some(({ failedStep }) => failedStep)
  const groups = Map.groupBy(
    [...live.steps.values()].filter(isOrigin),
    ({ parentNodeId, nodeId, error }) => `${parentNodeId} ${nodeId} ${error?.replaceAll(/\d+/g, "0")}`,
  )
  const isFatal = ([step]: WfStep[]) => Number(live.steps.get(listPathPrefixes(step!.path)[0]!)?.status === "failed")
  return [...groups.values()].toSorted((a, b) => isFatal(b) - isFatal(a) || b.length - a.length)
}

/** Each cause of failure with its count: what failed the run, and then the most frequent. A row leads to its first step. */
export function Failures({
  live,
  path = "",
  onOpenStep,
}: {
  live: LiveRun
  path?: string
  onOpenStep: (path: string) => void
}) {
  const groups = useMemo(() => groupFailures(live, path), [live, path])
  const [offset, setOffset] = useState(0)
  if (groups.length === 0) return null
  return (
    <Section title="What failed">
      <div className="wf-list wf-failures" role="group" aria-label="What failed">
        {groups.slice(offset, offset + PAGE_SIZE).map((steps) => {
          const first = steps[0]!
          const numbers = steps.slice(0, MAX_NAMED_ITEMS).map((step) => formatItemNumbers(step.path))
          return (
            <button key={first.path} type="button" onClick={() => onOpenStep(first.path)}>
              <span>
                <strong>
                  {getStepLabel(live, first)} {numbers.join(", ")}
                  {steps.length > MAX_NAMED_ITEMS && ", …"}
                </strong>
                <small>{formatStepError(live, first)}</small>
              </span>
              {steps.length > 1 && (
                <span className="wf-push">
                  <Status tone="danger" status={`${steps.length.toLocaleString("en")} times`} />
                </span>
              )}
            </button>
          )
        })}
      </div>
      <Pager offset={offset} limit={PAGE_SIZE} total={groups.length} onChange={setOffset} />
    </Section>
  )
}
