import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { InvalidRequestError } from "weft-sdk/storage"
import { acknowledgeFeedback, annotateFeedback, listFeedback, submitFeedback } from "#internal/sql/features"
import type { Caller } from "../access/Caller.ts"
import { UnauthorizedError } from "../access/errors.ts"
import {
  Count,
  Flag,
  Id,
  createLimitSchema,
  optional,
  BoundedText,
  TextOrNull,
  Time,
  TimeOrNull,
} from "../table/fields.ts"
import { command, method } from "../table/method.ts"

const MAX_RATINGS = 10_000
const Rating = Schema.Literals(["up", "down"])
const Ids = Schema.Array(Id).check(Schema.isMaxLength(1000))
const optionalText = optional(Schema.NullOr(BoundedText))

const Feedback = Schema.Struct({
  id: Id,
  subjectId: Id,
  rating: Rating,
  note: TextOrNull,
  runId: TextOrNull,
  correlationId: TextOrNull,
  correlationLabel: TextOrNull,
  /** The text that was rated. */
  body: TextOrNull,
  subjectTitle: TextOrNull,
  subjectUrl: TextOrNull,
  raterUserId: TextOrNull,
  raterLabel: TextOrNull,
  /** A subject's note is that of its rating with the highest `noteRevision`. */
  internalNote: TextOrNull,
  noteRevision: Count,
  ackAt: TimeOrNull,
  ackByUserId: TextOrNull,
  createdAt: Time,
  updatedAt: Time,
})

/** A reviewer may access all feedback within its bounds, and any other caller only its own. */
function getFeedbackBounds(caller: Caller) {
  if (caller.can("feedback:review")) return Effect.succeed(caller.bounds)
  return caller.userId === undefined
    ? Effect.fail(new UnauthorizedError("Only a caller with a userId can submit feedback."))
    : Effect.succeed({ actorId: caller.userId })
}

export const feedbackMethods = {
  submitFeedback: command({
    summary: "Rates something of the host's, such as a message, once for each rater. A null rating withdraws it.",
    scope: "feedback:submit",
    params: {
      subjectId: Id,
      rating: Schema.NullOr(Rating),
      note: optionalText,
      runId: optional(Id),
      correlationId: optional(Id),
      correlationLabel: optionalText,
      body: optionalText,
      subjectTitle: optionalText,
      // A reviewer will click it.
      subjectUrl: optional(
        Schema.NullOr(
          BoundedText.check(Schema.isPattern(/^(https?:\/\/|\/)/i, { expected: "an http(s) URL or a path" })),
        ),
      ),
      raterLabel: optionalText,
      /** Whose rating a reviewer withdraws. The default is the caller's own. */
      raterUserId: optional(Schema.NullOr(Id)),
    },
    errors: ["ConflictError"],
    handle: Effect.fnUntraced(function* (params, { caller }) {
      const { correlationId } = yield* caller.resolveIdentity({ correlationId: params.correlationId })
      const run = params.runId === undefined ? undefined : yield* caller.requireRun("rate", params.runId)
      const { raterUserId = caller.userId } = params
      if (raterUserId !== caller.userId) {
        yield* caller.requireScope(["feedback:review"], "Withdrawing another user's rating")
        if (params.rating !== null)
          return yield* new InvalidRequestError({ message: "raterUserId is allowed only with rating: null." })
      }
      const rating = { ...params, correlationId: correlationId ?? run?.correlationId, raterUserId }
      yield* submitFeedback(rating, yield* getFeedbackBounds(caller), caller.can("feedback:review"))
    }),
  }),

  getFeedbackForSubjects: method({
    summary:
      "The ratings of some subjects, the caller's own first. Without feedback:review, only those, and no internal note.",
    scope: "feedback:submit",
    params: { subjectIds: Ids },
    result: Schema.Array(Feedback),
    handle: Effect.fnUntraced(function* ({ subjectIds }, { caller }) {
      const { rows } = yield* listFeedback({ subjectIds, limit: MAX_RATINGS }, yield* getFeedbackBounds(caller))
      return caller.can("feedback:review")
        ? rows.toSorted((a, b) => Number(b.raterUserId === caller.userId) - Number(a.raterUserId === caller.userId))
        : rows.map((row) => ({ ...row, internalNote: null, noteRevision: 0, ackByUserId: null }))
    }),
  }),

  listFeedback: method({
    summary: "Feedback, newest first.",
    scope: "feedback:review",
    params: {
      ratings: optional(Schema.Array(Rating)),
      ackState: optional(Schema.Literals(["all", "acknowledged", "unacknowledged"])),
      correlationIds: optional(Ids),
      raterIds: optional(Ids),
      search: optional(BoundedText),
      limit: createLimitSchema(200),
      offset: optional(Count),
    },
    result: Schema.Struct({ rows: Schema.Array(Feedback), total: Count }),
    handle: (filter, { caller }) => listFeedback(filter, caller.bounds),
  }),

  setFeedbackAcknowledged: command({
    summary: "Marks a subject's ratings as seen, or as unseen again.",
    scope: "feedback:review",
    params: { subjectId: Id, acknowledged: Flag },
    handle: ({ subjectId, acknowledged }, { caller }) =>
      acknowledgeFeedback(subjectId, acknowledged ? { by: caller.userId } : null, caller.bounds),
  }),

  setFeedbackInternalNote: method({
    summary: "Sets the reviewers' note on a subject. With revision, the response is 409 if the note has a later one.",
    scope: "feedback:review",
    params: { subjectId: Id, note: Schema.NullOr(BoundedText), revision: optional(Count) },
    result: Schema.Struct({ ok: Schema.Literal(true), revision: Count }),
    errors: ["ConflictError"],
    handle: (params, { caller }) =>
      Effect.map(annotateFeedback(params, caller.bounds), ({ revision }) => ({ ok: true as const, revision })),
  }),
}
