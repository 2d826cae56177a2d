import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { getErrorMessage, Problem } from "#internal/core"

const message = { message: Schema.String }
const ofWait = { ...message, waitId: Schema.String }

/** The database or the blob store failed. The message never contains SQL or a stored value. */
export class StorageError extends Schema.TaggedError<StorageError>()("StorageError", {
  ...message,
  /** Trying again cannot help. */
  permanent: Schema.optional(Schema.Boolean),
  /** The key of the blob that is missing, damaged or unreadable. */
  blobKey: Schema.optional(Schema.String),
  /** PostgreSQL's SQLSTATE, such as `40001` for a serialization failure. */
  sqlState: Schema.optional(Schema.String),
}) {}
/** A batch was rolled back because the condition of one of its guards was false. */
export class PreconditionFailedError extends Schema.TaggedError<PreconditionFailedError>()(
  "PreconditionFailedError",
  {},
) {}
/** There is no such run, workflow, agent, version or artifact. */
export class NotFoundError extends Schema.TaggedError<NotFoundError>()("NotFoundError", message) {}
/** The change does not fit the current state: a stale revision, a slug in use, a run that has ended. */
export class ConflictError extends Schema.TaggedError<ConflictError>()("ConflictError", message) {}
/** The idempotency key already belongs to a run of another workflow or graph. */
export class IdempotencyConflictError extends Schema.TaggedError<IdempotencyConflictError>()(
  "IdempotencyConflictError",
  message,
) {}
/** An argument is missing or has the wrong form. */
export class InvalidRequestError extends Schema.TaggedError<InvalidRequestError>()("InvalidRequestError", message) {}
/** A periodic trigger has an invalid cron expression or time zone. */
export class ScheduleError extends Schema.TaggedError<ScheduleError>()("ScheduleError", {
  ...message,
  problems: Schema.Array(Problem),
}) {}
/** A message or a decision is larger than `limits.messageBytes`. */
export class MessageTooLargeError extends Schema.TaggedError<MessageTooLargeError>()("MessageTooLargeError", message) {}
/** No wait of that kind has the id. */
export class WaitNotFoundError extends Schema.TaggedError<WaitNotFoundError>()("WaitNotFoundError", ofWait) {}
/** Someone else answered the wait first. */
export class WaitDecidedError extends Schema.TaggedError<WaitDecidedError>()("WaitDecidedError", ofWait) {}
/** The wait's time ran out, which counts as a denial. */
export class WaitExpiredError extends Schema.TaggedError<WaitExpiredError>()("WaitExpiredError", ofWait) {}
/** The wait's run was cancelled or failed, or a race no longer needs it. */
export class WaitCancelledError extends Schema.TaggedError<WaitCancelledError>()("WaitCancelledError", ofWait) {}
/** A run cannot be resumed, forked or restarted while it is unknown what became of one of its calls. */
export class UnreconciledError extends Schema.TaggedError<UnreconciledError>()("UnreconciledError", {
  ...message,
  waitIds: Schema.Array(Schema.String),
}) {}

/** A finished write that a repair would make again. */
export const RepeatedWrite = Schema.Struct({ runId: Schema.String, path: Schema.String, toolId: Schema.String })
/** A repair would make these calls again. Pass `confirmWrites: true` to let it. */
export class UnconfirmedWritesError extends Schema.TaggedError<UnconfirmedWritesError>()("UnconfirmedWritesError", {
  ...message,
  writes: Schema.Array(RepeatedWrite),
}) {}

/** The error for an id that names nothing. */
export const createNotFoundError = (what: string, id: string) =>
  new NotFoundError({ message: `There is no ${what} "${id}".` })

export function toStorageError(thrown: unknown): StorageError {
  if (thrown instanceof StorageError) return thrown
  // Drizzle's own message quotes the query and its parameters. The driver's, which is its cause, does not.
  if (thrown instanceof Error && "params" in thrown) return toStorageError(thrown.cause)
  return new StorageError({ message: `Storage failed: ${getErrorMessage(thrown)}` })
}

/** Runs a Promise-based storage call, such as a Drizzle query. */
export const tryStorage = <A>(call: () => PromiseLike<A>): Effect.Effect<A, StorageError> =>
  Effect.tryPromise({ try: call, catch: toStorageError })
