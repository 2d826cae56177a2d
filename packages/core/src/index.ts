export * from "./graph.ts"

// For every host
export * from "./code/index.ts"
export { type AgentEvent, type EventSource, subscribeAgentEvents } from "./engine/stream/agent-events.ts"
export { runToUIMessageResponse, runToUIMessageStream, type UIStreamOptions } from "./engine/stream/ui-message.ts"
export type { EgressConfig, EgressSecret } from "./services/egress/config.ts"
export { type Credential, CredentialError } from "./services/egress/credential.ts"
export { inProcessMachines, type MachineRuntime } from "./services/machine-runtime.ts"
export type { CallOptions, WfEngine } from "./engine/facade.ts"
export { createEngine } from "./config/createEngine.ts"
export type { RunRequest, RunResult } from "./engine/Engine.ts"
export { ConfigError } from "./values/check-options.ts"
export {
  defineWfConfig,
  type ModelCatalogEntry,
  type ModelOption,
  type ModelProviderInfo,
  type RunContext,
  type TriggerEntry,
  type WfSdkConfig,
} from "./services/config.ts"
export type { ManifestEntry } from "./graph/manifest.ts"
export type { Decision, Reconciliation } from "./durable/Journal.ts"
export type { WfLimits } from "./values/limits.ts"
export type { Recovery, ToolCall, ToolRegistryEntry } from "./services/tool-entry.ts"
export { NonRetryableError, RetryableError } from "./values/retry.ts"
export type { Budget } from "./services/run-options.ts"
export type {
  Artifact,
  EventBody,
  RunEvent,
  RunStatus,
  Source,
  StepStatus,
  Usage,
  WaitInfo,
} from "./services/events.ts"
export type { LogRecord, StepRecord } from "./services/Recorder.ts"
export { isBlobRef, makeBlobRef, type WfBlobRef } from "./values/blob-ref.ts"
export type { HostSchema } from "./values/host-schema.ts"
export {
  AbandonedError,
  AgentError,
  BudgetExceededError,
  DefinitionError,
  HostError,
  InternalError,
  MachineError,
  ModelError,
  NodeError,
  OutputContractError,
  RunCancelledError,
  type RunError,
  LoopLimitError,
  StepTimeoutError,
  type StoredError,
  ToolDeniedError,
  ToolError,
  ToolSchemaError,
  TriggerInputError,
  ValueError,
  WorkflowBudgetError,
  WorkflowStalledError,
} from "./values/errors.ts"

// For an Effect host
export type { RunServices } from "./engine/driver/Run.ts"
export { Durable } from "./durable/Durable.ts"
export { Engine } from "./engine/Engine.ts"
export { BlobResolver } from "./services/BlobResolver.ts"
export { Host } from "./services/Host.ts"
export { layerFromConfig, type RuntimeOptions } from "./config/layers.ts"
export { layerDefaults } from "./engine/layers.ts"
export { ModelProvider } from "./services/ModelProvider.ts"
export { Limits } from "./values/limits.ts"
export { type NodeRunner, NodeRunners } from "./engine/driver/NodeRunners.ts"
export { nodeRunners } from "./engine/runners.ts"
export { weftMetrics } from "./durable/metrics.ts"
export type { TelemetryConfig } from "./services/config.ts"
export { TraceContent } from "./engine/driver/RunTrace.ts"
export { Scheduling } from "./engine/scheduler/Scheduling.ts"
export { CurrentRun } from "./services/CurrentRun.ts"
export type { RequiredServices } from "./services/tool-entry.ts"
export { ToolRegistry } from "./services/ToolRegistry.ts"
export { MemoryRecorder, Recorder } from "./services/Recorder.ts"

// For a host with a loop of its own
export { type NodeContext, type NodeRun, runNode } from "./engine/run-node.ts"
export { type Instruction, type NodeReport, Scheduler } from "./engine/scheduler/Scheduler.ts"
