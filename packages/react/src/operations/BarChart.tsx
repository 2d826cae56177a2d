import { scaleLinear } from "d3-scale"
import type { ReactNode } from "react"
import { Link } from "../kit/navigation.tsx"

interface BarChartProps {
  title: string
  total: string
  /** Where the total leads. */
  to: string
  detail?: ReactNode
  points: readonly { label: string; value: number | null; to: string }[]
  format: (value: number) => string
  tone?: "danger"
}

export function BarChart({ title, total, to, detail, points, format, tone }: BarChartProps) {
  const highest = Math.max(...points.map(({ value }) => value ?? 0))
  const height = scaleLinear([0, highest || 1], [0, 100]).nice(2)
  const ticks = highest === 0 ? [0] : height.ticks(2).filter((tick) => highest <= 1 || Number.isInteger(tick))
  return (
    <figure className="wf-card wf-chart">
      <figcaption>
        <small>{title}</small>
        <strong>
          <Link to={to} aria-label={`${title}: ${total}`}>
            {total}
          </Link>
        </strong>
        <small>{detail}</small>
      </figcaption>
      <div
        className="wf-chart-plot"
        role="group"
        aria-label={`${title} over time, peaking at ${format(highest)}`}
        data-tone={tone}
      >
        {ticks.map((tick) => (
          <small key={tick} style={{ bottom: `${height(tick)}%` }}>
            {format(tick)}
          </small>
        ))}
        {points.map(({ label, value, to }, i) => (
          // The period's fields give the keyboard the same runs, without a stop for every bar.
          <Link key={i} to={to} tabIndex={-1} title={`${label}: ${format(value ?? 0)}`}>
            <i style={{ height: `${height(value ?? 0)}%` }} />
          </Link>
        ))}
      </div>
      <div className="wf-row">
        <small>{points[0]?.label}</small>
        <small className="wf-push">{points.at(-1)?.label}</small>
      </div>
    </figure>
  )
}
