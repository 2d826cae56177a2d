import * as Schema from "effect/Schema"
import { DefinitionError } from "../values/errors.ts"
import { required } from "../values/check-options.ts"
import { type Recovery, type RetryPredicate, TOOL_OPTIONS } from "../services/tool-entry.ts"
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
import { checkSettings, createSettingsSchema, type Durability, setting } from "./settings.ts"
import type { Returned } from "./tool.ts"

type Channels = Readonly<Record<string, HostSchema>>

/** What a step's `execute` is given. */
export interface StepContext<Input, State = unknown, Readable = Record<never, never>, Deps = unknown> {
  readonly input: Input
  /** The workflow's state when the step started. */
  readonly state: State
  /** Replaces the state. It is checked and stored together with the step's output, or not at all. */
  readonly setState: (next: State | ((current: State) => State)) => void
  /**
   * The next batch of messages on one of the step's `channels`, in the order they were sent. If there is none, the
   * step is suspended, and `execute` starts again once one has come. After `timeoutMs` the batch is empty.
   */
  readonly readChannel: <Name extends keyof Readable & string>(
    channel: Name,
    options?: { readonly timeoutMs?: number },
  ) => SchemaOutput<Readable[Name]>[]
  /** Aborts when the attempt times out or the run is cancelled. */
  readonly signal: AbortSignal
  /** The same for every attempt at this step, and for no other step. */
  readonly idempotencyKey: string
  readonly deps: Deps
}

type StateOf<S> = S extends HostSchema ? StoredOutput<S> : unknown

/** What `step()` takes. */
export interface StepOptions<Id extends string, In, Out, State, Readable, Deps, Errors = ErrorSchemas, R = never> {
  readonly id: Id
  readonly description?: string
  readonly input: In
  readonly output: Out
  /** The expected failures, as `Schema.TaggedError` classes. They are not retried, and are part of its workflow's type. */
  readonly errors?: Errors
  readonly isRetryable?: RetryPredicate
  /** The schema of its workflow's state, which determines the types of `state` and `setState`. */
  readonly state?: State
  /** The channels that it reads, each with the schema of one message. An invalid message is skipped. */
  readonly channels?: Readable
  /** The default is `idempotent-write`: the step runs at least once. */
  readonly recovery?: Recovery
  readonly durability?: Durability
  readonly execute: (
    context: StepContext<SchemaOutput<In>, StateOf<State>, Readable, Deps>,
  ) => Returned<SchemaInput<Out>, R>
}

/** A step's settings, without their types. */
export interface AnyStep extends Omit<
  StepOptions<string, HostSchema, HostSchema, unknown, Channels, never>,
  "execute"
> {
  readonly kind: "step"
  readonly execute: (context: never) => unknown
}

/** A node of a workflow that runs the host's own code. */
export interface Step<Id extends string, Input, Output, State, E = never, R = never> extends FlowNode<
  Input,
  Output,
  State,
  Id,
  E,
  R
> {
  readonly kind: "step"
}

const SETTINGS = createSettingsSchema({
  errors: TOOL_OPTIONS.errors,
  isRetryable: TOOL_OPTIONS.isRetryable,
  state: Schema.optional(setting.schema),
  channels: Schema.optional(Schema.Record(Schema.String, setting.schema)),
  recovery: TOOL_OPTIONS.recovery,
  durability: setting.durability,
  execute: required.function,
})

/** Defines a typed node of a workflow. Its input and its output are both validated. */
export function step<
  const Id extends string,
  In extends HostSchema,
  Out extends HostSchema,
  State extends HostSchema | undefined = undefined,
  Readable extends Channels = Record<never, never>,
  Deps = unknown,
  Errors extends ErrorSchemas = [],
  R = never,
>(
  options: StepOptions<Id, In, Out, State, Readable, Deps, Errors, R>,
): Step<
  Id,
  SchemaInput<In>,
  StoredOutput<Out>,
  State extends HostSchema ? (state: StateOf<State>) => StateOf<State> : Stateless,
  Errors[number]["Type"],
  HostServices<R>
> {
  checkSettings("step", SETTINGS, options)
  const { id, recovery, channels, durability } = options
  const repeats = channels ? "reads channels" : durability?.retry && durability.retry.maxAttempts !== 1 && "retries"
  if (recovery === "unknown-outcome" && repeats) {
    const fix = "Make it idempotent-write, or move the call that must not repeat into a step of its own."
    throw DefinitionError.of("step", id, `is unknown-outcome, so it starts at most once, but it ${repeats}. ${fix}`)
  }
  return withNodeTypes({ ...options, kind: "step" })
}
