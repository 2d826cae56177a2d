import * as Schema from "effect/Schema"
import { createPredicateSchema, getErrorMessage, type OptionFields, required } from "#internal/core"

type Unit = "second" | "minute" | "hour" | "day" | "week" | "month" | "year"

/** Milliseconds, or a string such as `"30 seconds"`. */
export type StepDuration = number | `${number} ${Unit}${"s" | ""}`

/** The retries and the timeout of a `step.do`. */
export interface StepConfig {
  readonly retries?: {
    /** Attempts after the first. */
    readonly limit: number
    readonly delay: StepDuration
    readonly backoff?: "constant" | "linear" | "exponential"
  }
  readonly timeout?: StepDuration
}

const duration = createPredicateSchema('milliseconds, or a duration such as "30 seconds"', (value) =>
  typeof value === "number"
    ? value >= 0
    : typeof value === "string" && /^\d+(\.\d+)? (second|minute|hour|day|week|month|year)s?$/.test(value),
)

export const STEP_OPTIONS: OptionFields<StepConfig> = {
  retries: Schema.optional(
    Schema.Struct({
      limit: required.nonNegativeOrInfinite,
      delay: duration,
      backoff: Schema.optional(Schema.Literals(["constant", "linear", "exponential"])),
    }),
  ),
  timeout: Schema.optional(duration),
}

/** The part of Cloudflare's `WorkflowStep` that Weft uses. */
export interface PlatformStep {
  do(name: string, config: StepConfig, body: (context: { attempt: number }) => Promise<string>): Promise<string>
  sleep(name: string, duration: StepDuration): Promise<void>
  waitForEvent(name: string, options: { type: string; timeout?: StepDuration }): Promise<{ readonly payload: unknown }>
}

/** The platform's errors lose their class when serialized, so only the message identifies a timeout. */
export const isTimeout = (thrown: unknown) => /timed out/i.test(getErrorMessage(thrown))

/** Whether a step threw because its instance was paused, restarted or terminated. `run()` must throw that unchanged. */
export const isEngineAbort = (thrown: unknown) => getErrorMessage(thrown).startsWith("Aborting engine:")

const MAX_STEP_NAME_LENGTH = 200
const MAX_EVENT_TYPE_LENGTH = 100

/** Converts `text` to a valid step name. Different strings map to different names. */
export const toStepName = (text: string): string =>
  text !== "" && text.length <= MAX_STEP_NAME_LENGTH && !/[\p{Cc}\p{Cs}]/u.test(text)
    ? text
    : `${text.slice(0, MAX_STEP_NAME_LENGTH).replaceAll(/[\p{Cc}\p{Cs}]/gu, "?")}#${hashText(text)}`

/** A valid event type for any string. Send events under it, if `WorkflowSteps` waits for a type that is not valid itself. */
export const eventType = (text: string): string =>
  text.length <= MAX_EVENT_TYPE_LENGTH && /^\w[\w-]*$/.test(text)
    ? text
    : `${text.slice(0, MAX_EVENT_TYPE_LENGTH - 20).replaceAll(/\W/g, "_")}_${hashText(text)}`

/** FNV-1a. The hash is synchronous, so that steps reach the platform in call order. */
function hashText(text: string): string {
  let hash = 0xcbf29ce484222325n
  for (let i = 0; i < text.length; i++) hash = BigInt.asUintN(64, (hash ^ BigInt(text.charCodeAt(i))) * 0x100000001b3n)
  return hash.toString(16)
}
