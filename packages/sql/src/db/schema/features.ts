import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "../drizzle.ts"
import { workspace } from "./columns.ts"

/** When each provider's catalogue was last fetched. The providers themselves are the host's. */
export const wfModelProvider = sqliteTable(
  "wf_model_provider",
  {
    workspace: workspace(),
    id: text("id").notNull(),
    lastRefreshedAt: integer("last_refreshed_at").notNull(),
  },
  (provider) => [primaryKey({ columns: [provider.workspace, provider.id] })],
)

/** The models that providers' catalogues gave, and the choices that were made about any model. */
export const wfModel = sqliteTable(
  "wf_model",
  {
    workspace: workspace(),
    id: text("id").notNull(),
    providerId: text("provider_id"),
    /** NULL until someone chooses. A model is then on only if the host lists it. */
    enabled: integer("enabled", { mode: "boolean" }),
    /** The catalogue's entry as JSON, or NULL if no catalogue has the model. */
    entry: text("entry"),
    /** The prices that an admin has set, as JSON. They replace the host's and the catalogue's. */
    price: text("price"),
    updatedAt: integer("updated_at").notNull(),
  },
  (model) => [primaryKey({ columns: [model.workspace, model.id] })],
)

/** One rating for each rater of each thing that the host lets its users rate. */
export const wfFeedback = sqliteTable(
  "wf_feedback",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    subjectId: text("subject_id").notNull(),
    correlationId: text("correlation_id"),
    runId: text("run_id"),
    rating: text("rating", { enum: ["up", "down"] }).notNull(),
    note: text("note"),
    internalNote: text("internal_note"),
    body: text("body"),
    subjectTitle: text("subject_title"),
    subjectUrl: text("subject_url"),
    raterUserId: text("rater_user_id"),
    raterLabel: text("rater_label"),
    correlationLabel: text("correlation_label"),
    ackAt: integer("ack_at"),
    ackByUserId: text("ack_by_user_id"),
    createdAt: integer("created_at").notNull(),
    updatedAt: integer("updated_at").notNull(),
    /** `raterUserId`, or "" for none, since NULLs never collide in a unique index. */
    raterKey: text("rater_key").notNull().default(""),
    /** A subject's internal note is that of its row with the highest revision. */
    noteRevision: integer("note_revision").notNull().default(0),
  },
  (feedback) => [
    index("wf_feedback_time").on(feedback.workspace, feedback.createdAt, feedback.rating),
    index("wf_feedback_run").on(feedback.workspace, feedback.runId),
    uniqueIndex("wf_feedback_rater").on(feedback.workspace, feedback.subjectId, feedback.raterKey),
  ],
)

/** A pruned run that feedback or an eval still quotes, with the ids of its root, so that `deleteRuns` finds the quotes. */
export const wfPrunedRun = sqliteTable("wf_pruned_run", {
  workspace: workspace(),
  id: text("id").primaryKey(),
  rootRunId: text("root_run_id").notNull(),
  threadId: text("thread_id"),
  subjectId: text("subject_id"),
  correlationId: text("correlation_id"),
  actorId: text("actor_id"),
})

/** Only a key's hash is kept. */
export const wfApiKey = sqliteTable(
  "wf_api_key",
  {
    workspace: workspace(),
    id: text("id").primaryKey(),
    name: text("name").notNull(),
    hash: text("hash").notNull().unique(),
    /** The key's first characters, to identify it. */
    hint: text("hint").notNull(),
    scopes: text("scopes", { mode: "json" }).$type<readonly string[]>().notNull(),
    createdAt: integer("created_at").notNull(),
    revokedAt: integer("revoked_at"),
  },
  (key) => [index("wf_api_key_list").on(key.workspace, key.id)],
)
