import type { ReducedStep, RunStatus, WaitRequest } from "#internal/core"
import { index, integer, primaryKey, real, sql, sqliteTable, text, uniqueIndex } from "../drizzle.ts"
import { workspace } from "./columns.ts"
import { usageDetails } from "./usage.ts"

/** JSON text, `@<key>` for a value that was spilled to the blob store, or NULL for `undefined`. */
const value = <Name extends string>(name: Name) => text(name)
const isSet = (column: string) => sql.raw(`${column} IS NOT NULL`)

/** Graphs and manifests by the hash of their text, so that any number of runs share one copy. */
export const wfSnapshot = sqliteTable(
  "wf_snapshot",
  {
    workspace: workspace(),
    hash: text("hash").notNull(),
    content: value("content").notNull(),
  },
  (snapshot) => [primaryKey({ columns: [snapshot.workspace, snapshot.hash] })],
)

/** One row for each run: what it was started with, its lease, and how it ended. */
export const wfRun = sqliteTable(
  "wf_run",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    status: text("status").$type<RunStatus>().notNull(),

    /** Rises with each claim and with a cancellation. A write from an earlier epoch is rejected. */
    epoch: integer("epoch").notNull(),
    owner: text("owner"),
    /** When a worker should next take the run: now, the end of its lease, or its next timer. NULL if never. */
    dueAt: integer("due_at"),
    queue: text("queue").notNull(),
    /** The ids of the tools that a worker must have, as JSON. */
    needs: text("needs").notNull(),
    /** Claims in a row that took the run from a dead worker and stored no outcome. */
    recoveries: integer("recoveries").notNull().default(0),
    /** What blocks the run: `key` for its concurrency limit, `thread` for an earlier run of its thread, `workspace` for `maxConcurrentRuns`. */
    gate: text("gate"),
    concurrencyKey: text("concurrency_key"),
    concurrencyLimit: integer("concurrency_limit"),
    threadId: text("thread_id"),

    workflowId: text("workflow_id"),
    workflowVersionId: text("workflow_version_id"),
    graphHash: text("graph_hash").notNull(),
    manifestHash: text("manifest_hash"),
    triggerKind: text("trigger_kind").notNull(),
    subjectId: text("subject_id"),
    correlationId: text("correlation_id"),
    actorId: text("actor_id"),
    traceId: text("trace_id"),
    label: text("label"),
    isEval: integer("is_eval", { mode: "boolean" }).notNull(),
    /** A simulated run. Its idempotency key, thread and concurrency key are separate from those of real runs. */
    isTrial: integer("is_trial", { mode: "boolean" }).notNull().default(false),
    idempotencyKey: text("idempotency_key"),
    keyPrefix: text("key_prefix").notNull(),
    rootRunId: text("root_run_id").notNull(),
    parentRunId: text("parent_run_id"),
    /** The run that this one resumes, forks or restarts. */
    sourceRunId: text("source_run_id"),
    cloudflareRunId: text("cloudflare_run_id"),

    createdAt: integer("created_at").notNull(),
    startedAt: integer("started_at"),
    finishedAt: integer("finished_at"),
    failedItems: integer("failed_items").notNull().default(0),
    /** Set once the run has a result. */
    outputNodeId: text("output_node_id"),
    error: text("error"),
    failure: value("failure"),
    /** The rest of what the run was started with. */
    settings: value("settings").notNull(),
    input: value("input"),
    output: value("output"),
    /** Whether a cancel must let the run execute once more, to undo its writes or to have them reconciled. */
    cancelsGracefully: integer("cancels_gracefully", { mode: "boolean" }).notNull().default(false),
    /** A `ReplayIndex` as JSON: the rows that a replay needs. NULL means all. */
    replayIndex: text("replay_index"),
    /** Equal for failures of one kind. It is set when the run list or the dashboard first needs it. */
    cause: text("cause"),
    /** Whether its `liveToolIds` name a tool. In a row from release 0.1.0, it is NULL unless the run index has set it. */
    hasLiveTools: integer("has_live_tools", { mode: "boolean" }),
    /** While the run is in `wf_waiting_sum`, the epoch in which it was summed. */
    summedEpoch: integer("summed_epoch"),
  },
  (run) => [
    // All that the run list filters by, so that it never reads a row that it does not show.
    index("wf_run_list").on(
      run.workspace,
      run.id,
      run.status,
      run.parentRunId,
      run.isEval,
      run.createdAt,
      run.triggerKind,
      run.workflowId,
      run.workflowVersionId,
      run.subjectId,
      run.correlationId,
      run.actorId,
      run.label,
    ),
    index("wf_run_due").on(run.queue, run.dueAt).where(isSet("due_at")),
    index("wf_run_due_by_workspace").on(run.queue, run.workspace, run.dueAt).where(isSet("due_at")),
    uniqueIndex("wf_run_idempotency")
      .on(run.workspace, run.idempotencyKey, run.isTrial)
      .where(isSet("idempotency_key")),
    index("wf_run_children").on(run.parentRunId).where(isSet("parent_run_id")),
    index("wf_run_source").on(run.sourceRunId).where(isSet("source_run_id")),
    index("wf_run_child_keys")
      .on(run.keyPrefix)
      .where(sql`root_run_id <> id`),
    index("wf_run_workflow").on(run.workflowId, run.id).where(isSet("workflow_id")),
    index("wf_run_subject").on(run.workspace, run.subjectId).where(isSet("subject_id")),
    index("wf_run_correlation").on(run.workspace, run.correlationId).where(isSet("correlation_id")),
    index("wf_run_actor").on(run.workspace, run.actorId).where(isSet("actor_id")),
    // With `finished_at IS NULL`, PostgreSQL would read this whole index to find one run by id, while it seems small.
    index("wf_run_unfinished")
      .on(run.queue)
      .where(sql`coalesce(finished_at, 0) = 0`),
    // It has only the runs that were claimed or cancelled after a long wait, until the run index has seen that.
    index("wf_run_changed")
      .on(run.workspace)
      .where(sql`summed_epoch <> epoch`),
    index("wf_run_thread").on(run.workspace, run.threadId).where(isSet("thread_id")),
    index("wf_run_thread_queue")
      .on(run.workspace, run.threadId)
      .where(sql`thread_id IS NOT NULL AND finished_at IS NULL`),
    index("wf_run_admitted").on(run.workspace, run.concurrencyKey).where(isSet("owner")),
    index("wf_run_gated")
      .on(run.workspace, run.concurrencyKey)
      .where(sql`gate = 'key'`),
    index("wf_run_backlog")
      .on(run.workspace, run.gate)
      .where(sql`gate = 'workspace'`),
  ],
)

