import type { WfStep } from "weft-sdk/client"
import { formatElapsed, toSentenceCase } from "../kit/format.ts"
import { getTone, type Tone } from "../kit/layout.tsx"
import { describeCallOutcome } from "../runs/reconciliation.ts"
import { hasEnded } from "../runs/status.ts"
import type { LiveRun } from "../runs/useRun.ts"
import { isHandledFailure, isPinnedStep, isSimulatedStep } from "./steps.ts"
import { getStepStatus, getStructure } from "./structure.ts"

const COMPENSATION_STATES = {
  running: { tone: "info", text: "Undoing" },
  completed: { tone: "neutral", text: "Undone" },
  failed: { tone: "danger", text: "Not undone" },
} as const

/** A forced cancel ends a run in the middle of a compensation. A child run's is made by its parent, after its end. */
export function describeCompensation({ run }: LiveRun, { status }: NonNullable<WfStep["compensation"]>) {
  const wasStopped = status === "running" && hasEnded(run.status) && run.parentRunId === null
  return wasStopped ? ({ tone: "danger", text: "Undo stopped" } as const) : COMPENSATION_STATES[status]
}

/** What is known of a step whose call lost its response. An agent or a machine shows only that an outcome is unknown. */
export function describeStepOutcome(live: LiveRun, { path, status }: WfStep) {
  if (status === "running") return undefined
  const span = getStructure(live)
    .spansByStep.get(path)
    ?.findLast(({ key, reconciliation }) => reconciliation && (key === path || reconciliation.outcome === "unknown"))
  return describeCallOutcome(span?.reconciliation)
}

/** A step's latest state, in a word or as its duration. */
export function describeStep(
  live: LiveRun,
  step: WfStep,
): { readonly tone: Tone; readonly text: string; readonly shortText?: string } {
  if (step.compensation) return describeCompensation(live, step.compensation)
  if (isPinnedStep(live, step)) return { tone: "info", text: "Pinned" }
  const outcome = describeStepOutcome(live, step)
  if (outcome) return outcome
  if (isHandledFailure(live, step)) return { tone: "warning", text: "Handled" }
  const failedCount = getStructure(live).failedItemCounts.get(step.path)
  if (failedCount) return { tone: "danger", text: `${failedCount.toLocaleString("en")} failed` }
  if (step.status === "completed" && isSimulatedStep(live, step)) return { tone: "neutral", text: "Simulated" }
  const status = getStepStatus(live, step)
  return { tone: getTone(status), text: status === "completed" ? formatElapsed(step) : toSentenceCase(status) }
}
