import type { Tool } from "ai"
import * as Schema from "effect/Schema"
import { RECOVERY_CLASSES } from "../graph/machine/format.ts"
import type { Problem } from "../values/errors.ts"
import {
  assertNoProblems,
  findOptionProblems,
  createPredicateSchema,
  option,
  type OptionFields,
  required,
} from "../values/check-options.ts"
import { type ErrorSchemas, errorSchemasField } from "../values/declared-errors.ts"
import type { WfBlobRef } from "../values/blob-ref.ts"
import type { Async } from "../values/host-call.ts"
import { type HostSchema, isHostSchema } from "../values/host-schema.ts"
import { isRecord, formatPreview } from "../values/json.ts"

export { RECOVERY_CLASSES }

/**
 * What may happen when a call's response is lost. `read-only` and `idempotent-write` calls are made again with the
 * same `idempotencyKey`. An `unknown-outcome` call starts at most once, and an operator reconciles its outcome.
 */
export type Recovery = (typeof RECOVERY_CLASSES)[number]

/** The context of a tool call. */
export interface ToolCall {
  /** Aborts when the attempt times out or the run is cancelled. */
  readonly signal: AbortSignal
  readonly toolCallId: string
  /** The same for every attempt at this call, and for no other call. */
  readonly idempotencyKey: string
  /** Reads a file that the run has received, such as the `body` of an `http` node's binary response. */
  readFile?(ref: WfBlobRef): Promise<Uint8Array<ArrayBuffer>>
}

// Method syntax lets a host's function name its own argument type.
type ToolFunction<Args, Result> = { call(args: Args, call: ToolCall): Result }["call"]
// oxlint-disable-next-line typescript/no-explicit-any -- A registry contains tools with arguments of every shape.
type AnyArgs = any

/**
 * Decides whether what a tool or a step threw is retried, within its retry limit. `undefined` leaves it to the
 * defaults. A `NonRetryableError` is final in any case.
 */
// oxlint-disable-next-line typescript/no-explicit-any -- As in a promise's `catch`, a host names the type itself.
export type RetryPredicate = (error: any) => Async<boolean | undefined>

/** All that describes a tool, apart from its code. */
export interface ToolSettings<Args = AnyArgs> {
  /** Also the name that a model sees. */
  readonly id: string
  readonly description: string
  readonly name?: string
  readonly inputSchema?: HostSchema
  readonly outputSchema?: HostSchema
  /** The expected failures. They are not retried, and `runDefinition` fails with them as instances. */
  readonly errors?: ErrorSchemas | undefined
  readonly isRetryable?: RetryPredicate | undefined
  readonly sideEffect?: "read" | "write"
  /** The default is `read-only` for `sideEffect: "read"`, and `unknown-outcome` otherwise. */
  readonly recovery?: Recovery
  /** Whether a call requires approval. */
  readonly needsApproval?: boolean | ToolFunction<Args, Async<boolean>>
  /** An approval that is not decided in this time is a denial. There is no limit by default. */
  readonly approvalTimeoutMs?: number
  /** What an approval or a reconciliation shows of a call, instead of its arguments. Redact here. */
  summarize?(args: Args): unknown
  /** Set it if the output comes from a third party. A blob ref in it is then never resolved. */
  readonly hasUntrustedOutput?: boolean
  /** Progress text, with `${arg}` filled from the call's arguments. */
  readonly statusLabel?: string
  /** The schema of a message on each channel that a step in code reads. */
  readonly channels?: Readonly<Record<string, HostSchema>> | undefined
  /** The code of a definition, such as a step. It is not offered to authors. */
  readonly internal?: boolean
  readonly requiresContext?: readonly string[]
  readonly icon?: string
  readonly iconName?: string
  readonly color?: string
}

/** Code that requires at most the Effect services `R`. The property exists only as a type. */
export interface Requires<R> {
  readonly "~services"?: R
}

/** The Effect services that a tool or a definition requires. */
export type RequiredServices<T> = T extends unknown
  ? "~services" extends keyof T
    ? Exclude<T["~services"], undefined>
    : never
  : never

/** A tool in the host's registry. `build` gets the run's deps. */
export type ToolRegistryEntry<TDeps = unknown, R = never> =
  | (ToolSettings & Requires<R> & { readonly kind: "ai-tool"; build(deps: TDeps): Tool })
  | (ToolSettings &
      Requires<R> & {
        readonly kind: "function"
        build(deps: TDeps): ToolFunction<AnyArgs, unknown>
        /** A compact form of the output, which a model receives instead. */
        toModelOutput?(output: AnyArgs): unknown
      })

/** What may be done when a call's response is lost. A tool that declares nothing starts at most once. */
export const getRecovery = (tool: ToolSettings): Recovery =>
  tool.recovery ?? (tool.sideEffect === "read" ? "read-only" : "unknown-outcome")

/** Whether a tool only reads. One that declares nothing is taken to write. */
export const isReadOnly = (tool: ToolSettings) =>
  (tool.sideEffect !== "write" && getRecovery(tool) === "read-only") || tool.sideEffect === "read"

export const hostSchemaField = createPredicateSchema("a Standard Schema or an Effect Schema", isHostSchema)

/** The properties that tools of every kind have. */
export const TOOL_OPTIONS: OptionFields<ToolSettings> = {
  id: required.string,
  description: required.string,
  name: option.string,
  inputSchema: Schema.optional(hostSchemaField),
  outputSchema: Schema.optional(hostSchemaField),
  errors: errorSchemasField,
  isRetryable: option.function,
  sideEffect: Schema.optional(Schema.Literals(["read", "write"])),
  recovery: Schema.optional(Schema.Literals(RECOVERY_CLASSES)),
  needsApproval: Schema.optional(
    createPredicateSchema("a boolean or a function", (value) => ["boolean", "function"].includes(typeof value)),
  ),
  approvalTimeoutMs: option.positive,
  summarize: option.function,
  statusLabel: option.string,
  hasUntrustedOutput: option.boolean,
  internal: option.boolean,
  channels: option.object,
  requiresContext: option.strings,
  icon: option.string,
  iconName: option.string,
  color: option.string,
}

const ENTRY_OPTIONS = {
  ...TOOL_OPTIONS,
  kind: Schema.Literals(["function", "ai-tool"]),
  build: required.function,
  toModelOutput: option.function,
}

/** The problems in a registry entry that is registered under `id`. */
export function findToolProblems(id: unknown, entry: unknown): Problem[] {
  if (!isRecord(entry)) return [{ message: "the entry must be an object." }]
  const problems = findOptionProblems(ENTRY_OPTIONS, entry)
  if (entry.id !== id) problems.push({ message: `id must equal its key in the Map, not ${formatPreview(entry.id)}.` })
  return problems
}

/** Throws a `ConfigError` unless `entry` is a valid registry entry. */
export const assertToolEntry = (entry: ToolRegistryEntry, id = entry?.id): void =>
  assertNoProblems(`the tool "${id}"`, findToolProblems(id, entry))
