import * as Effect from "effect/Effect"
import { sql } from "../../db/sql.ts"
import { Storage } from "../Store.ts"
import { AGENT, WORKFLOW } from "./kinds.ts"
import type { Definition } from "./lifecycle.ts"
import { listPublished } from "./overview.ts"
import { namesDefinition } from "./references.ts"

/** A definition or an eval set that would stop working without some workflow. */
export interface Dependent {
  readonly kind: "workflow" | "agent" | "eval set"
  readonly id: string
  readonly name: string
}

/** The other workflows and the agents whose latest version or draft calls `workflow`, and the eval sets that test it. */
export const listDependents = Effect.fnUntraced(function* (workflow: Pick<Definition, "id" | "slug">) {
  const store = yield* Storage
  const dependents: Dependent[] = []
  const callsWorkflow = (body: unknown) => namesDefinition("workflow", body)(workflow)
  for (const [kind, selectDrafts] of [
    [WORKFLOW, sql`SELECT workflow_id AS id, graph AS body FROM wf_workflow_draft`],
    [AGENT, sql`SELECT agent_id AS id, config AS body FROM wf_agent_draft`],
  ] as const) {
    const drafts = yield* store.rows<{ id: string; body: string }>(selectDrafts)
    const callerIds = new Set(drafts.filter(({ body }) => callsWorkflow(JSON.parse(body))).map(({ id }) => id))
    for (const { id, name, body } of yield* listPublished(kind))
      if (id !== workflow.id && (callerIds.has(id) || callsWorkflow(body)))
        dependents.push({ kind: kind.name, id, name })
  }
  const sets = yield* store.rows<{ id: string; name: string }>(
    sql`SELECT id, name FROM wf_eval_set
      WHERE target_kind = 'workflow' AND target_id IN (${workflow.id}, ${workflow.slug}) ORDER BY name`,
  )
  return [...dependents, ...sets.map(({ id, name }): Dependent => ({ kind: "eval set", id, name }))]
})

/** A run has its own copy of each graph that it executes, so none is affected. The slug becomes free. */
export const buildDeletionWrites = (id: string, now: number) => [
  sql`UPDATE wf_workflow SET deleted_slug = slug, slug = ${`deleted:${id}`}, description = NULL, archived = TRUE, updated_at = ${now}
    WHERE id = ${id} AND deleted_slug IS NULL`,
  sql`DELETE FROM wf_workflow_version WHERE workflow_id = ${id}`,
  sql`DELETE FROM wf_workflow_draft WHERE workflow_id = ${id}`,
  sql`DELETE FROM wf_workflow_assignment WHERE workflow_id = ${id}`,
  sql`DELETE FROM wf_subscription WHERE workflow_id = ${id}`,
  sql`DELETE FROM wf_schedule WHERE workflow_id = ${id}`,
  sql`DELETE FROM wf_webhook WHERE workflow_id = ${id}`,
]
