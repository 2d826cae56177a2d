import * as Effect from "effect/Effect"
import { sql } from "../../db/sql.ts"
import { NO_CHECKS } from "./checks.ts"
import type { Verdict } from "./format.ts"
import { type EvalResult, type EvalRun, loadEvalRun, readResults, selectEvalRuns } from "./results.ts"

/** How a row fares against the baseline, in the order in which a report lists them. */
export const CHANGES = ["regressed", "unknown", "new", "improved", "same", "removed"] as const

const sum = (numbers: readonly number[]) => numbers.reduce((a, b) => a + b, 0)

/** Pass rate, mean cost and median time of some results. */
function computeFigures(results: readonly EvalResult[]) {
  if (results.length === 0) return null
  const passed = results.filter(({ status }) => status === "pass").length
  const costs = results.flatMap(({ costUsd }) => costUsd ?? [])
  const times = results.flatMap(({ durationMs }) => durationMs ?? []).toSorted((a, b) => a - b)
  return {
    passed,
    total: results.length,
    passRate: passed / results.length,
    costUsd: costs.length === results.length ? sum(costs) / costs.length : null,
    latencyMs: times[Math.floor((times.length - 1) / 2)] ?? null,
  }
}

const getVariantKey = ({ modelId, promptLabel }: EvalResult) => JSON.stringify([modelId, promptLabel])

/** Why a result is not a pass. */
export function getFailureReason({ error, checkResults }: Pick<EvalResult, "error" | "checkResults">): string {
  return (
    error ?? [...new Set(checkResults.flatMap(({ status, reason }) => (status === "pass" ? [] : reason)))].join(" ")
  )
}

/** Whether a result says nothing about the target, as when a judge broke. A run that failed does say something. */
const isInconclusive = ({ status, error, checkResults, wfRunId }: EvalResult) =>
  status === "error" && (checkResults.length > 0 || wfRunId === null || error === NO_CHECKS)

function getChange(results: readonly EvalResult[], earlier: readonly EvalResult[]): (typeof CHANGES)[number] {
  if (results.length === 0) return "removed"
  if (earlier.length === 0) return "new"
  const [now, before] = [results, earlier].map((side) => computeFigures(side.filter((one) => !isInconclusive(one))))
  if (!now || !before) return "unknown"
  return now.passRate < before.passRate ? "regressed" : now.passRate > before.passRate ? "improved" : "same"
}

/** Of the baseline's results for a row: those of the same variant, else of the same model or prompt, else all. */
function selectBaseline(result: EvalResult, rowResults: readonly EvalResult[]) {
  const sameModel = rowResults.filter(({ modelId }) => modelId === result.modelId)
  const candidates = sameModel.length > 0 ? sameModel : rowResults
  const samePrompt = candidates.filter(({ promptLabel }) => promptLabel === result.promptLabel)
  return samePrompt.length > 0 ? samePrompt : candidates
}

const listVariants = (results: readonly EvalResult[]) =>
  Array.from(Map.groupBy(results, getVariantKey).values(), (group) => {
    const { modelId, promptLabel } = group[0]!
    return { modelId, promptLabel, ...computeFigures(group)! }
  })

/** Sets results beside a baseline's, row by row and regressions first. Repeats of a row are taken together. */
function compareResults(current: readonly EvalResult[], baseline: readonly EvalResult[]) {
  const baselineByRow = Map.groupBy(baseline, ({ rowId }) => rowId)
  const currentRowIds = new Set(current.map(({ rowId }) => rowId))
  const pairs = [
    ...Array.from(
      Map.groupBy(current, (result) => result.rowId + getVariantKey(result)).values(),
      (results) => [results, selectBaseline(results[0]!, baselineByRow.get(results[0]!.rowId) ?? [])] as const,
    ),
    ...[...baselineByRow].flatMap(([rowId, earlier]) => (currentRowIds.has(rowId) ? [] : [[[], earlier] as const])),
  ]
  const rows = pairs.map(([results, earlier]: readonly [readonly EvalResult[], readonly EvalResult[]]) => {
    const miss = results.find(({ status }) => status === "fail") ?? results.find(({ status }) => status === "error")
    const shown = miss ?? results[0]
    const { rowId, rowName, setId, modelId, promptLabel, wfRunId } = shown ?? earlier[0]!
    return {
      rowId,
      rowName,
      setId,
      modelId,
      promptLabel,
      wfRunId,
      status: (shown?.status ?? null) as Verdict | null,
      change: getChange(results, earlier),
      reason: miss ? getFailureReason(miss) : null,
      current: computeFigures(results),
      baseline: computeFigures(earlier),
    }
  })
  const rank = ({ change, reason }: (typeof rows)[number]) =>
    change === "regressed" ? -2 : reason === null ? CHANGES.indexOf(change) : -1
  const baselineKeys = new Set(baseline.map(getVariantKey))
  return {
    variants: listVariants(current),
    baselineVariants: listVariants(baseline),
    hasVariantMismatch: baseline.length > 0 && current.some((result) => !baselineKeys.has(getVariantKey(result))),
    rows: rows.toSorted((a, b) => rank(a) - rank(b)),
  }
}

/** The figures of a whole eval run, whose pass rate is the one in its totals. */
function computeRunFigures({ passed, total, passRate }: EvalRun, results: readonly EvalResult[]) {
  const figures = computeFigures(results)
  return figures && { ...figures, passed, total, passRate: passRate ?? 0 }
}

/** An eval run beside another: by default, the last one of the same sets that was completed before it. */
export const compareEvalRuns = Effect.fnUntraced(function* (evalRunId: string, baselineId?: string) {
  const run = yield* loadEvalRun(evalRunId)
  const earlier = sql`id < ${run.id} AND set_ids = ${JSON.stringify(run.setIds)} AND finished_at IS NOT NULL`
  const baselineRun =
    baselineId === undefined ? ((yield* selectEvalRuns(earlier, 1))[0] ?? null) : yield* loadEvalRun(baselineId)
  const [results, baselineResults] = [yield* readResults(run.id), baselineRun ? yield* readResults(baselineRun.id) : []]
  const compared = compareResults(results, baselineResults)
  // A row that has not had its turn yet has not been removed.
  const rows = compared.rows.filter(({ change }) => run.status === "completed" || change !== "removed")
  const [current, baseline] = [
    computeRunFigures(run, results),
    baselineRun && computeRunFigures(baselineRun, baselineResults),
  ]
  return { run, baselineRun, current, baseline, ...compared, rows }
})
