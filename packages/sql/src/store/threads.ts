// Lists threads, and the runs on a thread's branch.
import * as Effect from "effect/Effect"
import { listUserMessages, type RunStatus } from "#internal/core"
import { bindList, sql } from "../db/sql.ts"
import { joinConditions } from "./inspect.ts"
import { MAX_ID } from "./orphans.ts"
import { Storage } from "./Store.ts"
import { loadRunValues } from "./thread-history.ts"

/** A thread as a list shows it. Its actor, subject and correlation are those of its first run. */
export interface ThreadSummary {
  readonly id: string
  /** The first 100 characters of its first message. */
  readonly title: string | null
  readonly actorId: string | null
  readonly subjectId: string | null
  readonly correlationId: string | null
  readonly createdAt: number
  /** When its latest message was accepted. */
  readonly updatedAt: number
  /** The last run of its current branch. Pass it as `before` to get the next page. */
  readonly lastRunId: string
}

/** Which threads `listThreads` returns. */
export interface ThreadFilter {
  readonly id?: string | undefined
  /** `null` selects the threads that have no actor. */
  readonly actorId?: string | null | undefined
  readonly subjectId?: string | undefined
  readonly correlationId?: string | undefined
  /** The `lastRunId` of the last thread of the page before. */
  readonly before?: string | undefined
  /** The default is 50. */
  readonly limit?: number | undefined
}

export const DEFAULT_PAGE_SIZE = 50
/** Partial reads that are at most this far apart may be those of one client, which then lacks the end of each reply. */
const PARTIAL_READ_WINDOW_MS = 10 * 60_000

/** The threads that match `filter`, most recently updated first. */
export const listThreads = Effect.fnUntraced(function* (filter: ThreadFilter = {}) {
  const { id, actorId, subjectId, correlationId, before = MAX_ID, limit = DEFAULT_PAGE_SIZE } = filter
  const condition = joinConditions(
    id === undefined ? sql`head_run_id < ${before}` : sql`id = ${id}`,
    actorId !== undefined && (actorId === null ? sql`actor_id IS NULL` : sql`actor_id = ${actorId}`),
    subjectId !== undefined && sql`subject_id = ${subjectId}`,
    correlationId !== undefined && sql`correlation_id = ${correlationId}`,
  )
  return yield* (yield* Storage).rows<ThreadSummary>(sql`
    SELECT id, (SELECT title FROM wf_thread_message INDEXED BY wf_thread_message_depth
        WHERE thread_id = thread.id AND title IS NOT NULL AND depth = 0 ORDER BY run_id DESC LIMIT 1) AS title,
      actor_id AS actorId, subject_id AS subjectId, correlation_id AS correlationId, created_at AS createdAt,
      updated_at AS updatedAt, head_run_id AS lastRunId
    FROM wf_thread AS thread WHERE ${condition} ORDER BY head_run_id DESC LIMIT ${limit}`)
})

/** A user's message in a thread, and the run that replies to it. */
export interface ThreadRun {
  readonly runId: string
  readonly messageId: string
  readonly previousRunId: string | null
  readonly status: RunStatus
  readonly idempotencyKey: string | null
}

const RUN_COLUMNS = sql`item.run_id AS runId, item.message_id AS messageId, item.previous_run_id AS previousRunId, run.status,
  run.idempotency_key AS idempotencyKey`

/** The latest real run that has a message with `messageId`. A reply has its run's id, and an input's earlier messages `<run id>:<index>`. */
export const findThreadRun = Effect.fnUntraced(function* (threadId: string, messageId: string) {
  const [replies = [], messages = []] = yield* (yield* Storage).run([
    sql`SELECT ${RUN_COLUMNS} FROM wf_thread_message AS item CROSS JOIN wf_run AS run ON run.id = item.run_id
      WHERE item.run_id = ${messageId.split(":")[0]} AND item.thread_id = ${threadId} AND NOT run.is_trial`,
    sql`SELECT ${RUN_COLUMNS} FROM wf_thread_message AS item INDEXED BY wf_thread_message_id CROSS JOIN wf_run AS run ON run.id = item.run_id
      WHERE item.thread_id = ${threadId} AND item.message_id = ${messageId} AND NOT run.is_trial ORDER BY run.rowid DESC LIMIT 1`,
  ])
  return (replies[0] ?? messages[0]) as ThreadRun | undefined
})

