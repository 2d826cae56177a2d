import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { DefinitionError } from "../values/errors.ts"
import { decodeWithIssues } from "../values/schema-issues.ts"
import { retryDelayFields } from "../graph/kinds/policy-fields.ts"
import type { ExecutionPolicy } from "../graph/schema.ts"
import { integer } from "../values/schema-fields.ts"
import { option, type OptionFields } from "../values/check-options.ts"
import { hostSchemaField } from "../services/tool-entry.ts"
import { isRecord } from "../values/json.ts"

/** How a step's attempts, or an agent's model turns, are bounded and repeated. */
export interface Durability {
  /** The limit for one attempt. */
  readonly timeoutMs?: number | undefined
  readonly retry?:
    | {
        /** Includes the first attempt. */
        readonly maxAttempts?: number | undefined
        readonly delayMs?: number | undefined
        readonly backoff?: "constant" | "linear" | "exponential" | undefined
      }
    | undefined
}

/** When a definition starts by itself. Each run's input is `{ scheduledAt }`, an ISO 8601 time. */
export interface Schedule {
  readonly cron: string
  /** The default is UTC. */
  readonly timezone?: string
  /** Whether a run may start while the last one is running. */
  readonly overlap?: boolean
}

const { optional } = Schema

const id = Schema.String.check(
  Schema.makeFilter((id) => /^[a-z0-9][\w-]{0,63}$/i.test(id) || "up to 64 letters, digits, - and _"),
)

/** The schemas of the settings that several kinds of definition have. */
export const setting = {
  schema: hostSchemaField,
  durability: optional(
    Schema.Struct({
      timeoutMs: optional(integer(1)),
      retry: optional(Schema.Struct({ maxAttempts: optional(integer(1, 11)), ...retryDelayFields })),
    }),
  ),
  schedule: optional(
    Schema.Struct({ cron: Schema.String, timezone: optional(Schema.String), overlap: optional(Schema.Boolean) }),
  ),
}

/** The schema of a definition's settings: those that every kind has, and `fields`. */
export const createSettingsSchema = (fields: OptionFields) =>
  Schema.Struct({ id, description: option.string, input: hostSchemaField, output: hostSchemaField, ...fields })

/** Throws unless `settings` has the given shape. A misspelt key is rejected, so that it is not silently ignored. */
export function checkSettings(kind: string, shape: Schema.Codec<unknown, unknown>, settings: unknown): void {
  const checked = decodeWithIssues(shape, settings, { closed: true })
  if (Result.isSuccess(checked)) return
  const id = isRecord(settings) && typeof settings.id === "string" ? settings.id : ""
  throw DefinitionError.of(kind, id, `is not valid: ${checked.failure.map(({ message }) => message).join(" ")}`)
}

/** A node's `execution`, from its own durability over that of its workflow. */
export function toExecutionPolicy(own: Durability = {}, shared: Durability = {}): ExecutionPolicy | undefined {
  const timeoutMs = own.timeoutMs ?? shared.timeoutMs
  const retry = own.retry ?? shared.retry
  if (!retry) return timeoutMs === undefined ? undefined : { timeoutMs }
  const { maxAttempts, ...delays } = retry
  return { timeoutMs, retries: { ...delays, limit: maxAttempts === undefined ? undefined : maxAttempts - 1 } }
}
