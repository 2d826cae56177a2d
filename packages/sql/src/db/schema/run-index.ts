// What the run list and the dashboard read instead of every run. All of it but `deleted_count` derives from the runs.
import { index, integer, primaryKey, sql, sqliteTable, text } from "../drizzle.ts"
import { workspace } from "./columns.ts"
import { usageDetails } from "./usage.ts"

const count = (name: string) => integer(name).notNull()

/** One row for each workspace: every run up to this id is in `wf_run_sum` or in `wf_tally_pending`. */
export const wfTallyMark = sqliteTable(
  "wf_tally_mark",
  {
    workspace: workspace(),
    runId: text("run_id").notNull(),
  },
  (mark) => [primaryKey({ columns: [mark.workspace, mark.runId] })],
)

/** The runs that had not ended when the mark passed them. */
export const wfTallyPending = sqliteTable(
  "wf_tally_pending",
  {
    workspace: workspace(),
    runId: text("run_id").notNull(),
    /** Set only within the batch that adds the run to `wf_run_sum`. */
    isEnded: integer("is_ended", { mode: "boolean" }).notNull().default(false),
    /** Whether the run was started in a host's transaction, so that its block may have been indexed without it. */
    isLate: integer("is_late", { mode: "boolean" }).notNull().default(false),
    /** Whether the run is in `wf_waiting_sum`. */
    isSummed: integer("is_summed", { mode: "boolean" }).notNull().default(false),
  },
  (pending) => [primaryKey({ columns: [pending.workspace, pending.runId] })],
)

const sumColumns = () => ({
  slot: integer("slot").notNull(),
  /** `*` for all workflows, and `''` for runs without one. */
  workflowId: text("workflow_id").notNull(),
  facet: text("facet").notNull(),
  triggerKind: text("trigger_kind").notNull(),
  status: text("status").notNull(),
  detail: text("detail").notNull(),
  runCount: count("run_count"),
  /** How many of those runs have been deleted. */
  deletedCount: count("deleted_count"),
  durationMs: count("duration_ms"),
  steps: count("steps"),
  inputTokens: count("input_tokens"),
  outputTokens: count("output_tokens"),
  ...usageDetails(),
})

/**
 * Sums of ended and of waiting runs. `store/run-sums.ts` describes the slots and the facets. Its migration makes it
 * `WITHOUT ROWID`, which Drizzle cannot declare, so that a slot's rows are adjacent.
 */
export const wfRunSum = sqliteTable("wf_run_sum", { workspace: workspace(), ...sumColumns() }, (sum) => [
  primaryKey({
    columns: [sum.workspace, sum.slot, sum.workflowId, sum.facet, sum.triggerKind, sum.status, sum.detail],
  }),
])

/** The rows of one slot of `wf_run_sum` as JSON, so that the dashboard reads one row instead of hundreds. */
export const wfSlotFigures = sqliteTable(
  "wf_slot_figures",
  {
    workspace: workspace(),
    slot: integer("slot").notNull(),
    /** Rises when the slot's sums change, which also sets the columns below to NULL. */
    revision: integer("revision").notNull().default(0),
    /** The `Figures` of all workflows together. */
    totals: text("totals"),
    /** Pairs of a workflow's id and its `Figures`. It stays NULL if it would be too long for a row. */
    workflows: text("workflows"),
  },
  (figures) => [
    primaryKey({ columns: [figures.workspace, figures.slot] }),
    index("wf_slot_figures_stale")
      .on(figures.workspace, figures.slot)
      .where(sql`totals IS NULL`),
  ],
)

/** What each waiting run has added to `wf_run_sum`. It is subtracted when the run changes. */
export const wfWaitingSum = sqliteTable(
  "wf_waiting_sum",
  {
    workspace: workspace(),
    runId: text("run_id").notNull(),
    createdAt: integer("created_at").notNull(),
    ...sumColumns(),
  },
  (sum) => [primaryKey({ columns: [sum.workspace, sum.runId, sum.facet, sum.detail] })],
)

/** The runs whose ids are above `after_id`, up to `last_id`. */
export const wfRunBlock = sqliteTable(
  "wf_run_block",
  {
    workspace: workspace(),
    lastId: text("last_id").notNull(),
    afterId: text("after_id").notNull(),
    /** Rises when one of its runs ends or is deleted. */
    revision: integer("revision").notNull().default(0),
    /** Whether its filter and the columns below are current. Until then, it may contain any run. */
    isIndexed: integer("is_indexed", { mode: "boolean" }).notNull().default(false),
    hasUnfinished: integer("has_unfinished", { mode: "boolean" }).notNull().default(false),
    minCreatedAt: integer("min_created_at"),
    maxCreatedAt: integer("max_created_at"),
    /** The hashes of its runs' attributes, each between spaces. */
    attributes: text("attributes"),
  },
  (block) => [
    primaryKey({ columns: [block.workspace, block.lastId] }),
    index("wf_run_block_stale")
      .on(block.workspace, block.lastId)
      .where(sql`NOT is_indexed`),
    index("wf_run_block_time").on(block.workspace, block.maxCreatedAt, block.minCreatedAt, block.lastId),
  ],
)

/**
 * One shard of a block's Bloom filter, so that a search reads only a small part of each filter. A shard's rows must be
 * adjacent: on SQLite the table is `WITHOUT ROWID`, and PostgreSQL reads `bits` from the primary key's index.
 */
export const wfRunFilter = sqliteTable(
  "wf_run_filter",
  {
    workspace: workspace(),
    shard: integer("shard").notNull(),
    blockId: text("block_id").notNull(),
    bits: text("bits").notNull(),
  },
  (filter) => [primaryKey({ columns: [filter.workspace, filter.shard, filter.blockId, filter.bits] })],
)
