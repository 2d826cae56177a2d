// Stored runs
export { createWfDb, migrateWfDb } from "weft-sdk/storage"
export { type CloudflareWeft, createCloudflareWeft } from "./client/createCloudflareWeft.ts"
export { makeScheduledHandler, type ScheduledOptions } from "./client/scheduled.ts"
export { type StartedGraphRun, startGraphRun, type StartGraphRunInput } from "./client/startGraphRun.ts"
export { createCloudflareWebhookHandler } from "./client/webhooks.ts"
export type { RoomLog, RoomMessage, RoomSnapshot } from "./room/messages.ts"
export type { SocketOptions } from "./room/socket.ts"
export type { ConfigSource, GraphWorkflowParams, TenancyOptions, WeftEnv, WorkerOptions } from "./workspace/bindings.ts"
export { workspaceBucket } from "./workspace/blobs.ts"
export { type CloudflareWeftOptions, layerCloudflare } from "./client/layer.ts"

// For a host's own Workflow
export { hasToolCall, isStepCount, tool } from "ai"
export type {
  AgentCallbacks,
  AgentRequest,
  AgentResult,
  AgentSettings,
  AgentStep,
  AgentToolCall,
} from "./agent/settings.ts"
export { LLM_TURN, TOOL_CALL } from "./agent/settings.ts"
export * from "./agent/WorkflowAgent.ts"
export { eventType, type PlatformStep, type StepConfig, type StepDuration } from "./steps/platform.ts"
export {
  type SpillOptions,
  type StepOptions,
  type Stored,
  WorkflowStepError,
  WorkflowSteps,
} from "./steps/WorkflowSteps.ts"
