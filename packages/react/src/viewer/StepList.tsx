import { useState } from "react"
import type { WfStep } from "weft-sdk/client"
import { Section, Status } from "../kit/layout.tsx"
import { Pager } from "../kit/Table.tsx"
import type { LiveRun } from "../runs/useRun.ts"
import { describeStep } from "./step-status.ts"
import { getStepLabel } from "./steps.ts"

const PAGE_SIZE = 10

interface Props {
  title: string
  live: LiveRun
  steps: readonly WfStep[]
  onOpen: (path: string) => void
}

/** Some steps of a run, from any depth, in pages. It is hidden if there are none. */
export function StepList({ title, live, steps, onOpen }: Props) {
  const [offset, setOffset] = useState(0)
  if (steps.length === 0) return null
  return (
    <Section title={title}>
      <div className="wf-list" role="group" aria-label={title}>
        {steps.slice(offset, offset + PAGE_SIZE).map((step) => {
          const { tone, text } = describeStep(live, step)
          return (
            <button
              key={step.path}
              type="button"
              title={step.compensation?.error ?? step.error ?? undefined}
              onClick={() => onOpen(step.path)}
            >
              {getStepLabel(live, step)}
              {step.itemIndex !== null && <small>#{step.itemIndex + 1}</small>}
              <span className="wf-push">
                <Status status={text} tone={tone} />
              </span>
            </button>
          )
        })}
      </div>
      <Pager offset={offset} limit={PAGE_SIZE} total={steps.length} onChange={setOffset} />
    </Section>
  )
}
