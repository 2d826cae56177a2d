import { Activity, X } from "lucide-react"
import { RunViewer } from "../embeds/embeds.tsx"
import { useNavigation } from "../kit/navigation.tsx"
import { useCan, useWfQuery } from "../data/hooks.ts"
import { RowFromRun } from "../evals/RowFromRun.tsx"
import { toOptions } from "../forms/agent-fields.tsx"
import { Page } from "../kit/layout.tsx"
import { Button } from "../kit/primitives.tsx"
import { Empty, Loaded } from "../kit/states.tsx"
import { Pager } from "../kit/Table.tsx"
import { BulkActions } from "../operations/BulkActions.tsx"
import { BulkJobs } from "../operations/BulkJobs.tsx"
import { PeriodFilter } from "../operations/PeriodFilter.tsx"
import { readRunFilter } from "../operations/run-filter.ts"
import { StatusCounts } from "../operations/StatusCounts.tsx"
import { RunsTable } from "../runs/RunsTable.tsx"
import { Filter, SearchFilter, usePaging } from "./filters.tsx"

const TRIAL_OPTIONS = [
  { value: "include", label: "Shown" },
  { value: "only", label: "Only trials" },
]

export function RunsPage() {
  const { query, navigate } = useNavigation()
  const paging = usePaging()
  const filter = readRunFilter(query)
  const modelId = query.get("model") || undefined
  const workflows = useWfQuery("listWorkflows", [], { enabled: useCan()("definitions:read") }).data
  const triggers = useWfQuery("listRunTriggerKinds", []).data ?? []
  const runs = useWfQuery("listRuns", [{ ...filter, modelId, offset: paging.offset, limit: paging.limit }], {
    keepPrevious: true,
    refetchInterval: 5000,
  })
  const empty =
    query.size > 0 ? (
      <Empty
        title="No runs match"
        action={
          <Button variant="outline" onClick={() => navigate("runs")}>
            Clear filters
          </Button>
        }
      />
    ) : (
      <Empty icon={Activity} title="No runs yet">
        Each time a workflow runs, it appears here.
      </Empty>
    )
  // The counts of the previous filter must not describe an action on this one.
  const actions = runs.data && !runs.isPlaceholderData && !modelId && <BulkActions filter={filter} page={runs.data} />
  return (
    <Page title="Runs" actions={actions}>
      <div className="wf-run-filters">
        <SearchFilter placeholder="An id, subject, error or input" />
        {workflows && <Filter name="workflow" label="Workflow" options={toOptions(workflows)} />}
        <Filter name="trigger" label="Trigger" options={triggers} />
        {!modelId && <Filter name="trials" label="Trials" placeholder="Hidden" options={TRIAL_OPTIONS} />}
        <Filter name="items" label="Items" options={[{ value: "failed", label: "Some failed" }]} />
        <PeriodFilter />
      </div>
      <BulkJobs />
      <Loaded query={runs}>
        {(page) => (
          <>
            <div className="wf-row">
              <StatusCounts page={page} />
              {filter.cause && <LinkedFilter name="cause" label="One cause" />}
              {modelId && (
                <LinkedFilter name="model" label={`Used ${modelId}, including child runs, trials and evals`} />
              )}
              {filter.workflowId && !workflows && <LinkedFilter name="workflow" label="One workflow" />}
            </div>
            <RunsTable runs={page.runs} empty={empty} />
            <Pager {...paging} total={page.total} isTotalExact={page.isCountExact} />
          </>
        )}
      </Loaded>
    </Page>
  )
}

/** A filter that only a link sets. */
function LinkedFilter({ name, label }: { name: string; label: string }) {
  const { setQuery } = useNavigation()
  return (
    <Button
      variant="outline"
      size="sm"
      title="Remove this filter"
      onClick={() => setQuery({ [name]: undefined, offset: 0 })}
    >
      {label}
      <X />
    </Button>
  )
}

export function RunPage({ runId }: { runId: string }) {
  const { query, setQuery, navigate } = useNavigation()
  return (
    <RunViewer
      runId={runId}
      actions={<RowFromRun runId={runId} />}
      onOpenRun={(id) => navigate(`runs/${id}`)}
      focus={{ node: query.get("node") ?? undefined, item: query.get("item") ?? undefined }}
      onFocus={({ node, item }) => setQuery({ node, item })}
    />
  )
}
