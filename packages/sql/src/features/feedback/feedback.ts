import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { newId } from "#internal/core"
import { ConflictError, createNotFoundError } from "../../db/errors.ts"
import { getVisibleColumns, type VisibleRow } from "../../db/schema/columns.ts"
import { wfFeedback } from "../../db/schema/features.ts"
import { bindList, guard, sql, Statement } from "../../db/sql.ts"
import { joinConditions } from "../../store/inspect.ts"
import { Storage } from "../../store/Store.ts"
import type { RunBounds } from "../explorer/run-filter.ts"

export type Feedback = Omit<VisibleRow<typeof wfFeedback>, "raterKey">

type Labels =
  | "note"
  | "runId"
  | "correlationId"
  | "body"
  | "subjectTitle"
  | "subjectUrl"
  | "raterLabel"
  | "correlationLabel"

/** A `null` rating withdraws the feedback. */
export type Rating = { readonly subjectId: string; readonly rating: Feedback["rating"] | null } & {
  readonly [Name in Labels | "raterUserId"]?: string | null | undefined
}

export interface FeedbackFilter {
  readonly subjectIds?: readonly string[] | undefined
  readonly ratings?: readonly Feedback["rating"][] | undefined
  readonly ackState?: "all" | "acknowledged" | "unacknowledged" | undefined
  readonly correlationIds?: readonly string[] | undefined
  readonly raterIds?: readonly string[] | undefined
  readonly search?: string | undefined
  readonly limit?: number | undefined
  readonly offset?: number | undefined
}

const COLUMNS = new Statement(
  Object.entries(getVisibleColumns(wfFeedback))
    .filter(([field]) => field !== "raterKey")
    .map(([field, { name }]) => `${name} AS ${field}`)
    .join(", "),
  [],
)

/** Bounds on runs, as they apply to feedback: its actor is its rater, and its subject is that of its run. */
export const isFeedbackWithin = ({ subjectId, correlationId, actorId }: RunBounds = {}) =>
  joinConditions(
    subjectId !== undefined && sql`(SELECT subject_id FROM wf_run WHERE id = wf_feedback.run_id) = ${subjectId}`,
    correlationId !== undefined && sql`wf_feedback.correlation_id = ${correlationId}`,
    actorId !== undefined && sql`wf_feedback.rater_user_id = ${actorId}`,
  )

/** `column` of the row that has a subject's current internal note. */
const selectNoteColumn = (column: Statement, subjectId: string, isVisible: Statement) =>
  sql`(SELECT ${column} FROM wf_feedback WHERE subject_id = ${subjectId} AND ${isVisible}
    ORDER BY note_revision DESC, internal_note IS NULL LIMIT 1)`

/**
 * Stores a rating in place of its rater's earlier one, which must lie within `bounds`. It is then unacknowledged. A
 * reviewer's rating gets a copy of the internal note, which then outlasts the other ratings.
 */
export const submitFeedback = Effect.fnUntraced(function* (given: Rating, bounds?: RunBounds, isReviewer = false) {
  const store = yield* Storage
  const now = yield* Clock.currentTimeMillis
  const { subjectId, rating } = given
  const raterKey = given.raterUserId ?? ""
  const isOwn = sql`subject_id = ${subjectId} AND rater_key = ${raterKey}`
  const mayChange = isFeedbackWithin(bounds)
  const mayReadNote = isReviewer ? mayChange : sql`FALSE`
  const [foreign = []] = yield* store.run([
    sql`SELECT 1 FROM wf_feedback WHERE ${isOwn} AND (${mayChange}) IS NOT TRUE`,
    rating === null
      ? sql`DELETE FROM wf_feedback WHERE ${isOwn} AND ${mayChange}`
      : sql`INSERT INTO wf_feedback (id, subject_id, rating, note, run_id, correlation_id, body, subject_title, subject_url,
            rater_user_id, rater_key, rater_label, correlation_label, created_at, updated_at, internal_note, note_revision)
          VALUES (${newId()}, ${subjectId}, ${rating}, ${given.note}, ${given.runId}, ${given.correlationId}, ${given.body},
            ${given.subjectTitle}, ${given.subjectUrl}, ${given.raterUserId}, ${raterKey}, ${given.raterLabel},
            ${given.correlationLabel}, ${now}, ${now}, ${selectNoteColumn(sql`internal_note`, subjectId, mayReadNote)},
            coalesce(${selectNoteColumn(sql`note_revision`, subjectId, mayReadNote)}, 0))
          ON CONFLICT (workspace, subject_id, rater_key) DO UPDATE SET rating = excluded.rating, note = excluded.note,
            run_id = coalesce(excluded.run_id, wf_feedback.run_id), correlation_id = coalesce(excluded.correlation_id, wf_feedback.correlation_id),
            body = coalesce(excluded.body, wf_feedback.body), subject_title = coalesce(excluded.subject_title, wf_feedback.subject_title),
            subject_url = coalesce(excluded.subject_url, wf_feedback.subject_url),
            correlation_label = coalesce(excluded.correlation_label, wf_feedback.correlation_label),
            rater_label = excluded.rater_label, ack_at = NULL, ack_by_user_id = NULL, updated_at = excluded.updated_at
          WHERE ${mayChange}`,
  ])
  if (foreign.length > 0) yield* new ConflictError({ message: `Someone else has rated "${subjectId}" already.` })
})

