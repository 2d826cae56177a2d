// An eval run as text: its progress, its table and its JUnit file.
import { escapeControlCharacters } from "#internal/core"
import type { ResultOf } from "weft-sdk/client"
import { getFailureReason } from "#internal/sql/features"
import { formatColumns, formatDuration, truncateToLine } from "../shared/format.ts"

type Comparison = ResultOf<"compareEvalRuns">
type EvalRun = Comparison["run"]
type EvalResult = NonNullable<ResultOf<"getEvalRun">>["results"][number]
type Metrics = NonNullable<Comparison["current"]>

const BAR_WIDTH = 30
/** Passing rows are listed only in a table up to this long. */
const MAX_UNFILTERED_ROWS = 40

/** Creates a progress printer: a bar in a terminal, otherwise one line per 10%. */
export function createProgressBar(): (run: EvalRun) => void {
  let tenths = 0
  return ({ passed, failed, errors, total, status }) => {
    const fraction = (passed + failed) / total
    const bar = "#".repeat(Math.round(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, "-")
    const line = `[${bar}] ${passed + failed}/${total}, ${failed - errors} failed${errors > 0 ? `, ${errors} with an error` : ""}`
    if (process.stderr.isTTY) process.stderr.write(`\r${line}${status === "running" ? "" : "\n"}`)
    else if (Math.floor(fraction * 10) > tenths) process.stderr.write(`${line}\n`)
    tenths = Math.floor(fraction * 10)
  }
}

/** Rounded down, so that a run with one failure never shows 100%. */
export const formatPercent = (fraction: number) => `${Math.floor(fraction * 1000 + 1e-6) / 10}%`
const formatVariant = ({ modelId, promptLabel }: Pick<EvalResult, "modelId" | "promptLabel">) =>
  [modelId, promptLabel].filter(Boolean).join(", ")
const formatRowTitle = (row: Pick<EvalResult, "rowName" | "modelId" | "promptLabel">) =>
  formatVariant(row) ? `${row.rowName} (${formatVariant(row)})` : row.rowName
const formatMetricCells = ({ passed, total, costUsd, latencyMs }: Metrics) => [
  `${passed}/${total}`,
  costUsd === null ? "" : `$${costUsd.toFixed(costUsd < 0.01 ? 6 : 4)}`,
  latencyMs === null ? "" : formatDuration(latencyMs),
]

const getOutcome = ({ status, change }: Comparison["rows"][number]) =>
  status === "error" ? "ERROR" : change === "regressed" ? "REGRESSED" : status === "pass" ? "pass" : "FAIL"

function describeMismatch({ variants, baselineVariants }: Comparison): string {
  const [now, before] = [variants, baselineVariants].map((side) =>
    side.map((variant) => formatVariant(variant) || "the agents' own settings").join("; "),
  )
  return `The baseline ran with ${before}, and this run with ${now}. Each row is compared with its closest variant there.`
}

export function formatComparison(comparison: Comparison): string[] {
  const { run, rows, variants, current, baseline, baselineRun, hasVariantMismatch } = comparison
  const listed = rows.filter(
    ({ current, reason }) => current && (reason !== null || rows.length <= MAX_UNFILTERED_ROWS),
  )
  const byRow = listed.map((row) => [
    getOutcome(row),
    truncateToLine(formatRowTitle(row), 60),
    ...formatMetricCells(row.current!),
    truncateToLine(row.reason ?? "", 200),
  ])
  const label = run.label ?? "this run"
  const totals = [
    // A variant's figures leave out the rows that have no result.
    ...(run.status === "completed"
      ? variants.map((variant) => [formatVariant(variant) || label, variant] as const)
      : current
        ? [[label, current] as const]
        : []),
    ...(baseline ? [[`before: ${baselineRun?.label ?? baselineRun?.id}`, baseline] as const] : []),
  ].map(([name, metrics]) => [truncateToLine(name, 60), formatPercent(metrics.passRate), ...formatMetricCells(metrics)])
  return [
    ...(byRow.length > 0 ? [...formatColumns([["", "ROW", "PASSED", "COST", "TIME", "WHY"], ...byRow]), ""] : []),
    ...formatColumns([["", "RATE", "PASSED", "MEAN COST", "MEDIAN TIME"], ...totals]),
    ...(hasVariantMismatch ? ["", truncateToLine(describeMismatch(comparison), 1000)] : []),
  ]
}

/** Characters that XML cannot contain are replaced. */
const escapeXml = (text: string) =>
  escapeControlCharacters(text.toWellFormed())
    .replace(/[\uFFFE\uFFFF]/g, "\uFFFD")
    .replace(/[<>&"']/g, (character) => `&#${character.codePointAt(0)};`)

/** One suite for each set. `names` has the sets' names by id. */
export function formatJunit(results: readonly EvalResult[], names: ReadonlyMap<string, string>): string {
  const formatCounts = (subset: readonly EvalResult[]) => {
    const countStatus = (expectedStatus: string) => subset.filter(({ status }) => status === expectedStatus).length
    return `tests="${subset.length}" failures="${countStatus("fail")}" errors="${countStatus("error")}"`
  }
  const suites = [...Map.groupBy(results, ({ setId }) => setId)].flatMap(([setId, setResults]) => {
    const suite = escapeXml(names.get(setId) ?? setId)
    const cases = setResults.map((result) => {
      const { status, attempt, durationMs } = result
      const name = escapeXml(formatRowTitle(result) + (attempt > 0 ? ` #${attempt + 1}` : ""))
      const reason = escapeXml(getFailureReason(result))
      const tag = status === "fail" ? "failure" : "error"
      const body = status === "pass" ? "" : `<${tag} message="${reason}">${reason}</${tag}>`
      return `    <testcase classname="${suite}" name="${name}" time="${(durationMs ?? 0) / 1000}">${body}</testcase>`
    })
    return [`  <testsuite name="${suite}" ${formatCounts(setResults)}>`, ...cases, "  </testsuite>"]
  })
  const root = `<testsuites name="weft eval" ${formatCounts(results)}>`
  return [`<?xml version="1.0" encoding="UTF-8"?>`, root, ...suites, "</testsuites>\n"].join("\n")
}
