import * as Schema from "effect/Schema"

/** Throw this from a resolver or from `authorize` to respond with 403. The caller receives its message. */
export class UnauthorizedError extends Error {
  override readonly name = "UnauthorizedError"
  readonly _tag = "UnauthorizedError"
  constructor(message = "You may not do this.") {
    super(message)
  }
}

/** The API key is missing, unknown or revoked. */
export class InvalidKeyError extends Schema.TaggedError<InvalidKeyError>()("InvalidKeyError", {
  message: Schema.String,
}) {}
