import { sql, type Statement } from "../db/sql.ts"
import { invalidateBlocks } from "./run-blocks.ts"
import { EVAL_TRIGGER, type StoredRun } from "./StoredRun.ts"

/**
 * The statements that follow a run's completion, so that a failure after a child's result becomes the `error` of
 * its completed ancestors, whichever of them ends first. The filters of their blocks lack that error, so they are discarded.
 */
export function propagateLateError(run: StoredRun, hasError: boolean): Statement[] {
  const { id, parentRunId, graph, manifest } = run
  // The runs of an eval's rows are graded one by one.
  if (graph.plan.trigger.node.config.triggerKind === EVAL_TRIGGER) return []
  const mayHaveChildren =
    manifest.entries.length > 0 && graph.dependents.some(({ kind }) => kind === "workflow" || kind === "agent")
  const copyFromChild = sql`UPDATE wf_run SET (error, failure) = (SELECT error, failure FROM wf_run
      WHERE parent_run_id = ${id} AND status = 'completed' AND error IS NOT NULL LIMIT 1)
    WHERE id = ${id}`
  const lineageIds = sql`(WITH RECURSIVE lineage(id, parent_id) AS (
      SELECT id, parent_run_id FROM wf_run WHERE id = ${id} AND error IS NOT NULL
      UNION ALL SELECT run.id, run.parent_run_id FROM wf_run AS run JOIN lineage ON run.id = lineage.parent_id
      WHERE run.status = 'completed' AND run.trigger_kind <> ${EVAL_TRIGGER}) SELECT id FROM lineage)`
  const copyToAncestors = sql`UPDATE wf_run SET (error, failure) = (SELECT error, failure FROM wf_run WHERE id = ${id})
    WHERE error IS NULL AND id IN ${lineageIds}`
  return [
    ...(mayHaveChildren && !hasError ? [copyFromChild] : []),
    ...(parentRunId && (mayHaveChildren || hasError) ? [copyToAncestors, ...invalidateBlocks(lineageIds)] : []),
  ]
}
