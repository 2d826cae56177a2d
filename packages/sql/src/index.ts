export type { RunHandle, WeftClient } from "./runtime/client.ts"
export { createWfDb, migrateWfDb } from "./db/d1.ts"
export { type WfDb } from "./db/sql.ts"
export { Definitions } from "./runtime/definitions/Definitions.ts"
export {
  ConflictError,
  IdempotencyConflictError,
  InvalidRequestError,
  MessageTooLargeError,
  NotFoundError,
  ScheduleError,
  StorageError,
  UnconfirmedWritesError,
  UnreconciledError,
  WaitCancelledError,
  WaitDecidedError,
  WaitExpiredError,
  WaitNotFoundError,
} from "./db/errors.ts"
export type { ForkOptions } from "./runtime/repair/fork.ts"
export type { RepeatOptions } from "./runtime/repair/repeat.ts"
export { type RunFilter, type RunSummary } from "./store/inspect.ts"
export { runDefinition } from "./runtime/run-definition.ts"
export { Runs } from "./runtime/Runs.ts"
export type { AuditEntry, AuditFilter } from "./store/audit.ts"
export { type StoredWait, type WaitFilter } from "./store/waits.ts"
export type { StartOptions, StartRequest } from "./runtime/runs/start.ts"
export { startDefinition } from "./runtime/code/start.ts"
export { deleteWorkspace, layerWorkspace } from "./runtime/Workspaces.ts"
export type { WorkspaceLimits } from "./store/limits.ts"
export { assignWorkflow, resolveAssignedVersion } from "./store/definitions/assignment.ts"
export type { DeletionFilter } from "./store/deletion/delete-runs.ts"
export type { PruneOptions } from "./store/deletion/prune.ts"
export type { QueueMetrics, Readiness } from "./store/metrics.ts"
export type { ThreadFilter, ThreadSummary } from "./store/threads.ts"
export type { ThreadMessageOptions } from "./runtime/runs/thread-messages.ts"
export type { CredentialInfo } from "./store/credentials.ts"
export type { NewCredential } from "./runtime/credentials/manage.ts"
export type { NewConnection } from "./runtime/connections/manage.ts"
export type { StoredConnection } from "./store/connections.ts"
