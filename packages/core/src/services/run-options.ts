import type { UIMessage } from "ai"
import * as Schema from "effect/Schema"
import { ExecutionPolicy } from "../graph/schema.ts"
import { MAX_NAME_LENGTH } from "../values/limits.ts"
import { Traceparent } from "./traceparent.ts"
import type { RunContext } from "./config.ts"
import { integer } from "../values/schema-fields.ts"

export const Budget = Schema.Struct({
  /** Input and output tokens together. */
  maxTokens: Schema.optional(integer(0)),
  maxCostUsd: Schema.optional(Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0))),
  /** The most that one turn may write, and so the most that is reserved for its reply. The default is 4,096. */
  maxOutputTokens: Schema.optional(integer(1)),
})
/** A cap on the model calls of a run and all its descendants. */
export type Budget = typeof Budget.Type

type ContextOptions = Omit<RunContext, "triggerKind" | "runId" | "workspace">

/** The parts of a run's context that its caller sets: beside the other options, or gathered in `runContext`. */
export interface RunOptions extends ContextOptions {
  readonly runContext?: ContextOptions | undefined
}

const { optional } = Schema
const identifier = optional(Schema.String.check(Schema.isMaxLength(MAX_NAME_LENGTH)))
export const contextFields = {
  subjectId: identifier,
  correlationId: identifier,
  actorId: identifier,
  promptVariables: optional(Schema.Record(Schema.String, Schema.UndefinedOr(Schema.String))),
  env: optional(Schema.Unknown),
  reasoning: optional(Schema.Boolean),
  manifest: optional(Schema.Array(Schema.Unknown)),
  traceId: identifier,
  traceparent: optional(Traceparent),
  isEval: optional(Schema.Boolean),
  isPreview: optional(Schema.Boolean),
  simulate: optional(Schema.Boolean),
  fixtures: optional(Schema.Record(Schema.String, Schema.Unknown)),
  liveReads: optional(Schema.Boolean),
  liveToolIds: optional(Schema.Array(Schema.NonEmptyString)),
  freezeTools: optional(Schema.Boolean),
  agentOverride: optional(
    Schema.Struct({
      config: optional(Schema.Unknown),
      modelId: optional(Schema.String),
      prompt: optional(Schema.String),
    }),
  ),
  executionOverride: optional(ExecutionPolicy),
} satisfies Record<keyof ContextOptions, unknown>

/** Checks the options that every way of starting a run takes. */
export const runOptionsSchema = Schema.Struct({ ...contextFields, runContext: optional(Schema.Struct(contextFields)) })

/** Gathers the context that a caller passed. */
export function extractContext(options: RunOptions): ContextOptions {
  const context: Record<string, unknown> = { ...options.runContext }
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && Object.hasOwn(contextFields, name)) context[name] = value
  }
  return context
}

/** Without `simulate`, a caller who sets these expects a trial and would get real writes. */
export function describeMissingSimulate({ simulate, fixtures, liveReads, liveToolIds }: ContextOptions) {
  const name = Object.entries({ fixtures, liveReads, liveToolIds }).find(([, value]) => value)?.[0]
  if (simulate !== undefined || name === undefined) return undefined
  return `${name} has no effect without simulate: true, so every tool would really run. Set simulate.`
}

/** What a run that is stored takes besides. */
export interface StoredRunOptions extends RunOptions {
  /** A second start with the same key returns the first one's run, and starts nothing. */
  readonly idempotencyKey?: string | undefined
  readonly label?: string | undefined
  /** Only the workers of this queue take the run. */
  readonly queue?: string | undefined
  /** The runs of a thread take turns, and its agents receive the messages of the earlier ones. */
  readonly threadId?: string | undefined
  /** What the user sent to the thread, if that is not the run's input. The thread's agent receives its files. */
  readonly message?: (Pick<UIMessage, "parts" | "metadata"> & { readonly id?: string | undefined }) | undefined
  /** Branches the thread: the run replaces this message, with its reply and all later ones. */
  readonly replacesMessageId?: string | undefined
  /** At most `limit` runs with this key execute at once, across all workers. */
  readonly concurrency?: { readonly key: string; readonly limit: number } | undefined
  readonly budget?: Budget | undefined
}
