import { index, integer, primaryKey, sql, sqliteTable, text } from "../drizzle.ts"
import { workspace } from "./columns.ts"

/** One row for each thread that has a real run. Its ids are those of its first run. */
export const wfThread = sqliteTable(
  "wf_thread",
  {
    workspace: workspace(),
    id: text("id").notNull(),
    actorId: text("actor_id"),
    subjectId: text("subject_id"),
    correlationId: text("correlation_id"),
    /** The last run of the current branch. */
    headRunId: text("head_run_id").notNull(),
    createdAt: integer("created_at").notNull(),
    updatedAt: integer("updated_at").notNull(),
  },
  (thread) => [
    primaryKey({ columns: [thread.workspace, thread.id] }),
    index("wf_thread_list").on(thread.workspace, thread.headRunId),
    index("wf_thread_actor").on(thread.workspace, thread.actorId, thread.headRunId),
  ],
)

/**
 * One user message and the run that replies to it. The rows of a thread form a tree. The reply is in the run's journal.
 * The row of a deleted run loses its content, and remains as a link until the thread has no run.
 */
export const wfThreadMessage = sqliteTable(
  "wf_thread_message",
  {
    workspace: workspace(),
    runId: text("run_id").primaryKey(),
    threadId: text("thread_id").notNull(),
    previousRunId: text("previous_run_id"),
    /** How many rows precede it on its branch. */
    depth: integer("depth").notNull(),
    /** The run that this one resumes, until this one starts and replaces it on its branch. */
    replacesRunId: text("replaces_run_id"),
    /** An edited or regenerated message has the same id on each branch. */
    messageId: text("message_id"),
    /** The beginning of the message's text. */
    title: text("title"),
    /** When a client last received only part of the reply, in a history or in a stream that it left. */
    partialReadAt: integer("partial_read_at"),
    /** Set with `compaction`: the depth of the first message that its summary does not replace. */
    contextDepth: integer("context_depth"),
    /** By agent node, as JSON: the handoffs that lead to the agent that answers next. */
    handoffs: text("handoffs"),
    compaction: text("compaction"),
    /** NULL if the message is the run's input. */
    message: text("message"),
    /** What an agent was first sent, if the input does not tell. It stands in for a turn that was never stored. */
    unanswered: text("unanswered"),
  },
  (message) => [
    index("wf_thread_message_depth").on(message.workspace, message.threadId, message.depth),
    index("wf_thread_message_id")
      .on(message.workspace, message.threadId, message.messageId)
      .where(sql`message_id IS NOT NULL`),
  ],
)
