import * as Cause from "effect/Cause"
import { hasProperty } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { decideRetry, findHttpStatus } from "./retry.ts"

/** An error as it is stored: its tag, its message and its fields. */
export interface StoredError {
  readonly _tag: string
  readonly message: string
  readonly [field: string]: unknown
}
const StoredErrorSchema = Schema.StructWithRest(Schema.Struct({ _tag: Schema.String, message: Schema.String }), [
  Schema.Record(Schema.String, Schema.Unknown),
])

/** One thing wrong with a graph or a value. */
export const Problem = Schema.Struct({
  message: Schema.String,
  nodeId: Schema.optional(Schema.String),
  nodeLabel: Schema.optional(Schema.String),
  field: Schema.optional(Schema.String),
})
export type Problem = typeof Problem.Type

/** Every run error states what happened and, once the driver has seen it, in which node. */
const locationFields = {
  message: Schema.String,
  nodeId: Schema.optional(Schema.String),
  path: Schema.optional(Schema.String),
  /** A call that failed here may have taken effect: this one, or another in the same iteration or child run. */
  mayHaveRun: Schema.optional(Schema.Boolean),
  /** Beside this failure, a person denied something in the same iteration or child run. */
  includesDenial: Schema.optional(Schema.Boolean),
}

/** A `RetryDecision`. */
const retryFields = {
  /** False if the failure is final, whatever retries are left. */
  retryable: Schema.optional(Schema.Boolean),
  /** The delay before the next attempt, if the error gave one. */
  retryAfterMs: Schema.optional(Schema.Finite),
}

/** The graph breaks the rules, or names a tool or model that the host lacks. */
export class GraphInvalidError extends Schema.TaggedError<GraphInvalidError>()("GraphInvalidError", {
  ...locationFields,
  problems: Schema.Array(Problem),
}) {
  static of(problems: readonly Problem[]) {
    const count = problems.length === 1 ? "a problem" : `${problems.length} problems`
    return new GraphInvalidError({ problems, message: formatProblemList(`The graph has ${count}:`, problems) })
  }
}
/** The graph has more nodes than `limits.nodeBudget`. */
export class WorkflowBudgetError extends Schema.TaggedError<WorkflowBudgetError>()(
  "WorkflowBudgetError",
  locationFields,
) {}
/** The trigger's kind is not registered, or its schema rejected the input. */
export class TriggerInputError extends Schema.TaggedError<TriggerInputError>()("TriggerInputError", locationFields) {}
/** The result does not match the trigger's output contract. */
export class OutputContractError extends Schema.TaggedError<OutputContractError>()(
  "OutputContractError",
  locationFields,
) {}
/** Nothing can run and no Output was reached. */
export class WorkflowStalledError extends Schema.TaggedError<WorkflowStalledError>()(
  "WorkflowStalledError",
  locationFields,
) {}
/** A node could not do its work with the values it was given: a ref, a comparison, an expression, an array. */
export class NodeError extends Schema.TaggedError<NodeError>()("NodeError", locationFields) {}
/** A value is not JSON, or is too large or deep to store. */
export class ValueError extends Schema.TaggedError<ValueError>()("ValueError", locationFields) {}
/** A tool threw or failed. `reason` keeps the tag and fields of what it threw. */
export class ToolError extends Schema.TaggedError<ToolError>()("ToolError", {
  ...locationFields,
  ...retryFields,
  toolId: Schema.String,
  reason: StoredErrorSchema,
}) {
  static from(toolId: string, thrown: unknown, mayHaveRun = false, retry = decideRetry(thrown)) {
    const stored = storeError(thrown)
    const status = hasTag(thrown) ? undefined : findHttpStatus(thrown)
    const reason = status === undefined ? stored : { ...stored, status }
    return new ToolError({ toolId, reason, message: reason.message, ...retry, ...(mayHaveRun && { mayHaveRun }) })
  }
}
/** A tool's schema rejected its arguments or its result. */
export class ToolSchemaError extends Schema.TaggedError<ToolSchemaError>()("ToolSchemaError", {
  ...locationFields,
  toolId: Schema.String,
  side: Schema.Literals(["input", "output"]),
}) {}
/** A call that needs approval was denied, or its approval expired. */
export class ToolDeniedError extends Schema.TaggedError<ToolDeniedError>()("ToolDeniedError", locationFields) {}
/** One of the host's own functions threw: `buildRunDeps`, `getModel`, a blob resolver. */
export class HostError extends Schema.TaggedError<HostError>()("HostError", {
  ...locationFields,
  ...retryFields,
  reason: StoredErrorSchema,
}) {
  static from(functionName: string, thrown: unknown) {
    const reason = storeError(thrown)
    return new HostError({ reason, message: `${functionName} failed: ${reason.message}`, ...decideRetry(thrown) })
  }
}
/** A model call failed. */
export class ModelError extends Schema.TaggedError<ModelError>()("ModelError", {
  ...locationFields,
  retryable: Schema.Boolean,
  /** The provider or the network is known to have failed, and may recover within minutes. */
  isOutage: Schema.optional(Schema.Boolean),
  statusCode: Schema.optional(Schema.Finite),
  retryAfterMs: Schema.optional(Schema.Finite),
  /** Set if the request itself was rejected. */
  code: Schema.optional(Schema.Literals(["context-overflow", "invalid-request", "unsupported-file"])),
  /** The context window that the provider reported with an overflow. */
  contextLength: Schema.optional(Schema.Finite),
}) {}
/** An agent ended without a usable answer. */
export class AgentError extends Schema.TaggedError<AgentError>()("AgentError", {
  ...locationFields,
  code: Schema.Literals(["no-answer", "invalid-output", "turn-limit"]),
}) {}
/** A state machine cannot continue: bad input, a guard that failed, an unhandled tool error, a loop that never waits. */
export class MachineError extends Schema.TaggedError<MachineError>()("MachineError", {
  ...locationFields,
  code: Schema.Literals(["definition", "input", "guard", "tool-result", "tool-error", "never-waits"]),
}) {}
/** A tool, step, agent or workflow is written or used wrongly. */
export class DefinitionError extends Schema.TaggedError<DefinitionError>()("DefinitionError", {
  ...locationFields,
  definitionId: Schema.String,
}) {
  /** `problem` follows the definition's name in the message, and includes the fix. */
  static of(kind: string, definitionId: string, problem: string) {
    return new DefinitionError({ definitionId, message: `The ${kind} "${definitionId}" ${problem}` })
  }
}
/** A model call would pass a token or cost cap. With `isOverrun` it has, and no setting tolerates the failure. */
export class BudgetExceededError extends Schema.TaggedError<BudgetExceededError>()("BudgetExceededError", {
  ...locationFields,
  isOverrun: Schema.optional(Schema.Boolean),
  /** Set, as in `2027-01`, if the cap is the workspace's `maxCostUsdPerMonth` and not the run's own budget. */
  month: Schema.optional(Schema.String),
}) {}
/** A loop's condition was still false after `maxIterations` passes. */
export class LoopLimitError extends Schema.TaggedError<LoopLimitError>()("LoopLimitError", {
  ...locationFields,
  maxIterations: Schema.Finite,
  /** The output of the last pass. */
  lastOutput: Schema.optional(Schema.Unknown),
}) {}
/** An attempt ran past its `timeoutMs`. */
export class StepTimeoutError extends Schema.TaggedError<StepTimeoutError>()("StepTimeoutError", locationFields) {}
/** Work was abandoned because the run failed elsewhere, or a race no longer needs it. */
export class AbandonedError extends Schema.TaggedError<AbandonedError>()("AbandonedError", locationFields) {}
/** The run was cancelled. */
export class RunCancelledError extends Schema.TaggedError<RunCancelledError>()("RunCancelledError", locationFields) {}
/** Anything else: a bug in Weft, or a run that keeps killing its worker. */
export class InternalError extends Schema.TaggedError<InternalError>()("InternalError", locationFields) {}

