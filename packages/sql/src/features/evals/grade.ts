import * as Effect from "effect/Effect"
import { newId } from "#internal/core"
import { createNotFoundError } from "../../db/errors.ts"
import { guard, sql } from "../../db/sql.ts"
import { buildEvalResultDeletion } from "../../store/deletion/delete-runs.ts"
import { Storage } from "../../store/Store.ts"
import { truncateErrorMessage } from "../../store/rows.ts"
import { findCheckProblem } from "./check-targets.ts"
import { checkMechanically, getVerdict } from "./checks.ts"
import type { Evidence } from "./evidence.ts"
import type { CheckResult, EvalRow } from "./format.ts"
import { judge, type JudgeSettings } from "./judge.ts"

/** One column of the matrix. What it leaves out is the target's own. */
export interface Variant {
  readonly modelId?: string | undefined
  readonly promptLabel?: string | undefined
  readonly promptBody?: string | undefined
}

/** One row, under one variant, for one repeat. */
export interface Cell extends Variant {
  readonly evalRunId: string
  readonly row: EvalRow
  /** From 0. */
  readonly attempt?: number | undefined
  readonly wfRunId?: string | undefined
}

type Outcome = ReturnType<typeof getVerdict> & { readonly checkResults: readonly CheckResult[] }

/** Storing a cell again replaces its result. */
const storeResult = Effect.fnUntraced(function* (cell: Cell, outcome: Outcome, evidence: Evidence | undefined) {
  const store = yield* Storage
  const { evalRunId, row, modelId = "", promptLabel = "", promptBody, attempt = 0, wfRunId } = cell
  const { status, score, error, checkResults } = outcome
  const id = newId()
  const keyPrefix = `eval-results/${id}`
  // The result quotes its run, which may have been deleted while it was graded.
  const runExists = sql`EXISTS (SELECT 1 FROM wf_run WHERE id = ${wfRunId})`
  const statements = [
    ...buildEvalResultDeletion(sql`eval_run_id = ${evalRunId} AND row_id = ${row.id} AND model_id = ${modelId}
      AND prompt_label = ${promptLabel} AND attempt = ${attempt}`),
    sql`INSERT INTO wf_eval_result (id, eval_run_id, row_id, row_name, set_id, model_id,
      prompt_label, attempt, wf_run_id, status, score, duration_ms, usage, error, check_results, prompt_body)
    VALUES (${id}, ${evalRunId}, ${row.id}, ${row.name}, ${row.setId}, ${modelId}, ${promptLabel}, ${attempt},
      ${wfRunId}, ${status}, ${score}, ${evidence?.durationMs}, ${JSON.stringify(evidence?.usage ?? {})},
      ${truncateErrorMessage(error ?? undefined)}, ${store.encode(checkResults, keyPrefix)}, ${promptBody})`,
  ]
  const write =
    wfRunId === undefined
      ? store.run(statements)
      : store.batch([guard(runExists), ...statements], { runIds: [wfRunId], keys: ["workspace"] })
  yield* Effect.catchTag(write, "PreconditionFailedError", () =>
    Effect.andThen(store.blobs.deleteByPrefix(keyPrefix), Effect.fail(createNotFoundError("run", wfRunId!))),
  )
  return { status, score, error }
})

/** Stores that a cell gave nothing to check. */
export const recordFailure = (cell: Cell, error: string, evidence?: Evidence) =>
  storeResult(cell, { status: "error", score: null, error, checkResults: [] }, evidence)

/** Checks what a cell's run did, and stores the verdict. */
export const gradeCell = Effect.fnUntraced(function* (cell: Cell, evidence: Evidence, settings: JudgeSettings) {
  // A failure after the result counts too: the checks would see only part of the work.
  const { op, checks } = cell.row.checks
  const isExpectedDenial = evidence.isDenied && checks.some(({ type }) => type === "run_denied")
  if (!isExpectedDenial && (evidence.error !== null || evidence.outputNodeId === null))
    return yield* recordFailure(cell, evidence.error ?? "The run has no result.", evidence)
  const checkResults = yield* Effect.forEach(
    checks,
    Effect.fnUntraced(function* (check) {
      const problem = yield* findCheckProblem(check, evidence)
      if (problem) return { check, status: "error", reason: problem } satisfies CheckResult
      const finding =
        check.type === "llm_judge" ? yield* judge(check, evidence, settings) : yield* checkMechanically(check, evidence)
      return { check, ...finding } satisfies CheckResult
    }),
    { concurrency: 4 },
  )
  return yield* storeResult(cell, { ...getVerdict(op, checkResults), checkResults }, evidence)
})
