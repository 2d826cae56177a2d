import * as Schema from "effect/Schema"
import { isLostEgressResponse } from "../../values/lost-response.ts"

/** A request, or a redirect that it was answered with, broke a rule and was not sent. */
export class EgressRefused extends Schema.TaggedError<EgressRefused>()("EgressRefused", {
  tool: Schema.String,
  reason: Schema.Literals(["request", "domain", "address", "secret", "redirect"]),
  detail: Schema.String,
}) {
  override get message() {
    return `A request of tool "${this.tool}" was rejected: ${this.detail}.`
  }

  /** The host's `secrets` function may recover. The other rules give the same result again. */
  get isRetryable() {
    return this.reason === "secret"
  }
}

/** A permitted request had no usable response. After `timeout`, `network` or `gateway`, the server may have acted, and after `result` it has. */
export class EgressFailed extends Schema.TaggedError<EgressFailed>()("EgressFailed", {
  tool: Schema.String,
  reason: Schema.Literals([
    "lookup",
    "network",
    "timeout",
    "too-large",
    "status",
    "gateway",
    "body",
    "unsafe-integer",
    "result",
  ]),
  detail: Schema.String,
  status: Schema.optionalKey(Schema.Int),
  /** From the response's `Retry-After`. */
  retryAfterMs: Schema.optional(Schema.Finite),
  /** The system's code for a network error, such as ECONNREFUSED. */
  code: Schema.optional(Schema.String),
}) {
  override get message() {
    return `A request of tool "${this.tool}" failed: ${this.detail}.`
  }

  get mayHaveRun() {
    return isLostEgressResponse({ _tag: this._tag, reason: this.reason, code: this.code })
  }
}

export type EgressError = EgressRefused | EgressFailed
