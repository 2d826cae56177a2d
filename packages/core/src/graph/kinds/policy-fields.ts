// The settings that say how a node's work is timed, retried and undone.
import * as Schema from "effect/Schema"
import { integer } from "../../values/schema-fields.ts"
import { HttpRequest } from "./http-request.ts"
import { Bindings } from "./fields.ts"

const { optional } = Schema

export const retryDelayFields = {
  delayMs: optional(integer(0)),
  backoff: optional(Schema.Literals(["constant", "linear", "exponential"])),
}

export const attemptFields = {
  timeoutMs: optional(integer(1)),
  retries: optional(Schema.Struct({ limit: optional(integer(0, 10)), ...retryDelayFields })),
}

const Compensation = Schema.Struct({
  toolId: optional(Schema.NonEmptyString),
  args: Bindings,
  /** Instead of `toolId` and `args`. */
  http: optional(HttpRequest),
  execution: optional(Schema.Struct(attemptFields)),
})
/** The call that undoes a node's write if the run fails or is cancelled. Its bindings may read that node. */
export type Compensation = typeof Compensation.Type

/** Part of the config of each kind of node that can write. */
export const compensationField = { compensation: optional(Compensation) }
