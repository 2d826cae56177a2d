import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { executeRun } from "#internal/core"
import { Durable } from "weft-sdk/engine"
import { RunProgram } from "../../runtime/lease/RunProgram.ts"
import { BULK_TRIGGER, EVAL_TRIGGER } from "../../store/StoredRun.ts"
import { provideBulkRunner } from "../bulk/apply.ts"
import type { BulkPlan } from "../bulk/plan.ts"
import { type UnattendedContext, withAutomaticApprovals } from "../evals/unattended.ts"

/** Lets a worker execute evals and bulk jobs, which have their own node runners. An eval row's run gets automatic approvals. */
export const layerRunProgram = Layer.succeed(RunProgram, (spec) => {
  const { isEval, triggerKind, approvals }: UnattendedContext = spec.context
  if (!isEval) return executeRun(spec)
  if (approvals) return withAutomaticApprovals(executeRun(spec), spec.context)
  // A fork of a job has another id, and must not act on runs that no one has authorized for it.
  const plan = spec.input as BulkPlan
  if (triggerKind === BULK_TRIGGER && plan.jobId === spec.id) return provideBulkRunner(executeRun(spec), plan)
  if (triggerKind !== EVAL_TRIGGER) return executeRun(spec)
  return Effect.flatMap(
    Durable.use((durable) => durable.compute(Effect.promise(() => import("../evals/eval-graph.ts")))),
    ({ provideEvalRunners }) => provideEvalRunners(executeRun(spec)),
  )
})
