import type * as Effect from "effect/Effect"
import { option, required } from "../values/check-options.ts"
import type { Async } from "../values/host-call.ts"
import {
  type Recovery,
  type RetryPredicate,
  TOOL_OPTIONS,
  type ToolCall,
  type ToolRegistryEntry,
} from "../services/tool-entry.ts"
import type { ErrorSchemas } from "../values/declared-errors.ts"
import type { HostSchema, SchemaOutput } from "../values/host-schema.ts"
import {
  type FlowNode,
  type SchemaInput,
  type Stateless,
  type StoredOutput,
  type HostServices,
  withNodeTypes,
} from "./flow-node.ts"
import { checkSettings, createSettingsSchema } from "./settings.ts"

/** What a tool or a step may return. */
export type Returned<A, R = never> = Async<A> | Effect.Effect<A, unknown, R>

/** The context of a tool call. `deps` is what the host's `buildRunDeps` made. */
export interface ToolContext<Deps = unknown> extends ToolCall {
  readonly deps: Deps
}

/** What `tool()` takes. */
export interface ToolOptions<Id extends string, In, Out, Deps, Errors = ErrorSchemas, R = never> {
  readonly id: Id
  /** The description that a model receives. */
  readonly description?: string
  readonly input: In
  readonly output: Out
  /** The expected failures, as `Schema.TaggedError` classes. They are not retried, and are part of its workflow's type. */
  readonly errors?: Errors
  readonly isRetryable?: RetryPredicate
  /** The default is `unknown-outcome`: a call starts at most once. */
  readonly recovery?: Recovery
  /** Whether a call requires approval. */
  readonly needsApproval?: boolean | ((input: SchemaOutput<In>, call: ToolCall) => Async<boolean>)
  /** An approval that is not decided in this time is a denial. */
  readonly approvalTimeoutMs?: number
  /** What an approval or a reconciliation shows of a call, instead of its input. Redact here. */
  readonly summarize?: (input: SchemaOutput<In>) => unknown
  /** What a model receives instead of the output: a compact value, or `{ type: "content", value }` with images. */
  readonly toModelOutput?: (output: SchemaOutput<Out>) => unknown
  readonly execute: (input: SchemaOutput<In>, context: ToolContext<Deps>) => Returned<SchemaInput<Out>, R>
}

/** A node of a workflow, a tool of an agent, and an entry of a `toolRegistry`. */
export type CodeTool<Id extends string, Input, Output, Deps, E = never, R = never> = ToolRegistryEntry<Deps, R> &
  FlowNode<Input, Output, Stateless, Id, E, R>

const SETTINGS = createSettingsSchema({
  errors: TOOL_OPTIONS.errors,
  isRetryable: TOOL_OPTIONS.isRetryable,
  recovery: TOOL_OPTIONS.recovery,
  needsApproval: TOOL_OPTIONS.needsApproval,
  approvalTimeoutMs: TOOL_OPTIONS.approvalTimeoutMs,
  summarize: option.function,
  toModelOutput: option.function,
  execute: required.function,
})

/** Defines a capability that a model or a workflow can call. Its input and its output are both validated. */
export function tool<
  const Id extends string,
  In extends HostSchema,
  Out extends HostSchema,
  Deps = unknown,
  Errors extends ErrorSchemas = [],
  R = never,
>(
  options: ToolOptions<Id, In, Out, Deps, Errors, R>,
): CodeTool<Id, SchemaInput<In>, StoredOutput<Out>, Deps, Errors[number]["Type"], HostServices<R>> {
  checkSettings("tool", SETTINGS, options)
  const { input, output, execute, description = "", ...settings } = options
  const entry: ToolRegistryEntry<Deps> = {
    ...settings,
    kind: "function",
    description,
    inputSchema: input,
    outputSchema: output,
    build:
      (deps) =>
      (args, { signal, toolCallId, idempotencyKey }) =>
        execute(args, { signal, toolCallId, idempotencyKey, deps }),
  }
  return withNodeTypes(entry as never)
}
