import { newId } from "#internal/core"
import { sql, type Statement } from "../db/sql.ts"
import type { RunOrigin } from "./rows.ts"

/** Who asks for a change to a run, and why. Both go into its audit trail. */
export interface Attribution {
  readonly requestedBy?: string | undefined
  readonly reason?: string | undefined
}

/** What `wf_audit.details` contains. Each field belongs to some actions only. */
export interface AuditDetails {
  /** The channel of a message. */
  readonly channel?: string | undefined
  /** Set if a cancel skipped compensation. */
  readonly force?: boolean | undefined
  /** Set if a repair was allowed to repeat writes. */
  readonly confirmWrites?: boolean | undefined
}

export interface AuditRecord extends Attribution {
  readonly action: "message" | "cancel" | RunOrigin["mode"]
  readonly details: AuditDetails
}

/** Adds `record` to a run's trail if its row meets `condition`. It belongs in the batch of the change that it records. */
export const insertAuditRecord = (
  runId: string,
  { action, requestedBy, reason, details }: AuditRecord,
  now: number,
  condition: Statement,
  id = newId(now),
) => sql`INSERT INTO wf_audit (id, run_id, at, action, requested_by, reason, details)
  SELECT ${id}, id, ${now}, ${action}, ${requestedBy}, ${reason || null}, ${JSON.stringify(details)} FROM wf_run
  WHERE id = ${runId} AND ${condition} ON CONFLICT DO NOTHING`
