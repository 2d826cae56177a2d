import { index, integer, primaryKey, real, sqliteTable, text } from "../drizzle.ts"
import { workspace } from "./columns.ts"

/** A workspace's limits. One that has none needs no row. */
export const wfWorkspace = sqliteTable(
  "wf_workspace",
  {
    workspace: workspace(),
    maxConcurrentRuns: integer("max_concurrent_runs"),
    maxCostUsdPerMonth: real("max_cost_usd_per_month"),
  },
  (limits) => [primaryKey({ columns: [limits.workspace] })],
)

/** Blobs that no row points to any more. A row is written when its owner is deleted, and deleted after the blobs. */
export const wfBlobDeletion = sqliteTable(
  "wf_blob_deletion",
  {
    workspace: workspace(),
    keyPrefix: text("key_prefix").notNull(),
  },
  (deletion) => [primaryKey({ columns: [deletion.workspace, deletion.keyPrefix] })],
)

/** A call of the RPC route that had a `requestId`. Without that id, the row identifies no one and reveals nothing. */
export const wfRequest = sqliteTable(
  "wf_request",
  {
    workspace: workspace(),
    hash: text("hash").notNull(),
    /** Identifies the attempt that makes the call. */
    attemptId: text("attempt_id").notNull(),
    /** Encrypted. NULL while the call is in flight, and if its process stopped. */
    response: text("response"),
    createdAt: integer("created_at").notNull(),
  },
  (request) => [
    primaryKey({ columns: [request.workspace, request.hash] }),
    index("wf_request_time").on(request.workspace, request.createdAt),
  ],
)
