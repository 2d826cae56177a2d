import { formatCost, formatCount, formatDuration, pluralize } from "../kit/format.ts"
import { BarChart } from "./BarChart.tsx"
import { type Dashboard, formatExact, formatPercent, formatPercentile, getFailureRate } from "./breakdowns.tsx"
import { toPeriodParams } from "./periods.ts"
import { getRunsPath, type LinkParams } from "./run-filter.ts"

type Metrics = Omit<Dashboard["series"][number], "at">

export function Charts({ dashboard, period }: { dashboard: Dashboard; period: LinkParams }) {
  const { totals, series, bucket, until } = dashboard
  const timeFormat = new Intl.DateTimeFormat(
    undefined,
    bucket === "hour" ? { weekday: "short", hour: "numeric" } : { month: "short", day: "numeric" },
  )
  const describeChart = (getValue: (metrics: Metrics) => number | null, params: LinkParams = {}) => ({
    to: getRunsPath({ ...period, ...params }),
    points: series.map((point, index) => ({
      label: timeFormat.format(point.at),
      value: getValue(point),
      to: getRunsPath({
        ...toPeriodParams({ since: point.at, until: (series[index + 1]?.at ?? until + 1) - 1 }),
        ...params,
      }),
    })),
  })
  const percentiles = { median: totals.p50DurationMs, "95%": totals.p95DurationMs, "99%": totals.p99DurationMs }
  return (
    <div className="wf-charts">
      <BarChart
        title="Runs"
        total={formatExact(totals.runs)}
        detail={
          totals.deletedRuns > 0
            ? `${formatExact(totals.deletedRuns)} of them deleted since`
            : `${formatExact(totals.completed)} completed, ${formatExact(totals.cancelled)} cancelled`
        }
        format={formatCount}
        {...describeChart(({ runs }) => runs)}
      />
      <BarChart
        title="Failure rate"
        tone="danger"
        total={formatPercent(getFailureRate(totals))}
        detail={`${formatExact(totals.failed)} of ${pluralize(totals.completed + totals.failed, "run")} that completed or failed`}
        format={formatPercent}
        {...describeChart(getFailureRate, { status: "failed" })}
      />
      <BarChart
        title="Average duration"
        total={formatDuration(totals.avgDurationMs)}
        detail={Object.entries(percentiles)
          .map(([name, ms]) => `${name} ${formatPercentile(ms)}`)
          .join(" · ")}
        format={formatDuration}
        {...describeChart(({ avgDurationMs }) => avgDurationMs, { status: "completed" })}
      />
      <BarChart
        title="Cost"
        total={formatCost(totals.costUsd)}
        detail={`${formatCount(totals.totalTokens)} tokens, those of trials and evals included`}
        format={formatCost}
        {...describeChart(({ costUsd }) => costUsd, { trials: "include" })}
      />
    </div>
  )
}
