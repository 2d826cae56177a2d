import { check, index, integer, primaryKey, sql, sqliteTable, text, uniqueIndex } from "../drizzle.ts"
import { workspace } from "./columns.ts"

const flag = (name: string) => integer(name, { mode: "boolean" }).notNull().default(false)

/** Workflows and agents share one lifecycle, and so one shape: an entity, its draft, and immutable versions. */
function createLifecycleTables(kind: string, bodyColumn: string) {
  const entity = sqliteTable(
    `wf_${kind}`,
    {
      workspace: workspace(),
      id: text("id").primaryKey(),
      slug: text("slug").notNull(),
      name: text("name").notNull(),
      description: text("description"),
      icon: text("icon"),
      color: text("color"),
      hidden: flag("hidden"),
      archived: flag("archived"),
      /** Its source is the host's code, which publishes it. Editors and spec files leave it alone. */
      definedInCode: flag("defined_in_code"),
      createdBy: text("created_by"),
      createdAt: integer("created_at").notNull(),
      updatedAt: integer("updated_at").notNull(),
      /** No schedule, webhook or event starts a paused workflow. An agent is never paused. */
      paused: flag("paused"),
      /** The slug of a deleted workflow. Its row remains, so that its past runs keep their name and slug. */
      deletedSlug: text("deleted_slug"),
    },
    (table) => [uniqueIndex(`wf_${kind}_slug`).on(table.workspace, table.slug)],
  )
  const version = sqliteTable(
    `wf_${kind}_version`,
    {
      workspace: workspace(),
      id: text("id").primaryKey(),
      ownerId: text(`${kind}_id`).notNull(),
      versionNumber: integer("version_number").notNull(),
      changeNote: text("change_note"),
      aiSummaryShort: text("ai_summary_short"),
      aiSummaryLong: text("ai_summary_long"),
      publishedBy: text("published_by"),
      publishedAt: integer("published_at").notNull(),
      body: text(bodyColumn).notNull(),
    },
    (table) => [uniqueIndex(`wf_${kind}_version_number`).on(table.ownerId, table.versionNumber)],
  )
  const draft = sqliteTable(`wf_${kind}_draft`, {
    workspace: workspace(),
    ownerId: text(`${kind}_id`).primaryKey(),
    /** Rises with every change, so that a stale editor can be rejected. */
    revision: integer("revision").notNull(),
    baseVersionId: text("base_version_id").notNull(),
    lastEditedBy: text("last_edited_by"),
    updatedAt: integer("updated_at").notNull(),
    body: text(bodyColumn).notNull(),
  })
  return { entity, version, draft }
}

const workflowTables = createLifecycleTables("workflow", "graph")
/** One row for each workflow, whatever its versions. */
export const wfWorkflow = workflowTables.entity
/** The published versions of workflows. */
export const wfWorkflowVersion = workflowTables.version
/** The draft of each workflow. */
export const wfWorkflowDraft = workflowTables.draft

const agentTables = createLifecycleTables("agent", "config")
/** One row for each agent, whatever its versions. */
export const wfAgent = agentTables.entity
/** The published versions of agents. */
export const wfAgentVersion = agentTables.version
/** The draft of each agent. */
export const wfAgentDraft = agentTables.draft

/** The workflow that a kind of event starts. */
export const wfWorkflowAssignment = sqliteTable(
  "wf_workflow_assignment",
  {
    workspace: workspace(),
    triggerKind: text("trigger_kind").notNull(),
    workflowId: text("workflow_id").notNull(),
    assignedBy: text("assigned_by"),
    assignedAt: integer("assigned_at").notNull(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.triggerKind] })],
)

/** The next tick of each workflow whose latest version has a periodic trigger. */
export const wfSchedule = sqliteTable(
  "wf_schedule",
  {
    workspace: workspace(),
    workflowId: text("workflow_id").primaryKey(),
    cron: text("cron").notNull(),
    timezone: text("timezone").notNull(),
    overlap: flag("overlap"),
    nextAt: integer("next_at").notNull(),
    lastRunId: text("last_run_id"),
  },
  (table) => [index("wf_schedule_next").on(table.nextAt)],
)

/** Always empty. Inserting into it fails, which is how a batch rolls itself back: D1 has no other way. */
export const wfGuard = sqliteTable("wf_guard", { refused: integer("refused") }, () => [
  check("wf_guard_refused", sql`0`),
])

/** The migrations that have been applied. It is Weft's own ledger, apart from any that the host keeps. */
export const wfMigration = sqliteTable("wf_migration", { name: text("name").primaryKey() })
