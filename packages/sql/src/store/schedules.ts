import * as Effect from "effect/Effect"
import type { wfSchedule } from "../db/schema/definitions.ts"
import { sql } from "../db/sql.ts"
import type { Store } from "./Store.ts"

export type DueSchedule = Pick<typeof wfSchedule.$inferSelect, "workflowId" | "cron" | "timezone" | "nextAt"> & {
  /** Whether its last run is unfinished and runs may not overlap. */
  readonly isBlocked: number
}

/** Lists the due schedules of all workspaces. */
export const listDueSchedules = (store: Store, now: number) =>
  Effect.map(
    store.rows<DueSchedule & { workspace: string }>(sql`
    SELECT wf_schedule.workspace, workflow_id AS workflowId, cron, timezone, next_at AS nextAt,
      NOT overlap AND EXISTS (SELECT 1 FROM every.wf_run WHERE id = last_run_id AND finished_at IS NULL) AS isBlocked
    FROM every.wf_schedule JOIN every.wf_workflow ON wf_workflow.id = workflow_id WHERE next_at <= ${now} AND NOT archived AND NOT paused`),
    (rows) => rows.map((row) => ({ ...row, workspace: store.getWorkspaceName(row.workspace) })),
  )

/** Moves `schedule` to `nextAt`, unless another worker has moved it since it was read. */
export const advanceSchedule = (store: Store, schedule: DueSchedule, nextAt: number, runId: string | undefined) =>
  Effect.asVoid(
    store.rows(sql`UPDATE wf_schedule SET next_at = ${nextAt}, last_run_id = coalesce(${runId}, last_run_id)
      WHERE workflow_id = ${schedule.workflowId} AND next_at = ${schedule.nextAt}`),
  )
