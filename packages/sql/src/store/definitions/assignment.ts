import { assertOptions, option, required } from "#internal/core"
import { sql, type WfDb } from "../../db/sql.ts"

interface Assignment {
  readonly triggerKind: string
  readonly workflowId: string
  readonly assignedBy?: string | undefined
}

export const upsertAssignment = ({ triggerKind, workflowId, assignedBy }: Assignment, now: number) =>
  sql`INSERT INTO wf_workflow_assignment (trigger_kind, workflow_id, assigned_by, assigned_at)
    VALUES (${triggerKind}, ${workflowId}, ${assignedBy}, ${now}) ON CONFLICT (workspace, trigger_kind)
    DO UPDATE SET workflow_id = excluded.workflow_id, assigned_by = excluded.assigned_by, assigned_at = excluded.assigned_at`

export interface AssignedVersion {
  readonly workflowId: string
  readonly versionId: string
  readonly versionNumber: number
  readonly graph: string
  /** The workflow's name, if it is paused. */
  readonly pausedName: string | null
}

export const selectAssignedVersion = (triggerKind: string) =>
  sql`SELECT workflow_id AS workflowId, id AS versionId, version_number AS versionNumber, graph,
      (SELECT name FROM wf_workflow AS owner WHERE owner.id = wf_workflow_version.workflow_id AND paused) AS pausedName
    FROM wf_workflow_assignment JOIN wf_workflow_version USING (workflow_id)
    WHERE trigger_kind = ${triggerKind} ORDER BY version_number DESC LIMIT 1`

const DEFAULT_WORKSPACE = { workspace: "" }

/** Makes a workflow the one that a kind of event starts in the default workspace, in place of any other. */
export async function assignWorkflow(db: WfDb, assignment: Assignment): Promise<void> {
  assertOptions(
    "assignWorkflow",
    { triggerKind: required.name, workflowId: required.string, assignedBy: option.string },
    assignment,
  )
  await db.driver.batch([upsertAssignment(assignment, Date.now())], DEFAULT_WORKSPACE)
}

/** The latest published version of the workflow that is assigned to a kind of event in the default workspace. It is null if there is none, or if it is paused. */
export async function resolveAssignedVersion(db: WfDb, filter: { triggerKind: string }) {
  assertOptions("resolveAssignedVersion", { triggerKind: required.string }, filter)
  const [[row] = []] = await db.driver.batch([selectAssignedVersion(filter.triggerKind)], DEFAULT_WORKSPACE)
  if (!row || row.pausedName !== null) return null
  const { workflowId, versionId, versionNumber, graph } = row as unknown as AssignedVersion
  return { workflowId, versionId, versionNumber, graph: JSON.parse(graph) as unknown }
}
