import { useInfiniteQuery } from "@tanstack/react-query"
import type { WfDataClient } from "weft-sdk/client"
import { useWfContext } from "../data/context.ts"
import { NETWORK_OPTIONS } from "../data/hooks.ts"
import { formatTime, toSentenceCase, toText } from "../kit/format.ts"
import { Section, Status, type Tone } from "../kit/layout.tsx"
import { StackButton } from "../kit/primitives.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import { Summary } from "../kit/Value.tsx"
import { formatAuthor } from "../runs/reconciliation.ts"
import { type AuditEntry, describeAnswer, getCallTitle } from "./labels.ts"
import { RunContext } from "./RunContext.tsx"
import type { AuditFilter } from "./search.ts"

const REFRESH_INTERVAL_MS = 5000
const PAGE_SIZE = 200
const MAX_REQUESTS_PER_PAGE = 25
const REPAIRS = { resume: "Resumed", restart: "Run again", "failed-items": "Failed items retried", fork: "Forked" }

function describeEntry(entry: AuditEntry): { action: string; subject?: string | undefined; tone: Tone } {
  switch (entry.action) {
    case "decision":
    case "reconciliation":
      return {
        action: describeAnswer(entry, entry.compensationError !== undefined),
        subject: getCallTitle(entry),
        tone: entry.approved === false || entry.outcome === "failed" ? "danger" : "success",
      }
    case "message":
      return { action: "Message sent", subject: toSentenceCase(entry.channel ?? ""), tone: "neutral" }
    case "cancel":
      return { action: entry.force ? "Cancelled without undoing" : "Cancelled", tone: "warning" }
    default:
      return { action: REPAIRS[entry.action] + (entry.confirmWrites ? ", repeating writes," : ""), tone: "info" }
  }
}

function Entry({ entry, showRun }: { entry: AuditEntry; showRun: boolean }) {
  const { action, subject, tone } = describeEntry(entry)
  return (
    <li>
      <i className="wf-dot" data-tone={tone} />
      <div>
        <p>
          {subject && <strong>{/[?!.:]$/.test(subject) ? subject : `${subject}:`} </strong>}
          {action}
          {formatAuthor(entry.requestedBy)} {showRun && entry.run.isTrial && <Status status="trial" />}
        </p>
        {entry.reason && <blockquote>{entry.reason}</blockquote>}
        {Object.entries(entry.corrections ?? {}).map(([name, { from, to }]) => (
          <p key={name}>
            {toSentenceCase(name)}: <del>{toText(from ?? "(empty)")}</del> → <ins>{toText(to ?? "(empty)")}</ins>
          </p>
        ))}
        {entry.blobError && <p className="wf-muted">The stored answer could not be read.</p>}
        <RunContext run={entry.run} path={entry.path} showRun={showRun} />
        {entry.summary != null && (
          <details>
            <summary>What was asked</summary>
            <Summary value={entry.summary} />
          </details>
        )}
      </div>
      <time dateTime={new Date(entry.at).toISOString()} title={new Date(entry.at).toLocaleString()}>
        {formatTime(entry.at)}
      </time>
    </li>
  )
}

/** The server searches a limited number of entries in one request, so a page of rare matches takes several. */
async function loadPage(client: WfDataClient, filter: AuditFilter, before: string | undefined, signal: AbortSignal) {
  const entries: AuditEntry[] = []
  for (let requestCount = 1; ; requestCount++) {
    const page = await client.listAuditEntries({ ...filter, before, limit: PAGE_SIZE - entries.length })
    entries.push(...page.entries)
    if (page.next === null || entries.length === PAGE_SIZE || requestCount === MAX_REQUESTS_PER_PAGE || signal.aborted)
      return { entries, next: page.next, requestCount }
    before = page.next
  }
}

/** The entries that match `filter`, among those that the caller may see. */
export function useAuditEntries(filter: AuditFilter) {
  const { client, cacheKey } = useWfContext()
  return useInfiniteQuery({
    queryKey: [cacheKey, "auditEntries", filter],
    queryFn: ({ pageParam, signal }) => loadPage(client, filter, pageParam, signal),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
    select: ({ pages }) => pages.flatMap(({ entries }) => entries),
    ...NETWORK_OPTIONS,
    // A long search is not polled.
    refetchInterval: ({ state }) =>
      !state.data?.pages.some(({ requestCount }) => requestCount > 1) && REFRESH_INTERVAL_MS,
  })
}

interface AuditEntriesProps {
  query: ReturnType<typeof useAuditEntries>
  entries: readonly AuditEntry[]
  showRun: boolean
}

export function AuditEntries({ query, entries, showRun }: AuditEntriesProps) {
  return (
    <>
      <ol className="wf-audit" aria-label="History">
        {entries.map((entry) => (
          <Entry key={entry.id} entry={entry} showRun={showRun} />
        ))}
      </ol>
      {query.hasNextPage && (
        <StackButton disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
          Show earlier
        </StackButton>
      )}
    </>
  )
}

/** Who did what to a run and to its descendants, and why. */
export function AuditTrail({ runId }: { runId: string }) {
  const query = useAuditEntries({ runId })
  if (!query.data?.length) return <ErrorNotice error={query.data ? null : query.error} />
  return (
    <Section title="History">
      <AuditEntries query={query} entries={query.data} showRun={false} />
    </Section>
  )
}
