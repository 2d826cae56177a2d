import * as Effect from "effect/Effect"
import { getJsonWeight, isRecord, mapInSlices } from "#internal/core"
import { alias, and, eq, isNull, max } from "../../db/drizzle.ts"
import { tryStorage } from "../../db/errors.ts"
import { getVisibleColumns } from "../../db/schema/columns.ts"
import { sql } from "../../db/sql.ts"
import { Storage } from "../Store.ts"
import type { Definition, Kind } from "./lifecycle.ts"

/** An entity with its latest version's number and body. */
export type Published = Definition & { readonly versionNumber: number; readonly body: unknown }

/** Every workflow, or every agent, as it is published, by name. */
export const listPublished = Effect.fnUntraced(function* ({ entity, version }: Kind) {
  const { db } = yield* Storage
  const any = alias(version, "any_version")
  const latest = db
    .select({ n: max(any.versionNumber) })
    .from(any)
    .where(eq(any.ownerId, entity.id))
  const rows = yield* tryStorage(() =>
    db
      .select({ entity: getVisibleColumns(entity), versionNumber: version.versionNumber, body: version.body })
      .from(entity)
      .innerJoin(version, and(eq(version.ownerId, entity.id), eq(version.versionNumber, latest)))
      .where(isNull(entity.deletedSlug))
      .orderBy(entity.name),
  )
  return yield* mapInSlices(
    rows,
    (row): Published => ({ ...row.entity, versionNumber: row.versionNumber, body: JSON.parse(row.body) }),
    ({ body }) => getJsonWeight(body.length),
  )
})

/** A run of a draft has no version. */
const REAL_RUNS = sql`FROM wf_run WHERE workflow_id = workflow.id AND workflow_version_id IS NOT NULL AND NOT is_trial AND NOT is_eval`

/** How many runs each workflow has, and when the last one was started. Test runs, simulations and evals do not count. */
export const countRuns = () =>
  Storage.use((store) =>
    Effect.map(
      store.rows<{ id: string; runCount: number; lastRunAt: number | null }>(sql`SELECT id,
          (SELECT count(*) ${REAL_RUNS}) AS runCount,
          (SELECT created_at ${REAL_RUNS} ORDER BY id DESC LIMIT 1) AS lastRunAt
        FROM wf_workflow AS workflow WHERE deleted_slug IS NULL`),
      (rows) => new Map(rows.map(({ id, ...counts }) => [id, counts])),
    ),
  )

/** For a workflow's id, the kinds of event that start it. */
export const readAssignments = () =>
  Storage.use((store) =>
    Effect.map(
      store.rows<{ kind: string; id: string }>(
        sql`SELECT trigger_kind AS kind, workflow_id AS id FROM wf_workflow_assignment ORDER BY 1`,
      ),
      (rows) => (workflowId: string) => rows.filter(({ id }) => id === workflowId).map(({ kind }) => kind),
    ),
  )

/** The kind and the config of each node in a graph as it was written, subgraphs included. */
export function* iterateRawNodes(
  graph: unknown,
): Generator<{ id: unknown; label: unknown; kind: unknown; config: Record<string, unknown> }> {
  for (const node of isRecord(graph) && Array.isArray(graph.nodes) ? graph.nodes : []) {
    if (!isRecord(node)) continue
    const config = isRecord(node.config) ? node.config : {}
    yield { id: node.id, label: node.label, kind: node.kind, config }
    yield* iterateRawNodes(config.subgraph)
  }
}
