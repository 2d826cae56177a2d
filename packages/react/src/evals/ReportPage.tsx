import { useState } from "react"
import { Link, useNavigation } from "../kit/navigation.tsx"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { useGetName } from "../drafts/Changes.tsx"
import { formatMessage } from "../kit/messages.ts"
import { SelectField } from "../kit/fields.tsx"
import { formatCost, formatDuration, formatTime, pluralize } from "../kit/format.ts"
import { Page, Section, Status } from "../kit/layout.tsx"
import { Button } from "../kit/primitives.tsx"
import { Empty, ErrorNotice, Loaded, Notice } from "../kit/states.tsx"
import { type Column, PagedTable, Table } from "../kit/Table.tsx"
import { type Comparison, formatRate } from "./model.ts"
import { ResultDialog } from "./ResultDialog.tsx"

type Row = Comparison["rows"][number]
type Sides = Pick<Row, "current" | "baseline">

const METRICS = [
  { label: "Pass rate", field: "passRate", format: formatRate },
  { label: "Mean cost", field: "costUsd", format: formatCost },
  { label: "Median time", field: "latencyMs", format: formatDuration },
] as const

/** A metric, followed by the baseline's value if that differs. */
function Metric({ current, baseline, metric: { field, format } }: Sides & { metric: (typeof METRICS)[number] }) {
  const [now, before] = [format(current?.[field]), format(baseline?.[field])]
  return (
    <>
      {now}
      {baseline && before !== now && <small> was {before}</small>}
    </>
  )
}

type Variant = Comparison["variants"][number]
type FormatVariant = (variant: Pick<Row, "modelId" | "promptLabel">) => string

function Outcome({ status, change }: Row) {
  if (status === null) return <Status status="removed" />
  if (status === "error") return <Status status={status} tone="warning" />
  if (change === "regressed") return <Status status={change} tone="danger" />
  return status === "pass" && change === "improved" ? (
    <Status status={change} tone="success" />
  ) : (
    <Status status={status} />
  )
}

const buildRowColumns = (showChecks: (row: Row) => void, formatVariant: FormatVariant): Column<Row>[] => [
  {
    header: "Row",
    cell: (row) => (
      <>
        <Link to={row.wfRunId ? `runs/${row.wfRunId}` : `evals/${row.setId}/samples/${row.rowId}`}>{row.rowName}</Link>
        <small> {formatVariant(row)}</small>
        {row.reason && (
          <p className="wf-eval-reason">{row.status === "error" ? formatMessage(row.reason) : row.reason}</p>
        )}
      </>
    ),
  },
  { header: "Result", cell: (row) => <Outcome {...row} /> },
  ...METRICS.map((metric) => ({
    header: metric.label,
    numeric: true,
    // A row that could not be graded has no pass rate.
    cell: (row: Row) =>
      metric.field === "passRate" && row.status === "error" && row.change !== "regressed" && !row.current?.passed ? (
        formatRate(null)
      ) : (
        <Metric {...row} metric={metric} />
      ),
  })),
  {
    header: "Checks",
    numeric: true,
    cell: (row) =>
      row.status && (
        <Button
          variant="outline"
          size="sm"
          aria-label={`Show the checks of ${row.rowName}`}
          onClick={() => showChecks(row)}
        >
          Show
        </Button>
      ),
  },
]

/** Until every row has a result, a variant has no pass rate that could be set beside the run's. */
const buildVariantColumns = (isComplete: boolean, formatVariant: FormatVariant): Column<Variant>[] => [
  { header: "Variant", cell: formatVariant },
  {
    header: "Passed",
    numeric: true,
    cell: ({ passed, total }) => `${passed} of ${total}${isComplete ? "" : " graded"}`,
  },
  ...METRICS.filter(({ field }) => isComplete || field !== "passRate").map(({ label, field, format }) => ({
    header: label,
    numeric: true,
    cell: (variant: Variant) => format(variant[field]),
  })),
]

export function EvalReportPage({ evalRunId }: { evalRunId: string }) {
  const baselineId = useNavigation().query.get("baseline") ?? undefined
  const query = useWfQuery("compareEvalRuns", [{ evalRunId, baselineId }], {
    keepPrevious: true,
    refetchInterval: (latest) => (latest?.run.status === "running" ? 1000 : false),
  })
  return <Loaded query={query}>{(comparison) => <Report {...comparison} />}</Loaded>
}

