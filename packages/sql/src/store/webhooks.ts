// The rows that map a webhook's token to its workflow.
import * as Effect from "effect/Effect"
import { sql } from "../db/sql.ts"
import type { Store } from "./Store.ts"

export interface WebhookToken {
  readonly token: string
  readonly tokenHash: string
}

/** Stores `candidate` if the workflow has no token or `replacesToken` is set. Returns the workflow's token. */
export const upsertWebhookToken = (store: Store, workflowId: string, candidate: WebhookToken, replacesToken: boolean) =>
  Effect.map(
    store.run([
      sql`INSERT INTO wf_webhook (workflow_id, token, token_hash) VALUES (${workflowId}, ${candidate.token}, ${candidate.tokenHash})
        ON CONFLICT (workspace, workflow_id)
        ${replacesToken ? sql`DO UPDATE SET token = excluded.token, token_hash = excluded.token_hash` : sql`DO NOTHING`}`,
      sql`SELECT token FROM wf_webhook WHERE workflow_id = ${workflowId}`,
    ]),
    ([, rows]) => rows![0]!.token as string,
  )

/** The latest version of the unarchived workflow that has the token. */
export const findWebhookVersion = (store: Store, tokenHash: string) =>
  Effect.map(
    store.rows<{ id: string; workflowId: string; body: string; paused: number }>(
      sql`SELECT version.id, owner.id AS "workflowId", graph AS body, paused FROM wf_webhook AS webhook
        JOIN wf_workflow AS owner ON owner.id = webhook.workflow_id
        JOIN wf_workflow_version AS version ON version.workflow_id = owner.id
        WHERE token_hash = ${tokenHash} AND NOT archived ORDER BY version_number DESC LIMIT 1`,
      {},
    ),
    ([row]) => row,
  )