/** Newest first. */
export const listFeedback = Effect.fnUntraced(function* (filter: FeedbackFilter, bounds?: RunBounds) {
  const { subjectIds, ratings, ackState = "all", correlationIds, raterIds, search, limit = 200, offset = 0 } = filter
  const store = yield* Storage
  const among = (column: Statement, values?: readonly string[]) =>
    !!values?.length && sql`${column} IN ${bindList(values)}`
  const matching = sql`FROM wf_feedback WHERE ${joinConditions(
    isFeedbackWithin(bounds),
    subjectIds && sql`subject_id IN ${bindList(subjectIds)}`,
    among(sql`rating`, ratings),
    among(sql`correlation_id`, correlationIds),
    among(sql`rater_user_id`, raterIds),
    ackState !== "all" && sql`(ack_at IS NOT NULL) = ${ackState === "acknowledged"}`,
    !!search &&
      sql`instr(lower(concat_ws(' ', note, body, subject_id, subject_title, rater_label, correlation_label)), lower(${search})) > 0`,
  )}`
  const [rows, [count] = []] = yield* store.run([
    sql`SELECT ${COLUMNS} ${matching} ORDER BY created_at DESC, id DESC LIMIT ${limit} OFFSET ${offset}`,
    sql`SELECT count(*) AS n ${matching}`,
  ])
  return { rows: rows as unknown as Feedback[], total: count!.n as number }
})

/** Marks a subject's ratings as seen by someone, or with `null` as unseen again. */
export const acknowledgeFeedback = Effect.fnUntraced(function* (
  subjectId: string,
  seen: { readonly by: string | undefined } | null,
  bounds?: RunBounds,
) {
  const [store, now] = [yield* Storage, yield* Clock.currentTimeMillis]
  const changed = yield* store.rows(sql`UPDATE wf_feedback SET ack_at = ${seen && now}, ack_by_user_id = ${seen?.by}
    WHERE subject_id = ${subjectId} AND ${isFeedbackWithin(bounds)} RETURNING id`)
  if (changed.length === 0) yield* createNotFoundError("feedback on", subjectId)
})

/** Sets the note that reviewers keep, which no rater sees. With `revision`, it fails if the note has a later one. */
export const annotateFeedback = Effect.fnUntraced(function* (
  { subjectId, note, revision }: { subjectId: string; note: string | null; revision?: number | undefined },
  bounds?: RunBounds,
) {
  const isVisible = isFeedbackWithin(bounds)
  const current = selectNoteColumn(sql`note_revision`, subjectId, isVisible)
  const statements = [
    ...(revision === undefined ? [] : [guard(sql`coalesce(${current} = ${revision}, TRUE)`)]),
    sql`UPDATE wf_feedback SET internal_note = ${note}, note_revision = ${current} + 1
      WHERE subject_id = ${subjectId} AND ${isVisible} RETURNING note_revision`,
  ]
  const results = yield* Effect.catchTag((yield* Storage).batch(statements), "PreconditionFailedError", () =>
    Effect.fail(new ConflictError({ message: `The internal note has changed since revision ${revision}.` })),
  )
  const [row] = results.at(-1)!
  return row ? { revision: row.note_revision as number } : yield* createNotFoundError("feedback on", subjectId)
})
