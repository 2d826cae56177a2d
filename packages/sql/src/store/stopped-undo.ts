import * as Effect from "effect/Effect"
import { type CompensationState, getDescriptor, type Reconciliation, StepPath } from "#internal/core"
import { sql } from "../db/sql.ts"
import type { StepRow, WaitRow } from "./rows.ts"
import { decode, type Store } from "./Store.ts"
import { selectTree } from "./terminate.ts"

type UndoingStep = Pick<StepRow, "path" | "node_kind" | "compensation"> & { readonly runId: string }

/** The state of a step once the compensation that was in flight has the outcome `answer`. No other one will run. */
function getFinalState(state: CompensationState, answer: Reconciliation, isLastWrite: boolean): CompensationState {
  if (answer.outcome !== "succeeded") {
    const error = (answer.outcome === "failed" && answer.error) || "The run was stopped, and the write was not undone."
    return { ...state, status: "failed", error: state.error ?? error }
  }
  const error = state.error ?? (isLastWrite ? undefined : "The run was stopped before every write was undone.")
  return { ...state, status: error ? "failed" : "completed", undoneWriteCount: state.undoneWriteCount + 1, error }
}

/**
 * Stores the outcome of a compensation that a forced cancel interrupted, since no execution will read its
 * reconciliation. It does nothing for any other wait.
 */
export const recordStoppedUndo = Effect.fnUntraced(function* (store: Store, waitId: string, answer: Reconciliation) {
  const [wait] = yield* store.rows<Pick<WaitRow, "run_id" | "key">>(sql`SELECT run_id, key FROM wf_wait AS wait
    WHERE id = ${waitId} AND NOT settled AND EXISTS (SELECT 1 FROM wf_run WHERE id = wait.run_id AND finished_at IS NOT NULL)`)
  if (!wait || !/\/undo:\d+$/.test(wait.key)) return
  const { run_id: runId, key } = wait
  // The write of a completed child is undone by its ancestor, and has a step in each run between them.
  const steps =
    yield* store.rows<UndoingStep>(sql`SELECT run_id AS runId, path, node_kind, compensation FROM wf_run_step
    WHERE run_id IN (SELECT id FROM wf_run WHERE id IN ${selectTree(runId)} AND (id = ${runId} OR status = 'completed'))
      AND compensation ->> 'status' = 'running'`)
  const isOwnWrite = ({ path }: UndoingStep) => key === StepPath.getUndoKey(path, 0)
  const hasOwnWrite = steps.some((step) => step.runId === runId && isOwnWrite(step))
  const updates = steps.flatMap((step) => {
    if (step.runId === runId ? !StepPath.isAtOrUnder(key, step.path) : hasOwnWrite) return []
    // A child's writes are undone in descending order of their index.
    const isLastWrite =
      step.node_kind === "workflow"
        ? key.endsWith("/undo:0")
        : isOwnWrite(step) || (step.runId !== runId && getDescriptor(step.node_kind).isSingleCall === true)
    const state = getFinalState(decode(step.compensation), answer, isLastWrite)
    return sql`UPDATE wf_run_step SET compensation = ${JSON.stringify(state)}
      WHERE run_id = ${step.runId} AND path = ${step.path} AND compensation = ${step.compensation}`
  })
  if (updates.length > 0) yield* store.run(updates, { runIds: [runId] })
})
