import * as Schema from "effect/Schema"
import { Problem } from "#internal/core"
import { RepeatedWrite } from "#internal/sql"

/** The HTTP status of each error code that any method may respond with. */
const COMMON_ERRORS = {
  InvalidRequestError: 400,
  ValueError: 400,
  InvalidKeyError: 401,
  UnauthorizedError: 403,
  NotFoundError: 404,
  MethodNotAllowedError: 405,
  RequestUnconfirmedError: 409,
  BodyTooLargeError: 413,
  NotJsonError: 415,
  InternalError: 500,
} as const

/** The failures that a method has to declare. */
const METHOD_ERRORS = {
  GraphInvalidError: 400,
  ScheduleError: 400,
  CredentialError: 409,
  WorkflowBudgetError: 400,
  TriggerInputError: 400,
  SpecError: 400,
  PreviewFailedError: 400,
  WaitNotFoundError: 404,
  ConflictError: 409,
  IdempotencyConflictError: 409,
  WaitDecidedError: 409,
  WaitExpiredError: 409,
  WaitCancelledError: 409,
  UnreconciledError: 409,
  UnconfirmedWritesError: 409,
  MessageTooLargeError: 413,
} as const

export const STATUS_BY_CODE = { ...COMMON_ERRORS, ...METHOD_ERRORS }
export type CommonErrorCode = keyof typeof COMMON_ERRORS
export type MethodErrorCode = keyof typeof METHOD_ERRORS
export type ErrorCode = keyof typeof STATUS_BY_CODE

/** Creates the schema of an error response whose code is one of `codes`. */
export const createFailureSchema = <Code extends ErrorCode>(codes: readonly Code[]) =>
  Schema.Struct({
    error: Schema.String,
    code: Schema.Literals(codes),
    problems: Schema.optionalKey(Schema.Array(Problem)),
    writes: Schema.optionalKey(Schema.Array(RepeatedWrite)),
    waitIds: Schema.optionalKey(Schema.Array(Schema.String)),
  })
export type Failure = ReturnType<typeof createFailureSchema<ErrorCode>>["Type"]

/** A playground's tool or model failed. The message is the original error's, for the author. */
export class PreviewFailedError extends Schema.TaggedError<PreviewFailedError>()("PreviewFailedError", {
  message: Schema.String,
}) {}