function Report(comparison: Comparison) {
  const { run, baselineRun, current, baseline, variants, baselineVariants, hasVariantMismatch, rows } = comparison
  const [shownRow, setShownRow] = useState<Row>()
  const getName = useGetName()
  const formatVariant: FormatVariant = ({ modelId, promptLabel }) =>
    [modelId && (getName(modelId) ?? modelId), promptLabel].filter(Boolean).join(", ")
  const formatVariants = (list: readonly Variant[]) =>
    list.map((variant) => formatVariant(variant) || "the agents’ own settings").join("; ")
  const { setQuery } = useNavigation()
  const setId = run.setIds[0]
  const { data: others = [] } = useWfQuery("listEvalRuns", [{ setId }])
  const { data: sets = [] } = useWfQuery("listEvalSets", [{ includeArchived: true }])
  const set = run.setIds.length === 1 ? sets.find(({ id }) => id === setId) : undefined
  const cancel = useWfMutation((client) => client.cancelEvalRun(run.id))
  const isRunning = run.status === "running"
  const mayCancel = useCan()("runs:cancel") && isRunning && !run.isManual
  const regressions = rows.filter(({ change, status }) => change === "regressed" && status !== "error").length
  const errorCount = rows.filter(({ status }) => status === "error").length
  const newCount = baselineRun ? rows.filter(({ change }) => change === "new").length : 0
  const ungradedCount = run.total - run.passed - run.failed
  const choices = others
    .filter(({ id }) => id !== run.id)
    .map(({ id, label, startedAt, passed, total, status }) => ({
      value: id,
      label: `${formatTime(startedAt)}, ${label ?? "eval"}, ${passed} of ${total}${status === "completed" ? "" : `, ${status}`}`,
    }))
  return (
    <Page
      title={`Report on ${run.label ?? formatTime(run.startedAt)}`}
      parent={set ? { label: set.name, to: `evals/${set.id}` } : { label: "Evals", to: "evals" }}
      status={<Status status={run.status} />}
      actions={
        mayCancel && (
          <Button variant="outline" disabled={cancel.isPending} onClick={() => cancel.mutate()}>
            Cancel
          </Button>
        )
      }
    >
      <ErrorNotice error={cancel.error} />
      {run.error && <Notice tone="warning">{run.error}</Notice>}
      {isRunning && (
        <progress
          className="wf-eval-progress"
          aria-label="Rows graded"
          value={run.passed + run.failed}
          max={run.total}
        />
      )}
      {regressions > 0 && <Notice tone="danger">{pluralize(regressions, "row")} regressed.</Notice>}
      {errorCount > 0 && <Notice tone="warning">{pluralize(errorCount, "row")} ended in an error.</Notice>}
      {hasVariantMismatch && (
        <Notice>
          The baseline ran with {formatVariants(baselineVariants)}, and this run with {formatVariants(variants)}. Each
          row is compared with its closest variant there.
        </Notice>
      )}
      {newCount > 0 && (
        <Notice>
          The baseline has no result for {pluralize(newCount, "row")}, so a regression there would not show.
        </Notice>
      )}
      <dl className="wf-eval-figures">
        <div className="wf-card">
          <dt>Passed</dt>
          <dd>
            {run.passed} of {run.total}
            {run.errors > 0 && <small> {pluralize(run.errors, "error")}</small>}
            {ungradedCount > 0 && <small> {ungradedCount} not graded</small>}
          </dd>
        </div>
        {METRICS.map((metric) => (
          <div className="wf-card" key={metric.field}>
            <dt>{metric.label}</dt>
            <dd>
              {current || metric.field !== "passRate" ? (
                <Metric current={current} baseline={baseline} metric={metric} />
              ) : (
                formatRate(run.passRate)
              )}
            </dd>
          </div>
        ))}
      </dl>
      {choices.length > 0 && (
        <SelectField
          label="Compared with"
          options={choices}
          value={baselineRun?.id}
          onChange={(id) => setQuery({ baseline: id })}
        />
      )}
      {variants.length > 1 && (
        <Section title="Variants">
          <Table rows={variants} columns={buildVariantColumns(ungradedCount === 0, formatVariant)} />
        </Section>
      )}
      <Section title="Rows">
        <PagedTable
          rows={rows}
          columns={buildRowColumns(setShownRow, formatVariant)}
          empty={<Empty title="No row has been graded" />}
        />
      </Section>
      {shownRow && <ResultDialog evalRunId={run.id} row={shownRow} onClose={() => setShownRow(undefined)} />}
    </Page>
  )
}