/**
 * One row for each node and item. Its input, and whatever else other rows contain, is not stored again.
 * A row with `attempts` is also a journal entry: a tool node's result and its trace are one write.
 */
export const wfRunStep = sqliteTable(
  "wf_run_step",
  {
    workspace: workspace(),
    runId: text("run_id").notNull(),
    path: text("path").notNull(),
    /** Its position in the run's timeline, once it has ended. */
    cursor: integer("cursor"),
    nodeId: text("node_id").notNull(),
    nodeKind: text("node_kind").$type<ReducedStep["nodeKind"]>().notNull(),
    parentNodeId: text("parent_node_id"),
    itemIndex: integer("item_index"),
    sequence: integer("sequence").notNull(),
    status: text("status").$type<ReducedStep["status"]>().notNull(),
    /** Whether its start is an event of its own. A quick node's start is emitted together with its end. */
    announced: integer("announced", { mode: "boolean" }).notNull(),
    attempts: integer("attempts"),
    startedAt: integer("started_at").notNull(),
    finishedAt: integer("finished_at"),
    via: text("via"),
    error: text("error"),
    branchResult: value("branch_result"),
    failure: value("failure"),
    meta: value("meta"),
    output: value("output"),
    /** A `CompensationState` as JSON, once the run has begun to undo the step. */
    compensation: text("compensation"),
  },
  (step) => [primaryKey({ columns: [step.runId, step.path] }), index("wf_run_step_cursor").on(step.runId, step.cursor)],
)

/** The journal entries that are not a whole node: model turns, an agent's calls, and the ends of waits. */
export const wfRunEntry = sqliteTable(
  "wf_run_entry",
  {
    workspace: workspace(),
    runId: text("run_id").notNull(),
    cursor: integer("cursor").notNull(),
    key: text("key").notNull(),
    attempts: integer("attempts").notNull(),
    at: integer("at").notNull(),
    subject: text("subject"),
    failure: value("failure"),
    output: value("output"),
  },
  (entry) => [primaryKey({ columns: [entry.runId, entry.cursor] })],
)

/** The rest of a run's timeline. Each row contains a batch of events, and `cursor` is that of its last. */
export const wfRunLog = sqliteTable(
  "wf_run_log",
  {
    workspace: workspace(),
    runId: text("run_id").notNull(),
    cursor: integer("cursor").notNull(),
    events: value("events").notNull(),
  },
  (log) => [primaryKey({ columns: [log.runId, log.cursor] })],
)

/** The tokens that a run has used, by model. */
export const wfRunUsage = sqliteTable(
  "wf_run_usage",
  {
    workspace: workspace(),
    runId: text("run_id").notNull(),
    modelId: text("model_id").notNull(),
    inputTokens: integer("input_tokens").notNull(),
    outputTokens: integer("output_tokens").notNull(),
    ...usageDetails(),
  },
  (usage) => [primaryKey({ columns: [usage.runId, usage.modelId] })],
)

/** What has been spent or reserved under one cap. */
export const wfBudget = sqliteTable(
  "wf_budget",
  {
    workspace: workspace(),
    /** The run that the budget was given to, or a month of the workspace's cap, such as `2027-01`. */
    id: text("id").notNull(),
    tokens: integer("tokens").notNull(),
    costUsd: real("cost_usd").notNull(),
  },
  (budget) => [primaryKey({ columns: [budget.workspace, budget.id] })],
)