const runErrors = {
  GraphInvalidError,
  WorkflowBudgetError,
  TriggerInputError,
  OutputContractError,
  WorkflowStalledError,
  NodeError,
  ValueError,
  ToolError,
  ToolSchemaError,
  ToolDeniedError,
  HostError,
  ModelError,
  AgentError,
  MachineError,
  DefinitionError,
  BudgetExceededError,
  LoopLimitError,
  StepTimeoutError,
  AbandonedError,
  RunCancelledError,
  InternalError,
}

/** Every way in which a run can fail. Distinguish them by `_tag`. */
export type RunError = InstanceType<(typeof runErrors)[keyof typeof runErrors]>

const hasTag = (value: unknown): value is { _tag: string } =>
  hasProperty(value, "_tag") && typeof value._tag === "string"

/** Whether a value is one of Weft's run errors. */
export const isRunError = (value: unknown): value is RunError =>
  value instanceof Error && hasTag(value) && Object.hasOwn(runErrors, value._tag)

/** The message of anything that can be thrown. */
export function getErrorMessage(thrown: unknown): string {
  if (hasProperty(thrown, "message") && typeof thrown.message === "string" && thrown.message) return thrown.message
  if (hasTag(thrown)) return thrown._tag
  if (thrown instanceof Error) return thrown.name
  return typeof thrown === "object" ? (tryJson(thrown) ?? "Error") : String(thrown as string)
}

/**
 * An error as data. Only a tagged error keeps its fields, and never its `cause`: the errors of HTTP clients
 * carry their request, keys included.
 */
export function storeError(thrown: unknown): StoredError {
  const message = getErrorMessage(thrown)
  if (!hasTag(thrown)) return { _tag: thrown instanceof Error ? thrown.name : "Error", message }
  const fields = Object.entries<unknown>(thrown).flatMap(([name, value]) => {
    const json = name === "cause" || value instanceof Error ? undefined : tryJson(value)
    return json === undefined ? [] : [[name, JSON.parse(json)] as const]
  })
  return { ...Object.fromEntries(fields), _tag: thrown._tag, message }
}

/** The error that `storeError` was given, as an instance of its class. */
export function reviveError(stored: StoredError): RunError {
  if (!Object.hasOwn(runErrors, stored._tag)) return new InternalError({ message: stored.message })
  return new runErrors[stored._tag as keyof typeof runErrors](stored as never)
}

/** A copy of an error with some fields replaced. */
export const amendError = (error: RunError, fields: Partial<StoredError>): RunError =>
  reviveError({ ...storeError(error), ...fields })

/** Anything thrown as a run error, so that a bug fails its run and never strands it. */
export const toRunError = (thrown: unknown): RunError =>
  isRunError(thrown) ? thrown : new InternalError({ message: getErrorMessage(thrown) })

export const toRunErrorFromCause = (cause: Cause.Cause<unknown>): RunError => toRunError(Cause.squash(cause))

/** A heading with a list of problems beneath it, for an error's message. */
export const formatProblemList = (heading: string, lines: readonly { message: string }[]) =>
  [heading, ...lines.map((line) => `  - ${line.message}`)].join("\n")

function tryJson(value: unknown): string | undefined {
  try {
    return JSON.stringify(value)
  } catch {
    return undefined
  }
}
