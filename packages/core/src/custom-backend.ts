// `weft-sdk/backend`: implement `Journal`, pass it to an `Execution`, and run `executeRun` in that.
export { Execution, type ExecutionOptions } from "./durable/Execution.ts"
export {
  Address,
  type ApprovalRequest,
  type ChildAnswer,
  type Decision,
  type Entry,
  type Journal,
  type Message,
  type CallIntent,
  type Reconciliation,
  type Wait,
  type WaitEnding,
  type WaitRequest,
} from "./durable/Journal.ts"
export { executeRun, type RunOutcome } from "./engine/driver/execute.ts"
export type { RunIdentity, RunServices, RunSpec } from "./engine/driver/Run.ts"
export { buildManifest } from "./graph/manifest.ts"
export type { ChildRunRequest } from "./services/child-run.ts"
