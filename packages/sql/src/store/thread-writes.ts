// The statements that change a thread. Their batch must hold its lock, or the lease of the run that they name.
import type { ModelMessage } from "ai"
import { type ActiveContext, getMessageText, type Handoffs, type UserMessage } from "#internal/core"
import { sql, type Statement } from "../db/sql.ts"
import type { Store } from "./Store.ts"
import { isTrial, type StoredRun } from "./StoredRun.ts"

/** The user's message that a new run replies to. */
export interface NewMessage {
  readonly id?: string | undefined
  /** Unset if the message is the run's input. */
  readonly content?: UserMessage | undefined
  readonly title: string | undefined
  /** The run at whose message the thread branches. */
  readonly replacedRunId?: string | undefined
}

/** A compaction as a thread stores it. */
export interface StoredCompaction {
  readonly state: ActiveContext["state"]
  /** The depth of the run that has the first message after the summary. */
  readonly depth: number
  /** How many messages of that run the summary replaces. */
  readonly offset: number
}

/** The idempotency key of the one run that continues a run is this prefix and that run's id. */
export const CONTINUATION_PREFIX = "weft:continue:"

const MAX_TITLE_LENGTH = 100

/** The beginning of a message's text or, if it has none, of the name of its first file. */
export function getTitle(message: UserMessage | undefined): string | undefined {
  const text =
    message && (getMessageText(message).trim() || message.parts.find((part) => part.type === "file")?.filename)
  return text?.slice(0, MAX_TITLE_LENGTH).toWellFormed() || undefined
}

export const getThreadLock = (threadId: string) => `thread/${threadId}`

/** A trial follows the latest trial of its actor, unless a real run is more recent. */
function selectPreviousRunId(run: StoredRun): Statement {
  const head = sql`(SELECT head_run_id FROM wf_thread WHERE id = ${run.threadId})`
  if (!isTrial(run)) return head
  return sql`coalesce((SELECT CASE WHEN is_trial THEN id END FROM wf_run INDEXED BY wf_run_thread
    WHERE thread_id = ${run.threadId} AND id <> ${run.id} AND (NOT is_trial OR actor_id IS NOT DISTINCT FROM ${run.actorId})
    ORDER BY rowid DESC LIMIT 1), ${head})`
}

/**
 * Adds the message of `run`, if that run is stored, and makes it the thread's last. A fork, a restart and an edit become
 * siblings of the message that they replace. So does a resume, until `replaceResumedRun` moves the later messages to it.
 */
export function appendMessage(store: Store, run: StoredRun): Statement[] {
  const { id, message, sourceRunId } = run
  const siblingId = message?.replacedRunId ?? sourceRunId
  const ofRun = (column: Statement, runId: Statement | string | null | undefined) =>
    sql`(SELECT ${column} FROM wf_thread_message WHERE run_id = ${runId})`
  const previousRunId = siblingId ? ofRun(sql`previous_run_id`, siblingId) : selectPreviousRunId(run)
  const isResume = !isTrial(run) && run.idempotencyKey === CONTINUATION_PREFIX + sourceRunId
  const [title, content] = message
    ? [message.title, store.encode(message.content, id)]
    : [ofRun(sql`title`, sourceRunId), ofRun(sql`message`, sourceRunId)]
  const insert = sql`INSERT INTO wf_thread_message (run_id, thread_id, previous_run_id, depth, replaces_run_id, message_id, title, message)
    SELECT id, thread_id, previous_id, coalesce(${ofRun(sql`depth + 1`, sql`previous_id`)}, 0),
      ${ofRun(sql`coalesce(replaces_run_id, run_id)`, isResume ? sourceRunId : null)},
      coalesce(${message?.id}, ${ofRun(sql`message_id`, sourceRunId)}, id || '-user'), ${isTrial(run) ? null : title}, ${content}
    FROM (SELECT id, thread_id, ${previousRunId} AS previous_id FROM wf_run WHERE id = ${id}) AS run
    WHERE TRUE ON CONFLICT DO NOTHING`
  if (isResume || isTrial(run)) return [insert]
  // If the batch is retried after another run has followed this one, the head stays.
  const moveHead = sql`INSERT INTO wf_thread (id, actor_id, subject_id, correlation_id, head_run_id, created_at, updated_at)
    SELECT thread_id, actor_id, subject_id, correlation_id, id, created_at, created_at FROM wf_run
    WHERE id = ${id} AND NOT EXISTS (${selectFollowers(id, sql`${id}`)})
    ON CONFLICT (workspace, id) DO UPDATE SET head_run_id = excluded.head_run_id, updated_at = excluded.updated_at`
  return [insert, moveHead]
}

