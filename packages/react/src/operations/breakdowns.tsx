// The dashboard's tables. Each figure links to the runs that it counts.
import { CircleCheck } from "lucide-react"
import type { ReactNode } from "react"
import type { ResultOf } from "weft-sdk/client"
import { formatCost, formatCount, formatDuration, formatTime, pluralize } from "../kit/format.ts"
import { Section, Status } from "../kit/layout.tsx"
import { formatMessage } from "../kit/messages.ts"
import { Link } from "../kit/navigation.tsx"
import { Empty } from "../kit/states.tsx"
import { type Column, PagedTable, renderLinkCell, Table } from "../kit/Table.tsx"
import { getRunsPath, type LinkParams, STATUSES } from "./run-filter.ts"

export type Dashboard = ResultOf<"getDashboard">
interface BreakdownProps {
  dashboard: Dashboard
  /** The dashboard's period. */
  period: LinkParams
}

export const formatExact = (count: number) => count.toLocaleString("en")
export const formatPercent = (ratio: number | null) =>
  ratio?.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 }) ?? "–"
/** Of the runs that have completed or failed. */
export const getFailureRate = ({ completed, failed }: { completed: number; failed: number }) =>
  completed + failed > 0 ? failed / (completed + failed) : null
export const formatPercentile = (ms: number | null) => (ms === null ? "–" : `≤ ${formatDuration(ms)}`)
const sumRuns = (rows: readonly { runs: number }[]) => rows.reduce((sum, { runs }) => sum + runs, 0)

export function Backlog({ dashboard: { backlog } }: Pick<BreakdownProps, "dashboard">) {
  const groups = STATUSES.map((status) => ({ status, rows: backlog.filter((row) => row.status === status) }))
  return (
    <Section title="Not finished">
      <div className="wf-backlog">
        {groups
          .filter(({ status, rows }) => rows.length > 0 || /^(queued|running|waiting)$/.test(status))
          .map(({ status, rows }) => (
            <Link key={status} className="wf-card" to={getRunsPath({ status })}>
              <Status status={status} /> <strong>{formatExact(sumRuns(rows))}</strong>{" "}
              <small>{rows[0] ? `Oldest from ${formatTime(rows[0].oldestCreatedAt)}` : "None"}</small>
            </Link>
          ))}
      </div>
    </Section>
  )
}

export function Causes({ dashboard: { causes, totals }, period }: BreakdownProps) {
  const columns: Column<Dashboard["causes"][number]>[] = [
    {
      header: "Cause",
      cell: ({ cause, latestRun, workflowCount }) =>
        renderLinkCell(
          getRunsPath({ ...period, cause, status: "failed" }),
          latestRun?.error ? (
            <span title={formatMessage(latestRun.error)}>{formatMessage(latestRun.error)}</span>
          ) : (
            "No example can be shown"
          ),
          workflowCount > 1 ? pluralize(workflowCount, "workflow") : latestRun?.workflowName,
        ),
    },
    { header: "Runs", numeric: true, cell: ({ runs }) => formatExact(runs) },
    { header: "Of all failures", numeric: true, cell: ({ runs }) => formatPercent(runs / totals.failed) },
    {
      header: "Latest",
      numeric: true,
      cell: ({ latestRun }) => latestRun && <Link to={`runs/${latestRun.id}`}>{formatTime(latestRun.createdAt)}</Link>,
    },
  ]
  const empty = (
    <Empty icon={CircleCheck} title="No failures">
      No run has failed in this period.
    </Empty>
  )
  if (causes.length === 0 && totals.failed > 0) return null
  return (
    <Section title="Failures by cause">
      <div className="wf-causes">
        <Table rows={causes} columns={columns} empty={empty} />
      </div>
    </Section>
  )
}

export function Workflows({ dashboard: { workflows, backlog }, period }: BreakdownProps) {
  type Row = Dashboard["workflows"][number]
  const createColumn = (header: string, format: (row: Row) => ReactNode, params: LinkParams = period): Column<Row> => ({
    header,
    numeric: true,
    cell: (row) =>
      row.workflowId ? (
        <Link to={getRunsPath({ ...params, workflow: row.workflowId })}>{format(row)}</Link>
      ) : (
        format(row)
      ),
  })
  const completed = { ...period, status: "completed" }
  const columns: Column<Row>[] = [
    {
      header: "Workflow",
      cell: ({ workflowId, name }) =>
        workflowId ? (
          <Link to={getRunsPath({ ...period, workflow: workflowId })}>{name ?? "A deleted workflow"}</Link>
        ) : (
          "Not in a saved workflow"
        ),
    },
    createColumn("Runs", ({ runs }) => formatExact(runs)),
    createColumn("Failure rate", (row) => formatPercent(getFailureRate(row)), { ...period, status: "failed" }),
    createColumn("Median", (row) => formatPercentile(row.p50DurationMs), completed),
    createColumn("95th percentile", (row) => formatPercentile(row.p95DurationMs), completed),
    ...["queued", "waiting"].map((status) =>
      createColumn(
        status === "queued" ? "Queued" : "Waiting",
        ({ workflowId }) =>
          formatExact(sumRuns(backlog.filter((row) => row.workflowId === workflowId && row.status === status))),
        { status },
      ),
    ),
    createColumn("Cost", (row) => formatCost(row.costUsd), { ...period, trials: "include" }),
  ]
  return (
    workflows.length > 0 && (
      <Section title="By workflow">
        <div className="wf-breakdown">
          <PagedTable rows={workflows} columns={columns} />
        </div>
      </Section>
    )
  )
}

export function Models({ dashboard: { models }, period }: BreakdownProps) {
  const columns: Column<Dashboard["models"][number]>[] = [
    { header: "Model", cell: ({ modelId }) => <Link to={getRunsPath({ ...period, model: modelId })}>{modelId}</Link> },
    { header: "Runs", numeric: true, cell: ({ runs }) => formatExact(runs) },
    { header: "Input tokens", numeric: true, cell: ({ inputTokens }) => formatCount(inputTokens) },
    { header: "Output tokens", numeric: true, cell: ({ outputTokens }) => formatCount(outputTokens) },
    { header: "Cost", numeric: true, cell: ({ costUsd }) => (costUsd === null ? "No price" : formatCost(costUsd)) },
  ]
  return (
    models.length > 0 && (
      <Section title="By model">
        <Table rows={models.toSorted((a, b) => (b.costUsd ?? 0) - (a.costUsd ?? 0))} columns={columns} />
      </Section>
    )
  )
}
