import type { CredentialType } from "#internal/core"
import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "../drizzle.ts"
import { workspace } from "./columns.ts"

export const wfCredential = sqliteTable(
  "wf_credential",
  {
    workspace: workspace(),
    name: text("name").notNull(),
    type: text("type").$type<CredentialType>().notNull(),
    domains: text("domains", { mode: "json" }).$type<readonly string[]>().notNull(),
    /** The secret and any access token, as `<key id>.<IV>.<ciphertext>`. */
    ciphertext: text("ciphertext").notNull(),
    /** Changes whenever the plaintext does. */
    revision: text("revision").notNull(),
    /** Until then, one worker is requesting an access token, and the others wait for it. */
    refreshLeasedUntil: integer("refresh_leased_until"),
    updatedAt: integer("updated_at").notNull(),
    updatedBy: text("updated_by"),
  },
  (credential) => [primaryKey({ columns: [credential.workspace, credential.name] })],
)

/** The secret part of a workflow's webhook path. It is independent of the workflow's versions. */
export const wfWebhook = sqliteTable(
  "wf_webhook",
  {
    workspace: workspace(),
    workflowId: text("workflow_id").notNull(),
    token: text("token").notNull(),
    /** A request looks the row up by this, so the time that an index comparison takes reveals nothing of `token`. */
    tokenHash: text("token_hash").notNull(),
  },
  (webhook) => [
    primaryKey({ columns: [webhook.workspace, webhook.workflowId] }),
    uniqueIndex("wf_webhook_token").on(webhook.workspace, webhook.tokenHash),
  ],
)

/** Each workflow whose latest version has a trigger with `subscribe`. */
export const wfSubscription = sqliteTable(
  "wf_subscription",
  {
    workspace: workspace(),
    workflowId: text("workflow_id").notNull(),
    triggerKind: text("trigger_kind").notNull(),
  },
  (subscription) => [
    primaryKey({ columns: [subscription.workspace, subscription.workflowId] }),
    index("wf_subscription_kind").on(subscription.workspace, subscription.triggerKind),
  ],
)

/** A remote MCP server or an OpenAPI document, some of whose operations are tools. */
export const wfConnection = sqliteTable(
  "wf_connection",
  {
    workspace: workspace(),
    name: text("name").notNull(),
    kind: text("kind", { enum: ["mcp", "openapi"] }).notNull(),
    url: text("url"),
    baseUrl: text("base_url"),
    credential: text("credential"),
    updatedAt: integer("updated_at").notNull(),
    updatedBy: text("updated_by"),
  },
  (connection) => [primaryKey({ columns: [connection.workspace, connection.name] })],
)

export const wfConnectionTool = sqliteTable(
  "wf_connection_tool",
  {
    workspace: workspace(),
    id: text("id").notNull(),
    connectionName: text("connection_name").notNull(),
    /** A `RemoteTool` as JSON. */
    definition: text("definition").notNull(),
  },
  (tool) => [primaryKey({ columns: [tool.workspace, tool.id] })],
)
