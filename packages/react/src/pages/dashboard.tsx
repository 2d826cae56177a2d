import { useWfQuery } from "../data/hooks.ts"
import { Page } from "../kit/layout.tsx"
import { useNavigation } from "../kit/navigation.tsx"
import { Loaded, Notice } from "../kit/states.tsx"
import { Backlog, Causes, Models, Workflows } from "../operations/breakdowns.tsx"
import { Charts } from "../operations/Charts.tsx"
import { PeriodFilter } from "../operations/PeriodFilter.tsx"
import { getTimeZone, readPeriod, toPeriodParams } from "../operations/periods.ts"

const DEFAULT_PERIOD = "7d"

export function DashboardPage() {
  const { query } = useNavigation()
  const { since, until } = readPeriod(query, DEFAULT_PERIOD)
  const isValid = (since ?? 0) <= (until ?? Date.now())
  const timeZone = getTimeZone()
  const dashboardQuery = useWfQuery("getDashboard", [{ since, until, timeZone }], {
    enabled: isValid,
    keepPrevious: true,
    refetchInterval: 30_000,
  })
  return (
    <Page title="Overview">
      <div className="wf-run-filters">
        <PeriodFilter defaultName={DEFAULT_PERIOD} />
        <small className="wf-push">Times are in {timeZone.replaceAll("_", " ")}. Trials are not counted as runs.</small>
      </div>
      {isValid ? (
        <Loaded query={dashboardQuery}>
          {(dashboard) => {
            const isCustom = query.has("from") || query.has("to")
            const period = isCustom
              ? toPeriodParams({ since: dashboard.since, until })
              : { period: query.get("period") ?? DEFAULT_PERIOD }
            return (
              <>
                <Charts dashboard={dashboard} period={period} />
                <Backlog dashboard={dashboard} />
                <Causes dashboard={dashboard} period={period} />
                <Workflows dashboard={dashboard} period={period} />
                <Models dashboard={dashboard} period={period} />
              </>
            )
          }}
        </Loaded>
      ) : (
        <Notice tone="warning">The period ends before it begins.</Notice>
      )}
    </Page>
  )
}
