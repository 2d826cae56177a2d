import * as Cron from "effect/Cron"
import * as Effect from "effect/Effect"
import type { NodeConfig } from "weft-sdk/engine"
import { guard, sql, type Statement } from "../../db/sql.ts"
import type { Store } from "../Store.ts"

/** The `next_at` of a paused or archived workflow's schedule, which no poll therefore reads. */
export const NEVER = Number.MAX_SAFE_INTEGER

export const getNextTick = (cron: string, timezone: string, after: number) =>
  Cron.next(Cron.parseUnsafe(cron, timezone), new Date(after)).getTime()

const suspendIfInactive = (workflowId: string) =>
  sql`UPDATE wf_schedule SET next_at = ${NEVER} WHERE workflow_id = ${workflowId}
    AND EXISTS (SELECT 1 FROM wf_workflow WHERE id = ${workflowId} AND (paused OR archived))`

/** Brings a workflow's schedule into line with the trigger of the version that is being published. */
export function buildScheduleWrites(
  workflowId: string,
  { triggerKind, cron, timezone, overlap }: NodeConfig<"trigger">,
  now: number,
): Statement[] {
  if (triggerKind !== "periodic") return [sql`DELETE FROM wf_schedule WHERE workflow_id = ${workflowId}`]
  // A tick that is already due survives a publish that leaves the schedule as it was.
  return [
    sql`INSERT INTO wf_schedule (workflow_id, cron, timezone, overlap, next_at)
      VALUES (${workflowId}, ${cron}, ${timezone}, ${overlap ?? false}, ${getNextTick(cron!, timezone, now)})
      ON CONFLICT (workflow_id) DO UPDATE SET cron = excluded.cron, timezone = excluded.timezone, overlap = excluded.overlap,
        next_at = CASE WHEN wf_schedule.cron = excluded.cron AND wf_schedule.timezone = excluded.timezone
          THEN wf_schedule.next_at ELSE excluded.next_at END`,
    suspendIfInactive(workflowId),
  ]
}

/**
 * Surrounds `update`, which sets a workflow's `paused` or `archived`, with the writes that suspend its schedule or
 * restart it from `now`. The ticks in between are not run. A schedule that stays active keeps a tick that is due.
 */
export const withScheduleWrites = Effect.fnUntraced(function* (
  store: Store,
  workflowId: string,
  update: Statement,
  now: number,
) {
  const schedule = sql`FROM wf_schedule WHERE workflow_id = ${workflowId}`
  const [found] = yield* store.rows<{ cron: string; timezone: string }>(sql`SELECT cron, timezone ${schedule}`)
  const suspend = suspendIfInactive(workflowId)
  if (!found) return [guard(sql`NOT EXISTS (SELECT 1 ${schedule})`), update]
  const { cron, timezone } = found
  return [
    guard(sql`EXISTS (SELECT 1 ${schedule} AND cron = ${cron} AND timezone = ${timezone})`),
    // An earlier release archived a workflow without suspending its schedule.
    suspend,
    update,
    sql`UPDATE wf_schedule SET next_at = ${getNextTick(cron, timezone, now)}
      WHERE workflow_id = ${workflowId} AND next_at = ${NEVER}`,
    suspend,
  ]
})
