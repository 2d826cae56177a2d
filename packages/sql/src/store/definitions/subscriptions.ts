import type { NodeConfig } from "weft-sdk/engine"
import { sql, type Statement } from "../../db/sql.ts"

/** Updates a workflow's subscription to match the trigger of the version that is being published. */
export const buildSubscriptionWrite = (
  workflowId: string,
  { triggerKind, subscribe }: NodeConfig<"trigger">,
): Statement =>
  subscribe
    ? sql`INSERT INTO wf_subscription (workflow_id, trigger_kind) VALUES (${workflowId}, ${triggerKind})
        ON CONFLICT (workspace, workflow_id) DO UPDATE SET trigger_kind = excluded.trigger_kind`
    : sql`DELETE FROM wf_subscription WHERE workflow_id = ${workflowId}`

/** The active workflows that subscribe to `triggerKind` or are assigned to it, oldest first. */
export const selectSubscribers = (triggerKind: string) =>
  sql`SELECT id FROM wf_workflow WHERE NOT archived AND NOT paused AND id IN (
      SELECT workflow_id FROM wf_subscription WHERE trigger_kind = ${triggerKind}
      UNION SELECT workflow_id FROM wf_workflow_assignment WHERE trigger_kind = ${triggerKind})
    ORDER BY id`
