import * as Clock from "effect/Clock"
import * as Cron from "effect/Cron"
import * as Effect from "effect/Effect"
import { logError } from "#internal/core"
import { getNextTick } from "../../store/definitions/schedule.ts"
import { inWorkspace, RunStore } from "../../store/RunStore.ts"
import type { DueSchedule } from "../../store/schedules.ts"
import { startRun } from "../runs/start.ts"

/**
 * Starts the run of a due schedule. Any number of schedulers may call it: the tick is the run's idempotency key.
 * Ticks missed during downtime make one run, and a tick is skipped while the last run goes on, unless it may overlap.
 * Returns false if the workflow could not be started, and the schedule stays due.
 */
export const fireSchedule = Effect.fnUntraced(function* (schedule: DueSchedule, now: number) {
  const { workflowId: workflow, cron, timezone, nextAt: tick, isBlocked } = schedule
  const isLate = getNextTick(cron, timezone, tick) <= now
  const scheduledAt = isLate
    ? Cron.prev(Cron.parseUnsafe(cron, timezone), new Date(Math.floor(now / 1000) * 1000 + 1000))
    : new Date(tick)
  const start = startRun({
    workflow,
    triggerInput: { scheduledAt },
    idempotencyKey: `weft:schedule:${workflow}:${tick}`,
  })
  const started = yield* Effect.result(isBlocked ? Effect.undefined : start)
  if (started._tag === "Failure") {
    yield* logError(`The scheduled workflow ${workflow} could not be started: ${started.failure.message}`)
    return false
  }
  yield* (yield* RunStore).advanceSchedule(schedule, getNextTick(cron, timezone, now), started.success)
  return true
})

/** Fires the due schedules of all workspaces, and returns the workflows that could not be started. */
export const fireSchedules = Effect.fnUntraced(function* (skip: (workflowId: string) => boolean = () => false) {
  const now = yield* Clock.currentTimeMillis
  const failed: string[] = []
  for (const schedule of yield* (yield* RunStore).listDueSchedules(now)) {
    const { workspace, workflowId } = schedule
    if (!skip(workflowId) && !(yield* inWorkspace(workspace, fireSchedule(schedule, now)))) failed.push(workflowId)
  }
  return failed
})
