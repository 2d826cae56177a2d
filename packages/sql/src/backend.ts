// What a platform uses: provide `SqlDriver`, `BlobStore` and `Notifier` to `layerStorage`, then run a `Worker` or lease runs directly.
export { AccessPolicy, type ProposedRun } from "./store/AccessPolicy.ts"
export { describeProposedRun } from "./store/proposed-run.ts"
export { canReadWaits, findRelayedRunId, redactError, redactEvent, type RunAccess } from "./runtime/access/redact.ts"
export { FOREIGN_THREAD } from "./store/AccessPolicy.ts"
export { makeClient, SERVICES } from "./runtime/client.ts"
export { ListedDefinitions } from "./runtime/definitions/ListedDefinitions.ts"
export { markRunsWithoutCode, describeMissingCode } from "./runtime/code/missing.ts"
export { ensureDefinitions, publishDefinitions } from "./runtime/definitions/publish.ts"
export { findWorkspaceNameError, layerRuntime, Workspaces, type WorkspaceServices } from "./runtime/Workspaces.ts"
export { type BlobClient, BlobStore } from "./db/BlobStore.ts"
export { Notifier } from "./db/Notifier.ts"
export { SqlDriver } from "./db/SqlDriver.ts"
export { layerStorage, RunStore, type StorageServices } from "./store/RunStore.ts"
export type { D1Like } from "./db/d1.ts"
export { createDrizzleDb, getConnectionId } from "./db/proxy.ts"
export { createPostgresCompiler, quoteIdentifier } from "./db/dialect/postgres.ts"
export { toSqliteQuery } from "./db/dialect/sqlite.ts"
export { HostTransaction } from "./db/HostTransaction.ts"
export { migrate, type MigrationSet, listPendingMigrations } from "./db/migrate.ts"
export {
  type BatchOptions,
  bindList,
  type BoundValue,
  type Locks,
  type Param,
  type Row,
  sql,
  type SqlConnection,
  type SqlValue,
  Statement,
} from "./db/sql.ts"
export { InitialWorkspace, Storage, Store } from "./store/Store.ts"
export { type WfDb } from "./db/sql.ts"
export { AGENT, WORKFLOW } from "./store/definitions/kinds.ts"
export type { Definition, Draft, Edit, Kind, Publication, Version, VersionInfo } from "./store/definitions/lifecycle.ts"
export { createNotFoundError, RepeatedWrite, toStorageError } from "./db/errors.ts"
export { parseArtifactId, withArtifacts } from "./runtime/lease/artifacts.ts"
export { type Claim, type Lease } from "./store/claim.ts"
export { sliceEventAfter, CURSORS_PER_EPOCH } from "./store/cursors.ts"
export { LeasedRun, type LeaseServices, type LeasedRunOptions, type Release } from "./runtime/lease/LeasedRun.ts"
export { createWorkspaceLedger } from "./runtime/lease/budget.ts"
export { selectTree } from "./store/terminate.ts"
export { layerEvalProgram } from "./features/evals/program.ts"
export { readEvents } from "./store/events.ts"
export { withEventArgumentCheck } from "./runtime/runs/parameters.ts"
export { WorkerConfig } from "./runtime/options/WorkerConfig.ts"
export { decisionSchema, reconciliationSchema } from "./runtime/runs/signals.ts"
export { startRequestSchema } from "./runtime/runs/start.ts"
export { deliverCallback } from "./runtime/worker/callbacks.ts"
export { fireSchedule } from "./runtime/worker/schedules.ts"
export { Worker, WORKER_OPTIONS, type WorkerOptions } from "./runtime/worker/Worker.ts"
export { type ErasedRun, Eraser } from "./db/Eraser.ts"
export { listWorkspaceTables } from "./store/deletion/delete-workspace.ts"
export { deleteRuns, eraseDeletedContent, findDeletionFilterError } from "./store/deletion/delete-runs.ts"
export { layerRetention, pruneWorkspace, RETENTION_OPTION } from "./features/retention/retention.ts"
export { formatPrometheusMetrics, layerGauges } from "./features/metrics/gauges.ts"
export { confineBlobs, readBlob } from "./store/blobs.ts"
export { listPrunableWorkspaces } from "./store/deletion/prune.ts"
export { Heartbeat, type HeartbeatOptions } from "./runtime/worker/Heartbeat.ts"
export { layerRunPoller } from "./runtime/runs/poller.ts"
export { IS_UNFINISHED } from "./store/leases.ts"