/** The runs that directly follow `previousRunId`, which is `runId` or one of its siblings. */
const selectFollowers = (runId: string, previousRunId: Statement) => sql`
  SELECT follower.run_id FROM wf_thread_message AS own CROSS JOIN wf_thread_message AS follower INDEXED BY wf_thread_message_depth
    ON follower.thread_id = own.thread_id AND follower.depth = own.depth + 1
  WHERE own.run_id = ${runId} AND follower.previous_run_id = ${previousRunId}`

/** Substitutes `run` for the one that it resumes. It has just been claimed, so no other real run is reading the thread. */
export const replaceResumedRun = ({ id, threadId }: StoredRun, resumedRunId: string): Statement[] => [
  sql`UPDATE wf_thread_message SET previous_run_id = ${id} WHERE run_id IN (${selectFollowers(id, sql`${resumedRunId}`)})`,
  sql`UPDATE wf_thread SET head_run_id = ${id} WHERE id = ${threadId} AND head_run_id = ${resumedRunId}`,
  sql`UPDATE wf_thread_message SET replaces_run_id = NULL WHERE run_id = ${id}`,
]

export const setThreadState = (store: Store, runId: string, handoffs: Handoffs, compaction?: StoredCompaction) =>
  sql`UPDATE wf_thread_message SET handoffs = ${JSON.stringify(handoffs)}, context_depth = ${compaction?.depth},
    compaction = ${store.encode(compaction, runId)} WHERE run_id = ${runId}`

export const setUnansweredMessages = (store: Store, runId: string, messages: readonly ModelMessage[]) =>
  sql`UPDATE wf_thread_message SET unanswered = ${store.encode(messages, runId)} WHERE run_id = ${runId}`

/** Removes what the threads `threadIds` have of the deleted runs `runIds`. Batch it after the deletion of their rows. */
export function buildThreadDeletion(runIds: Statement, threadIds: Statement): Statement[] {
  const selectRuns = (columns: Statement, condition: Statement) =>
    sql`SELECT ${columns} FROM wf_run INDEXED BY wf_run_thread WHERE ${condition} ORDER BY rowid LIMIT 1`
  const selectFirstRun = (columns: Statement) => selectRuns(columns, sql`thread_id = thread.id AND NOT is_trial`)
  const selectMessages = (threadCondition: Statement) => sql`(
    SELECT run_id FROM wf_thread_message INDEXED BY wf_thread_message_depth WHERE thread_id IN (
      SELECT value FROM ${threadIds} AS threads WHERE ${threadCondition}))`
  const hasRun = sql`EXISTS (${selectRuns(sql`1`, sql`thread_id = value`)})`
  return [
    sql`DELETE FROM wf_thread_message WHERE run_id IN ${selectMessages(sql`NOT ${hasRun}`)}`,
    sql`UPDATE wf_thread_message SET message_id = NULL, title = NULL, message = NULL, unanswered = NULL WHERE run_id IN ${runIds}`,
    // A summary may quote a deleted message, so the next turn makes a new one.
    sql`UPDATE wf_thread_message SET context_depth = NULL, compaction = NULL WHERE compaction IS NOT NULL AND run_id IN ${selectMessages(hasRun)}`,
    sql`DELETE FROM wf_thread AS thread WHERE id IN ${threadIds} AND NOT EXISTS (${selectFirstRun(sql`1`)})`,
    sql`UPDATE wf_thread AS thread SET (actor_id, subject_id, correlation_id) = (${selectFirstRun(sql`actor_id, subject_id, correlation_id`)})
      WHERE id IN ${threadIds}`,
  ]
}
