// A job's work. Each action may be applied to a run twice, after a crash, and still has one effect.
import { chunksOf } from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { HostError, isFinal, MODEL_TURN, type StepPolicy } from "#internal/core"
import { type NodeRunner, NodeRunners } from "weft-sdk/engine"
import { sql } from "../../db/sql.ts"
import { restartRun } from "../../runtime/repair/restart.ts"
import { resumeRun } from "../../runtime/repair/resume.ts"
import { cancelRun } from "../../runtime/runs/signals.ts"
import type { StorageServices } from "../../store/RunStore.ts"
import { Storage } from "../../store/Store.ts"
import { type BulkPlan, type BulkProgress, NO_PROGRESS, type SkipReason } from "./plan.ts"

/** Their queries fit in one step on Cloudflare. */
const RUNS_PER_STEP = 10
const MAX_LISTED_RUNS = 5
const POLICY: StepPolicy = { timeoutMs: 5 * 60_000, retries: MODEL_TURN.retries }
const REASONS_BY_TAG: Record<string, SkipReason> = {
  UnconfirmedWritesError: "repeats-writes",
  UnreconciledError: "unreconciled",
  NotFoundError: "deleted",
}

const cancel = Effect.fnUntraced(function* (runId: string, { userId, reason }: BulkPlan) {
  const status = yield* cancelRun(runId, { requestedBy: userId, reason })
  return isFinal(status) && status !== "cancelled" ? "ended" : undefined
})

/** A job never confirms a write: that takes a person who has seen it. */
const repeat = Effect.fnUntraced(function* (runId: string, { action, createdAt, userId, reason }: BulkPlan) {
  const [successor] = yield* (yield* Storage).rows<{ createdAt: number }>(
    sql`SELECT created_at AS createdAt FROM wf_run INDEXED BY wf_run_source WHERE source_run_id = ${runId} AND NOT is_trial ORDER BY created_at LIMIT 1`,
  )
  if (successor) return successor.createdAt < createdAt ? "repeated" : undefined
  yield* (action === "resume" ? resumeRun : restartRun)(runId, { requestedBy: userId, reason })
  return undefined
})

/** Returns why the run was skipped, if it was. */
const applyAction = (
  runId: string,
  plan: BulkPlan,
): Effect.Effect<SkipReason | undefined, HostError, StorageServices> =>
  Effect.catch(plan.action === "cancel" ? cancel(runId, plan) : repeat(runId, plan), (error) =>
    error._tag === "StorageError" && !error.permanent
      ? Effect.fail(HostError.from("A bulk job", error))
      : Effect.succeed(REASONS_BY_TAG[error._tag] ?? "rejected"),
  )

function addOutcome(progress: BulkProgress, runId: string, reason: SkipReason | undefined): BulkProgress {
  if (!reason) return { ...progress, appliedCount: progress.appliedCount + 1 }
  const { count = 0, runIds = [] } = progress.skipped[reason] ?? {}
  const skipped = {
    ...progress.skipped,
    [reason]: { count: count + 1, runIds: [...runIds, runId].slice(0, MAX_LISTED_RUNS) },
  }
  return { ...progress, skipped, skippedCount: progress.skippedCount + 1 }
}

/** Runs a program in which the `step` node does the work of `plan`. */
export const provideBulkRunner = <A, R>(program: Effect.Effect<A, never, R>, plan: BulkPlan) =>
  Effect.contextWith((services: Context.Context<StorageServices | NodeRunners>) => {
    const applyToRuns = Effect.fnUntraced(function* (runIds: readonly string[], progress: BulkProgress) {
      for (const runId of runIds) progress = addOutcome(progress, runId, yield* applyAction(runId, plan))
      return progress
    }, Effect.provideContext(services))
    const step: NodeRunner<"step"> = Effect.fnUntraced(function* ({ run, step }) {
      let progress = NO_PROGRESS
      for (const [index, runIds] of chunksOf(plan.runIds, RUNS_PER_STEP).entries())
        progress = yield* run.durable.step(`${step.path}/batch:${index}`, POLICY, () => applyToRuns(runIds, progress))
      return { output: progress }
    })
    return Effect.provideService(program, NodeRunners, { ...Context.get(services, NodeRunners), step })
  })
