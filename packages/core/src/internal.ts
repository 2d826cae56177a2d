// `#internal/core`: what Weft's other packages use of core. It is not published.
export { extractAnswer, findIncompleteReply, joinReplyText } from "./agent/answer.ts"
export { askModel } from "./agent/ask.ts"
export { listAgentShapeProblems, decodeAgentConfig } from "./graph/agent-config.ts"
export { isUnexplainedEnd } from "./agent/finish-reason.ts"
export { runAgentTurns, type CallPlan, type TurnPlan } from "./agent/loop.ts"
export type { BudgetLedger, Spend } from "./agent/budget.ts"
export { Budget } from "./services/run-options.ts"
export { describeUngatedTool, isProviderExecuted, startsAtMostOnce } from "./agent/provider-tools.ts"
export { describeAsEntry } from "./agent/reconciled.ts"
export { buildConversation } from "./engine/conversation.ts"
export {
  addUsage,
  type CallResult,
  listCallParts,
  describeRound,
  toAgentEvents,
  NO_USAGE,
  createRejection,
  type Round,
  groupRounds,
  getTurnText,
  type Turn,
} from "./agent/transcript.ts"
export { layerFromCheckedConfig } from "./config/layers.ts"
export { bindDefinitions } from "./code/launcher.ts"
export { collectDefinitions, reviveDeclaredError } from "./code/register.ts"
export { buildCodeManifest } from "./code/runnable.ts"
export { executeRun, type RunOutcome, getTriggerKey } from "./engine/driver/execute.ts"
export { toleratesFailure } from "./engine/driver/GraphExecutor.ts"
export {
  buildManifest,
  listOverrideDelegates,
  findManifestEntry,
  listReferences,
  Manifest,
  type ManifestEntry,
} from "./graph/manifest.ts"
export { checkAgainstHost, describeMissing, parseTriggerInput, collectDependencies } from "./engine/driver/preflight.ts"
export { listReachableToolIds } from "./engine/driver/reachable-tools.ts"
export {
  type ForkOverrides,
  type RunIdentity,
  type RunServices,
  type RunSpec,
  getStableKey,
} from "./engine/driver/Run.ts"
export type { Session } from "./tools/SessionCache.ts"
export { getDecisionPath, type StoredDecision, StoredDecisions } from "./engine/driver/StoredDecisions.ts"
export { ApprovalNeeded, type Attempt, type Received, type ReceiveOptions, type StepBody } from "./durable/Durable.ts"
export { Execution, type ExecutionOptions } from "./durable/Execution.ts"
export { Fifo } from "./durable/Fifo.ts"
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
  type AgentStepInfo,
  type Wait,
  type WaitEnding,
  type WaitRequest,
} from "./durable/Journal.ts"
export { addJitter, MODEL_TURN, type StepPolicy } from "./durable/policy.ts"
export { nextTick } from "./values/tick.ts"
export { CALL_OPTIONS, runForPromise } from "./engine/facade.ts"
export {
  AbandonedError,
  AgentError,
  BudgetExceededError,
  formatProblemList,
  DefinitionError,
  GraphInvalidError,
  HostError,
  InternalError,
  isRunError,
  MachineError,
  getErrorMessage,
  ModelError,
  NodeError,
  OutputContractError,
  Problem,
  reviveError,
  RunCancelledError,
  type RunError,
  StepTimeoutError,
  type StoredError,
  storeError,
  ToolDeniedError,
  ToolError,
  ToolSchemaError,
  toRunError,
  TriggerInputError,
  ValueError,
  WorkflowBudgetError,
  WorkflowStalledError,
} from "./values/errors.ts"
export { listBindings } from "./graph/bindings.ts"
export {
  compileWithinNodeLimit,
  type CompiledGraph,
  compileGraph,
  compileStoredGraph,
  compileText,
  type GraphInput,
  listShapeProblems,
} from "./graph/compile.ts"
export { decodeWithIssues } from "./values/schema-issues.ts"
export type { DefinitionRef } from "./graph/kinds/descriptor.ts"
export { isScheduled } from "./graph/kinds/trigger.ts"
export { iterateNodes, findNode, type Plan, type PlanEdge, type PlanNode } from "./graph/plan.ts"
export { isMachineDefinition } from "./graph/machine/definition.ts"
export { isCodeTrigger } from "./values/code-id.ts"
export { getDescriptor, NODE_KINDS, type WorkflowGraph } from "./graph/schema.ts"
export { integer, withDefault } from "./values/schema-fields.ts"
export { callHost, callHostWithoutTimeout, runHostCode, withHostTimeout } from "./values/host-call.ts"
export {
  assertNoProblems,
  assertOptions,
  describeProblems,
  findArgumentProblems,
  findOptionProblems,
  createPredicateSchema,
  option,
  type OptionFields,
  type ParameterFields,
  required,
} from "./values/check-options.ts"
export type { Async } from "./values/host-call.ts"
export { type CallbackName, Host, createNotice } from "./services/Host.ts"
export { escapeControlCharacters, logError, logWarning, writeErrorToConsole } from "./values/log.ts"
export { addMissingKeys, containsInput } from "./engine/state/stored-values.ts"
export {
  describeMissingSimulate,
  extractContext,
  runOptionsSchema,
  type StoredRunOptions,
} from "./services/run-options.ts"
export { Limits, MAX_TIMER_MS, MAX_VALUE_DEPTH } from "./values/limits.ts"
export {
  callMachineTool,
  Egress,
  type EgressConfig,
  type EgressTransport,
  loadStatechart,
  type MachineRuntime,
  Sandbox,
  type SandboxFetch,
  sandboxInterpreterUrl,
  type SandboxJob,
  type SandboxLimits,
  type SandboxOutcome,
  type SandboxRunner,
} from "./machine/index.ts"
export { isPassthroughKind } from "./engine/nodes/forward.ts"
export { layerTelemetry } from "./engine/telemetry.ts"
export { findExportedSpan, parseTraceparent, formatTraceparent } from "./services/traceparent.ts"
export { buildTool, type BuiltTool, type CallContext, fromAiTool } from "./tools/build.ts"
export { isReadOnly, RECOVERY_CLASSES, getRecovery } from "./services/tool-entry.ts"
export { isLiveWrite } from "./tools/simulation.ts"
export { describeArguments, restoreArguments } from "./tools/approved-arguments.ts"
export { CallAttempt } from "./tools/attempt.ts"
export { FailedCalls, NON_REPEATABLE_CALL, type UnknownCall } from "./tools/unknown-calls.ts"
export {
  describeWait,
  type EventBody,
  isFinal,
  RUN_STATUSES,
  type RunEvent,
  type RunStatus,
  type StepStatus,
  type Usage,
  createWaitEndEvent,
  type WaitInfo,
} from "./services/events.ts"
export {
  type LogRecord,
  createNodeEndEvent,
  createNodeStartEvent,
  Recorder,
  type StepRecord,
} from "./services/Recorder.ts"
export { reduceStep, restoreSteps } from "./engine/restore.ts"
export type { ReducedStep } from "./services/Recorder.ts"
export { hasHashMismatch } from "./values/blob-hash.ts"
export { listAuthorizedBlobKeys } from "./values/blob-ref.ts"
export { fromJsonSchema, type HostSchema, type JsonSchema, getJsonSchema, parseWith } from "./values/host-schema.ts"
export { newId, sha256 } from "./values/ids.ts"
export { canonicalJson, isRecord, formatPreview, setProperty, toStored } from "./values/json.ts"
export { formatPath, readPath } from "./values/path.ts"
export { listSubschemas } from "./values/subschemas.ts"
export { suggestName } from "./values/suggest.ts"
export { describeUnsafeInteger } from "./values/unsafe-integer.ts"
export * as StepPath from "./values/StepPath.ts"
export type { ChildRunRequest } from "./services/child-run.ts"
export { callObserver } from "./values/observer.ts"
