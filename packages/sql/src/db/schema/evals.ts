import { index, integer, real, sqliteTable, text, uniqueIndex } from "../drizzle.ts"
import { workspace } from "./columns.ts"

/** Rows that test one agent or workflow. */
export const wfEvalSet = sqliteTable(
  "wf_eval_set",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    slug: text("slug").notNull(),
    name: text("name").notNull(),
    description: text("description"),
    targetKind: text("target_kind", { enum: ["agent", "workflow"] }).notNull(),
    /** An id or a slug. */
    targetId: text("target_id").notNull(),
    /** NULL for the latest. */
    targetVersion: integer("target_version"),
    triggerKind: text("trigger_kind").notNull(),
    archived: integer("archived", { mode: "boolean" }).notNull().default(false),
    createdBy: text("created_by"),
    createdAt: integer("created_at").notNull(),
    updatedAt: integer("updated_at").notNull(),
  },
  (set) => [uniqueIndex("wf_eval_set_slug").on(set.workspace, set.slug)],
)

/** `input`, `tools` and `checks` are JSON. */
export const wfEvalRow = sqliteTable(
  "wf_eval_row",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    setId: text("set_id").notNull(),
    name: text("name").notNull(),
    description: text("description"),
    sortOrder: integer("sort_order").notNull(),
    updatedAt: integer("updated_at").notNull(),
    input: text("input").notNull(),
    tools: text("tools").notNull(),
    checks: text("checks").notNull(),
    /** Raised by each write. */
    revision: integer("revision").notNull().default(0),
  },
  (row) => [index("wf_eval_row_set").on(row.setId, row.sortOrder)],
)

/** Its totals are counted from its results. The `wf_run` with the same id, if there is one, carries it out. */
export const wfEvalRun = sqliteTable(
  "wf_eval_run",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    /** A sorted JSON list. */
    setIds: text("set_ids").notNull(),
    /** What was tested, such as "version 3" or "draft". */
    label: text("label"),
    /** Whether its caller starts and grades each row, in place of a run. */
    isManual: integer("is_manual", { mode: "boolean" }).notNull(),
    total: integer("total").notNull(),
    createdBy: text("created_by"),
    startedAt: integer("started_at").notNull(),
    finishedAt: integer("finished_at"),
  },
  (run) => [index("wf_eval_run_list").on(run.workspace, run.id)],
)

/** One row's verdict, for one model, prompt and repeat. The target's own model and prompt are written as "". */
export const wfEvalResult = sqliteTable(
  "wf_eval_result",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    evalRunId: text("eval_run_id").notNull(),
    rowId: text("row_id").notNull(),
    rowName: text("row_name").notNull(),
    setId: text("set_id").notNull(),
    modelId: text("model_id").notNull(),
    promptLabel: text("prompt_label").notNull(),
    attempt: integer("attempt").notNull(),
    wfRunId: text("wf_run_id"),
    status: text("status", { enum: ["pass", "fail", "error"] }).notNull(),
    score: real("score"),
    durationMs: integer("duration_ms"),
    /** Tokens by model, as JSON. */
    usage: text("usage").notNull(),
    error: text("error"),
    /** Each check as it was then, with its verdict, as JSON. */
    checkResults: text("check_results").notNull(),
    promptBody: text("prompt_body"),
  },
  (result) => [
    index("wf_eval_result_run").on(result.workspace, result.wfRunId),
    uniqueIndex("wf_eval_result_cell").on(
      result.evalRunId,
      result.rowId,
      result.modelId,
      result.promptLabel,
      result.attempt,
    ),
  ],
)