/** The last `limit` runs of the branch that ends with `lastRunId`, by default the current one, each with its user's messages. */
export const listBranchRuns = Effect.fnUntraced(function* (
  threadId: string,
  lastRunId: string | undefined,
  limit: number,
) {
  const store = yield* Storage
  // A deleted run has no `message_id`, and is not counted.
  const runs = yield* store.rows<ThreadRun>(sql`
    WITH RECURSIVE branch(run_id, previous_run_id, run_count) AS (
      SELECT run_id, previous_run_id, CASE WHEN message_id IS NULL THEN 0 ELSE 1 END FROM wf_thread_message
      WHERE run_id = coalesce(${lastRunId}, (SELECT head_run_id FROM wf_thread WHERE id = ${threadId}))
      UNION ALL
      SELECT earlier.run_id, earlier.previous_run_id, branch.run_count + CASE WHEN earlier.message_id IS NULL THEN 0 ELSE 1 END
      FROM branch CROSS JOIN wf_thread_message AS earlier ON earlier.run_id = branch.previous_run_id WHERE branch.run_count < CAST(${limit} AS bigint))
    SELECT ${RUN_COLUMNS} FROM branch CROSS JOIN wf_thread_message AS item ON item.run_id = branch.run_id
      CROSS JOIN wf_run AS run ON run.id = branch.run_id ORDER BY item.depth`)
  const values = yield* loadRunValues(
    store,
    runs.map(({ runId }) => runId),
  )
  return runs.map((run) => {
    const { message, input } = values.get(run.runId) ?? {}
    return { ...run, messages: message ? [message] : listUserMessages(input) }
  })
})

/** The ids of the unfinished real runs of a thread, in the order in which they execute. */
export const listUnfinishedRunIds = Effect.fnUntraced(function* (threadId: string) {
  const rows = yield* (yield* Storage).rows<{ id: string }>(sql`SELECT id FROM wf_run INDEXED BY wf_run_thread_queue
    WHERE thread_id = ${threadId} AND finished_at IS NULL AND NOT is_trial ORDER BY rowid`)
  return rows.map(({ id }) => id)
})

/** Records that a client has an unfinished reply of each of `runIds`, which may end before that client resumes. */
export const markPartialReads = Effect.fnUntraced(function* (runIds: readonly string[]) {
  const store = yield* Storage
  if (runIds.length > 0)
    yield* store.rows(
      sql`UPDATE wf_thread_message SET partial_read_at = ${store.now()} WHERE run_id IN ${bindList(runIds)}`,
      { runIds },
    )
})

/** The last runs of a thread that `markPartialReads` has marked. A mark stays, since any tab may resume at any time. */
export const listPartialReads = Effect.fnUntraced(function* (threadId: string) {
  const store = yield* Storage
  const rows = yield* store.rows<{ id: string }>(sql`
    WITH RECURSIVE branch(run_id, previous_run_id, last_read_at, depth) AS (
      SELECT run_id, previous_run_id, partial_read_at, depth FROM wf_thread_message
      WHERE run_id = (SELECT head_run_id FROM wf_thread WHERE id = ${threadId}) AND partial_read_at IS NOT NULL
      UNION ALL
      SELECT earlier.run_id, earlier.previous_run_id, branch.last_read_at, earlier.depth
      FROM branch CROSS JOIN wf_thread_message AS earlier ON earlier.run_id = branch.previous_run_id
      WHERE earlier.partial_read_at > branch.last_read_at - ${PARTIAL_READ_WINDOW_MS})
    SELECT run_id AS id FROM branch ORDER BY depth`)
  return rows.map(({ id }) => id)
})
