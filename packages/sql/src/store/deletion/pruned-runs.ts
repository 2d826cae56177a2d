// Pruning keeps the feedback and the evals that quote a run. These rows let a later deletion find them.
import { sql, type Statement } from "../../db/sql.ts"
import { joinConditions } from "../inspect.ts"

/** Records those of the runs `ids` that are quoted. It must precede their deletion. */
export const recordPrunedRuns = (ids: Statement): Statement =>
  sql`INSERT INTO wf_pruned_run (id, root_run_id, thread_id, subject_id, correlation_id, actor_id)
    SELECT run.id, run.root_run_id, root.thread_id, root.subject_id, root.correlation_id, root.actor_id
    FROM wf_run AS run JOIN wf_run AS root ON root.id = run.root_run_id
    WHERE run.id IN ${ids} AND (EXISTS (SELECT 1 FROM wf_feedback WHERE run_id = run.id)
      OR EXISTS (SELECT 1 FROM wf_feedback WHERE subject_id = run.id)
      OR EXISTS (SELECT 1 FROM wf_eval_result WHERE wf_run_id = run.id)
      OR EXISTS (SELECT 1 FROM wf_eval_run WHERE id = run.id))`

type Ids = Partial<Record<"runId" | "threadId" | "subjectId" | "correlationId" | "actorId", string>>

/** The `FROM` and `WHERE` of the pruned runs whose root had all of `ids`. */
export const fromPrunedRuns = ({ runId, threadId, subjectId, correlationId, actorId }: Ids): Statement =>
  sql`FROM wf_pruned_run WHERE ${joinConditions(
    runId !== undefined && sql`root_run_id = ${runId}`,
    threadId !== undefined && sql`thread_id = ${threadId}`,
    subjectId !== undefined && sql`subject_id = ${subjectId}`,
    correlationId !== undefined && sql`correlation_id = ${correlationId}`,
    actorId !== undefined && sql`actor_id = ${actorId}`,
  )}`
