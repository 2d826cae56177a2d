import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { newId, type Usage } from "#internal/core"
import { createNotFoundError } from "../../db/errors.ts"
import { sql, type Statement } from "../../db/sql.ts"
import { decode, Storage } from "../../store/Store.ts"
import { loadPricing } from "../catalogue/catalogue.ts"
import type { CheckResult, Verdict } from "./format.ts"

/** An eval run with its totals so far. `failed` includes `errors`. */
export interface EvalRun {
  readonly id: string
  readonly status: "running" | "completed" | "failed" | "cancelled"
  readonly setIds: readonly string[]
  readonly label: string | null
  /** Whether its caller starts and grades each row. */
  readonly isManual: boolean
  readonly total: number
  readonly passed: number
  readonly failed: number
  readonly errors: number
  /** `passed` out of `total`, so a row that has no result counts as not passed. */
  readonly passRate: number | null
  /** The mean of the rows' scores, which only judges assign. */
  readonly score: number | null
  /** Why the eval run itself stopped. */
  readonly error: string | null
  readonly createdBy: string | null
  readonly startedAt: number
  readonly finishedAt: number | null
}

/** One cell's verdict. Its cost and its time are those of the target's run, without the judges. */
export interface EvalResult {
  readonly id: string
  readonly rowId: string
  readonly rowName: string
  readonly setId: string
  readonly modelId: string | null
  readonly promptLabel: string | null
  readonly attempt: number
  readonly wfRunId: string | null
  readonly status: Verdict
  readonly score: number | null
  readonly durationMs: number | null
  readonly costUsd: number | null
  readonly error: string | null
  readonly checkResults: readonly CheckResult[]
}

/** Stores an eval run that has no results yet. */
export const openEvalRun = Effect.fnUntraced(function* (run: {
  readonly sets: readonly { readonly id: string }[]
  readonly total: number
  readonly isManual: boolean
  readonly label?: string | undefined
  readonly by: string | undefined
}) {
  const id = newId()
  const setIds = JSON.stringify(run.sets.map((set) => set.id).toSorted())
  yield* (yield* Storage)
    .rows(sql`INSERT INTO wf_eval_run (id, set_ids, label, is_manual, total, created_by, started_at)
    VALUES (${id}, ${setIds}, ${run.label}, ${run.isManual}, ${run.total}, ${run.by}, ${yield* Clock.currentTimeMillis})`)
  return id
})

/** An eval run that was never finalized has stopped, unless its caller or its own run is still at work. */
const STATUS = sql`CASE WHEN eval.finished_at IS NOT NULL THEN 'completed' WHEN is_manual THEN 'running'
  WHEN run.id IS NULL OR run.status = 'cancelled' THEN 'cancelled' WHEN run.finished_at IS NULL THEN 'running' ELSE 'failed' END`

const RESULTS = sql`FROM wf_eval_result WHERE eval_run_id = eval.id`

export const selectEvalRuns = (where: Statement, limit: number) =>
  Storage.use((store) =>
    Effect.map(
      store.rows<Omit<EvalRun, "setIds" | "isManual" | "passRate"> & { setIds: string; isManual: number }>(sql`
        SELECT eval.id, ${STATUS} AS status, set_ids AS setIds, eval.label, is_manual AS isManual, total, run.error,
          created_by AS createdBy,
          eval.started_at AS startedAt, coalesce(eval.finished_at, run.finished_at) AS finishedAt, (SELECT avg(score) ${RESULTS}) AS score,
          (SELECT count(*) ${RESULTS} AND status = 'pass') AS passed, (SELECT count(*) ${RESULTS} AND status <> 'pass') AS failed,
          (SELECT count(*) ${RESULTS} AND status = 'error') AS errors
        FROM (SELECT * FROM wf_eval_run WHERE ${where} ORDER BY id DESC LIMIT ${limit}) AS eval
          LEFT JOIN wf_run AS run ON run.id = eval.id
        ORDER BY eval.id DESC`),
      (rows) =>
        rows.map((row): EvalRun => {
          // A caller that grades rows itself need not have declared their number.
          const total = Math.max(row.total, row.passed + row.failed)
          const passRate = total > 0 ? row.passed / total : null
          return { ...row, total, passRate, setIds: decode(row.setIds), isManual: row.isManual === 1 }
        }),
    ),
  )

/** Newest first. */
export const listEvalRuns = ({ setId, limit = 50 }: { setId?: string | undefined; limit?: number | undefined } = {}) =>
  selectEvalRuns(setId === undefined ? sql`TRUE` : sql`${setId} IN (SELECT value FROM json_each(set_ids))`, limit)

/** An eval run, if there is one with this id. */
export const findEvalRun = (id: string) => Effect.map(selectEvalRuns(sql`id = ${id}`, 1), ([run]) => run)

/** An eval run, or a `NotFoundError`. */
export const loadEvalRun = (id: string) =>
  Effect.flatMap(findEvalRun(id), (run) =>
    run ? Effect.succeed(run) : Effect.fail(createNotFoundError("eval run", id)),
  )

/** Ends an eval run, and returns its totals. */
export const finalizeEvalRun = Effect.fnUntraced(function* (id: string) {
  yield* (yield* Storage)
    .rows(sql`UPDATE wf_eval_run SET finished_at = coalesce(finished_at, ${yield* Clock.currentTimeMillis}),
    total = greatest(total, (SELECT count(*) FROM wf_eval_result WHERE eval_run_id = ${id})) WHERE id = ${id}`)
  return yield* loadEvalRun(id)
})

/** An eval run's results in the order of their rows, at today's prices. */
export const readResults = Effect.fnUntraced(function* (evalRunId: string, rowId?: string) {
  const store = yield* Storage
  const rows = yield* store.rows<
    Omit<EvalResult, "costUsd" | "checkResults"> & { usage: string; checkResults: string }
  >(sql`
    SELECT result.id, row_id AS rowId, row_name AS rowName, result.set_id AS setId, nullif(model_id, '') AS modelId,
      nullif(prompt_label, '') AS promptLabel, attempt, wf_run_id AS wfRunId, status, score, duration_ms AS durationMs,
      usage, error, check_results AS checkResults
    FROM wf_eval_result AS result LEFT JOIN wf_eval_row AS source ON source.id = row_id WHERE eval_run_id = ${evalRunId}
      AND ${rowId === undefined ? sql`TRUE` : sql`row_id = ${rowId}`}
    ORDER BY result.set_id, sort_order NULLS LAST, row_id, model_id, prompt_label, attempt`)
  yield* store.loadOffloadedValues(rows, "checkResults")
  const usages = rows.map(({ usage }) => Object.entries(decode<Record<string, Usage>>(usage)))
  const computeCost = yield* loadPricing([...new Set(usages.flat().map(([modelId]) => modelId))])
  return rows.map((row, i): EvalResult => ({
    ...Struct.omit(row, ["usage"]),
    checkResults: decode(row.checkResults),
    costUsd: computeCost(usages[i]!),
  }))
})
