import type { ResultOf } from "weft-sdk/client"
import { toSentenceCase } from "../kit/format.ts"
import { getTone } from "../kit/layout.tsx"
import { Link, useNavigation } from "../kit/navigation.tsx"
import { formatExact } from "./breakdowns.tsx"
import { getRunsPath, STATUSES } from "./run-filter.ts"

/** How many runs of each status match the rest of the filter. Each count selects its status. */
export function StatusCounts({ page: { statusCounts, isCountExact } }: { page: ResultOf<"listRuns"> }) {
  const { query } = useNavigation()
  const selected = STATUSES.find((status) => status === query.get("status"))
  const total = Object.values(statusCounts).reduce((sum, count) => sum + count, 0)
  const statuses = STATUSES.filter((status) => statusCounts[status] || status === selected || status === "failed")
  return (
    <div className="wf-status-counts" role="group" aria-label="Status">
      {[undefined, ...statuses].map((status) => (
        <Link
          key={status ?? "all"}
          to={getRunsPath({ ...Object.fromEntries(query), status, offset: undefined })}
          aria-current={status === selected}
        >
          {status && <i className="wf-dot" data-tone={getTone(status)} />}
          {toSentenceCase(status ?? "all")}{" "}
          <b>
            {formatExact(status ? (statusCounts[status] ?? 0) : total)}
            {!isCountExact && "+"}
          </b>
        </Link>
      ))}
    </div>
  )
}
