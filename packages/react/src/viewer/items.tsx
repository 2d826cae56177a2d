import { useState } from "react"
import type { WfStep } from "weft-sdk/client"
import { CheckField } from "../kit/fields.tsx"
import { formatElapsed, pluralize, toSentenceCase } from "../kit/format.ts"
import { Facts, Section, Status } from "../kit/layout.tsx"
import { StackButton } from "../kit/primitives.tsx"
import { ErrorNotice, Notice } from "../kit/states.tsx"
import { Pager } from "../kit/Table.tsx"
import type { LiveRun } from "../runs/useRun.ts"
import { formatStepError, getStepLabel } from "./steps.ts"
import { getStructure, type Item } from "./structure.ts"
import { useStepValues } from "./Truncatable.tsx"

const PAGE_SIZE = 20

export const formatItemError = (live: LiveRun, { status, failedStep }: Item) =>
  status !== "failed"
    ? undefined
    : ((failedStep && formatStepError(live, failedStep)) ?? "It ended before it reached an Output.")

/** The items of the iteration, or the passes of the loop, at `path`. */
export function ItemList({
  live,
  path,
  unit,
  onOpen,
}: {
  live: LiveRun
  path: string
  unit: string
  onOpen: (path: string) => void
}) {
  const [{ offset, onlyFailed }, setView] = useState({ offset: 0, onlyFailed: false })
  const { itemsByStep, failedItemCounts } = getStructure(live)
  const allItems = itemsByStep.get(path) ?? []
  const items = onlyFailed
    ? allItems.filter((item) => item.status === "failed" || failedItemCounts.has(item.path))
    : allItems
  return (
    <Section
      title={
        onlyFailed
          ? `${items.length.toLocaleString("en")} of ${pluralize(allItems.length, unit)}`
          : pluralize(items.length, unit)
      }
      actions={
        <CheckField
          label="Failed only"
          value={onlyFailed}
          onChange={(value) => setView({ offset: 0, onlyFailed: value })}
        />
      }
    >
      <div className="wf-list wf-failures">
        {items.slice(offset, offset + PAGE_SIZE).map((item) => (
          <button key={item.index} type="button" onClick={() => onOpen(item.path)}>
            <span>
              {toSentenceCase(unit)} {item.index + 1}
              {item.status === "failed" && <small>{formatItemError(live, item)}</small>}
            </span>
            <small className="wf-push">{formatElapsed(item)}</small>
            <ItemStatus live={live} item={item} />
          </button>
        ))}
      </div>
      <Pager
        offset={offset}
        limit={PAGE_SIZE}
        total={items.length}
        onChange={(next) => setView({ offset: next, onlyFailed })}
      />
    </Section>
  )
}

function ItemStatus({ live, item }: { live: LiveRun; item: Item }) {
  const failedCount = item.status === "completed" && getStructure(live).failedItemCounts.get(item.path)
  return failedCount ? <Status tone="danger" status={`${failedCount} failed`} /> : <Status status={item.status} />
}

/** The details of one item or pass. */
export function ItemPanel({
  live,
  item,
  onOpenStep,
}: {
  live: LiveRun
  item: Item
  onOpenStep: (path: string) => void
}) {
  const { failedStep, steps } = item
  const trigger = steps.find(({ nodeKind }) => nodeKind === "trigger")
  const output = steps.find(({ nodeKind, status }) => nodeKind === "output" && status === "completed")
  return (
    <>
      <Facts
        facts={{ Status: <ItemStatus live={live} item={item} />, Duration: formatElapsed(item), Steps: steps.length }}
      />
      {item.status === "failed" && <Notice tone="danger">{formatItemError(live, item)}</Notice>}
      {failedStep && (
        <StackButton onClick={() => onOpenStep(failedStep.path)}>Go to “{getStepLabel(live, failedStep)}”</StackButton>
      )}
      {output && <StepOutput title="Result" runId={live.run.id} step={output} />}
      {trigger && <StepOutput title="Input" runId={live.run.id} step={trigger} />}
    </>
  )
}

function StepOutput({ title, runId, step }: { title: string; runId: string; step: WfStep }) {
  const { renderValue, isLoaded, error } = useStepValues(runId, step)
  return (
    <Section title={title}>
      {isLoaded && renderValue("output")}
      <ErrorNotice error={error} />
    </Section>
  )
}