/** What a model call has reserved in `wf_budget`. The row is deleted when the call's actual spend replaces it. */
export const wfRunSpend = sqliteTable(
  "wf_run_spend",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    /** The run that the budget was given to, or `''`. */
    budgetId: text("budget_id").notNull(),
    /** `''` for a call outside a stored run. */
    runId: text("run_id").notNull(),
    epoch: integer("epoch").notNull(),
    tokens: integer("tokens").notNull(),
    costUsd: real("cost_usd").notNull(),
    /** True only for a finished call that release 0.1.0 recorded. */
    settled: integer("settled", { mode: "boolean" }).notNull(),
    /** Set if the call counts toward the workspace's cap. */
    month: text("month"),
    reservedAt: integer("reserved_at"),
  },
  (spend) => [
    index("wf_run_spend_budget").on(spend.budgetId),
    index("wf_run_spend_month").on(spend.workspace, spend.reservedAt).where(isSet("month")),
  ],
)

/** What a batch reads and then deletes: parts of one that is too large for a D1 request, or the runs that it terminates. */
export const wfStagedValue = sqliteTable("wf_staged_value", {
  workspace: workspace(),
  id: text("id").primaryKey(),
  createdAt: integer("created_at").notNull(),
  content: text("content").notNull(),
})

/** Approvals, timers, channel waits, child runs, and the call intents of calls that may start only once. */
export const wfWait = sqliteTable(
  "wf_wait",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    runId: text("run_id").notNull(),
    key: text("key").notNull(),
    kind: text("kind").$type<WaitRequest["kind"]>().notNull(),
    /** `held` is the intent of a call that is in flight. */
    status: text("status").$type<"held" | "open" | "answered" | "expired" | "cancelled">().notNull(),
    /** Whether the run has stored what followed from its end. */
    settled: integer("settled", { mode: "boolean" }).notNull().default(false),
    deadline: integer("deadline"),
    createdAt: integer("created_at").notNull(),
    answeredAt: integer("answered_at"),
    request: text("request").notNull(),
    answer: value("answer"),
    /** What a call returned to a worker that had lost the run by then. */
    evidence: value("evidence"),
  },
  (wait) => [
    index("wf_wait_run").on(wait.runId, wait.settled),
    index("wf_wait_open")
      .on(wait.workspace, wait.kind, wait.id)
      .where(sql`status = 'open'`),
    index("wf_wait_kind")
      .on(wait.workspace, wait.kind, wait.id)
      .where(sql`status <> 'held'`),
    // Only a decision or a reconciliation sets `answer`, so a run's own commits never write to this index.
    index("wf_wait_answered").on(wait.workspace, wait.answeredAt, wait.id).where(isSet("answer")),
  ],
)

/** Who sent a message to a run, cancelled it or started it as a repair. Decisions and reconciliations are in `wf_wait`. */
export const wfAudit = sqliteTable(
  "wf_audit",
  {
    workspace: workspace(),
    /** For a repair, the id of the new run. */
    id: text("id").primaryKey(),
    runId: text("run_id").notNull(),
    at: integer("at").notNull(),
    action: text("action").notNull(),
    requestedBy: text("requested_by"),
    reason: text("reason"),
    /** An `AuditDetails` as JSON. */
    details: text("details").notNull(),
  },
  (audit) => [index("wf_audit_run").on(audit.runId), index("wf_audit_time").on(audit.workspace, audit.at, audit.id)],
)

/** A run's inbox. A message that has been read loses its payload, and stays only to deduplicate. */
export const wfMessage = sqliteTable(
  "wf_message",
  {
    workspace: workspace(),
    id: integer("id").primaryKey({ autoIncrement: true }),
    runId: text("run_id").notNull(),
    address: text("address").notNull(),
    dedupeKey: text("dedupe_key"),
    isRead: integer("is_read", { mode: "boolean" }).notNull().default(false),
    sentAt: integer("sent_at").notNull(),
    payload: value("payload"),
  },
  (message) => [
    index("wf_message_run").on(message.runId),
    index("wf_message_unread")
      .on(message.runId)
      .where(sql`NOT is_read`),
    uniqueIndex("wf_message_dedupe").on(message.runId, message.address, message.dedupeKey).where(isSet("dedupe_key")),
  ],
)

/** Pending host callbacks. A row is written with its transition and deleted once delivered. */
export const wfCallback = sqliteTable(
  "wf_callback",
  {
    workspace: workspace(),
    /** The id of the wait, or of the run, that it reports. */
    id: text("id").primaryKey(),
    runId: text("run_id").notNull(),
    queue: text("queue").notNull(),
    callback: text("callback").notNull(),
    attempts: integer("attempts").notNull().default(0),
    dueAt: integer("due_at").notNull(),
    error: text("error"),
    /** The worker that is delivering it, and that renews `due_at` meanwhile. */
    owner: text("owner"),
  },
  (callback) => [
    index("wf_callback_due").on(callback.queue, callback.dueAt),
    index("wf_callback_owner").on(callback.owner).where(isSet("owner")),
  ],
)
