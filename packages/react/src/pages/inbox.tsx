import type { UseQueryResult } from "@tanstack/react-query"
import { History, Inbox } from "lucide-react"
import { useState } from "react"
import type { WfWait } from "weft-sdk/client"
import { useCan, useWfQuery } from "../data/hooks.ts"
import { AuditEntries, useAuditEntries } from "../inbox/AuditTrail.tsx"
import { ENTRY_KINDS, filterWaits, readAuditFilter } from "../inbox/search.ts"
import { UnsentNotes } from "../inbox/useUnsentInput.ts"
import { WaitCards } from "../inbox/WaitCards.tsx"
import { useIsOnline } from "../kit/ConnectionBanner.tsx"
import { Page, Tabs } from "../kit/layout.tsx"
import { useNavigation } from "../kit/navigation.tsx"
import { Empty, Loaded } from "../kit/states.tsx"
import { getRunName } from "../runs/run-name.ts"
import { MAX_OPEN_WAITS, useOpenWaits } from "../runs/useOpenWaits.ts"
import { Filter, SearchFilter } from "./filters.tsx"

const TABS = ["waiting", "history"] as const
const KINDS = ["approval", "unknown-call", "failed-undo"]
const RUNS = [
  { value: "trials", label: "Trials" },
  { value: "all", label: "Real runs and trials" },
]

export function InboxPage() {
  const { query, setQuery } = useNavigation()
  const openWaits = useOpenWaits()
  const [notes] = useState(() => new Map<string, string>())
  const tab = query.get("tab") === "history" ? "history" : "waiting"
  const selectTab = (next: string) => setQuery({ tab: next === "history" ? next : undefined, kind: undefined })
  return (
    <Page
      title="Inbox"
      status={
        <div className="wf-row">
          <Tabs label="Show" tabs={TABS} value={tab} onChange={selectTab} />
        </div>
      }
    >
      {tab === "history" ? (
        <AuditHistory />
      ) : (
        <UnsentNotes value={notes}>
          <Loaded query={openWaits}>{(waits) => <OpenWaits waits={waits} source={openWaits} />}</Loaded>
        </UnsentNotes>
      )}
    </Page>
  )
}

function InboxFilters({ kinds, rows }: { kinds: readonly string[]; rows: readonly Pick<WfWait, "run">[] }) {
  const { query } = useNavigation()
  const listed = useWfQuery("listWorkflows", [], { enabled: useCan()("definitions:read") }).data ?? []
  // The selected workflow stays an option when it has no rows.
  const names = new Map(query.getAll("workflow").map((id) => [id, "One workflow"]))
  for (const { run } of rows) if (run.workflowId) names.set(run.workflowId, getRunName(run))
  for (const { id, name } of listed) names.set(id, name)
  const workflows = [...names]
    .map(([value, label]) => ({ value, label }))
    .toSorted((a, b) => a.label.localeCompare(b.label))
  return (
    <div className="wf-filters">
      <SearchFilter placeholder="Subject, amount, person…" />
      <Filter name="kind" label="Kind" options={kinds} />
      <Filter name="workflow" label="Workflow" options={workflows} />
      <Filter name="runs" label="Runs" options={RUNS} placeholder="Real runs" />
    </div>
  )
}

function AuditHistory() {
  const { query } = useNavigation()
  const filter = readAuditFilter(query)
  const history = useAuditEntries(filter)
  const isFiltered = (filter.kind ?? filter.workflowId ?? filter.search) !== undefined || filter.trials === "only"
  const empty =
    isFiltered || history.hasNextPage ? (
      <Empty title={history.hasNextPage ? "No recent entry matches these filters" : "Nothing matches these filters"} />
    ) : (
      <Empty icon={History} title="Nothing has been decided yet">
        Decisions, messages, cancels and repairs appear here, with who made them and why.
      </Empty>
    )
  return (
    <div className="wf-stack">
      <InboxFilters kinds={ENTRY_KINDS} rows={history.data ?? []} />
      <Loaded query={history}>
        {(entries) => (
          <>
            {entries.length === 0 && empty}
            <AuditEntries query={history} entries={entries} showRun />
          </>
        )}
      </Loaded>
    </div>
  )
}

function OpenWaits({ waits, source }: { waits: readonly WfWait[]; source: UseQueryResult }) {
  const { query } = useNavigation()
  const matches = filterWaits(waits, query)
  const trialCount = query.get("runs") ? 0 : waits.filter(({ run }) => run.isTrial).length
  const listedCount = waits.length - trialCount
  return (
    <div className="wf-stack">
      <InboxFilters kinds={KINDS} rows={waits} />
      <div className="wf-row">
        <small>
          {matches.length < listedCount && `${matches.length} of `}
          {waits.length >= MAX_OPEN_WAITS ? `the oldest ${listedCount}` : listedCount} waiting
          {trialCount > 0 && `, not counting ${trialCount} in trials`}
        </small>
        <small className="wf-push">In the list, J and K move between cards</small>
      </div>
      <WaitCards key={query.toString()} waits={matches} showRun />
      {matches.length === 0 && <EmptyInbox isFiltered={listedCount > 0} source={source} />}
    </div>
  )
}

function EmptyInbox({ isFiltered, source }: { isFiltered: boolean; source: UseQueryResult }) {
  const isOnline = useIsOnline()
  // The last list was empty, which says nothing about the present.
  if (!isOnline || (source.failureReason ?? source.error))
    return <Empty title="The inbox could not be checked">New requests appear once the server can be reached.</Empty>
  if (isFiltered) return <Empty title="Nothing matches these filters" />
  return (
    <Empty icon={Inbox} title="Nothing is waiting for you">
      Approvals, calls whose outcome is unknown, and failed compensations appear here.
    </Empty>
  )
}
