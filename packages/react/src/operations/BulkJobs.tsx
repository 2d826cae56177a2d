import { useEffect, useEffectEvent, useState } from "react"
import type { ResultOf } from "weft-sdk/client"
import { useCan, useRefresh, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { formatTime, pluralize } from "../kit/format.ts"
import { Link } from "../kit/navigation.tsx"
import { Button } from "../kit/primitives.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import { formatExact } from "./breakdowns.tsx"

type Job = ResultOf<"listBulkJobs">[number]

/** For how long after its end a job is shown without being asked for. */
const RECENT_MS = 10 * 60_000
const VERBS = { cancel: ["Cancelling", "Cancelled"], resume: ["Resuming", "Resumed"], restart: ["Retrying", "Retried"] }
const SKIP_REASONS: Record<string, string> = {
  ended: "that had already ended",
  repeated: "that had already been repeated",
  "repeats-writes": "that would repeat a write, which you must confirm on the run",
  unreconciled: "with a call whose outcome must be settled first",
  deleted: "that had been deleted",
  rejected: "that could not be repeated; open one and try it there to see why",
}

/** The progress of the jobs that are running or have just ended. */
export function BulkJobs() {
  const [showsAll, setShowsAll] = useState(false)
  const { data: jobs = [], dataUpdatedAt } = useWfQuery("listBulkJobs", [], {
    refetchInterval: (jobs) => (jobs?.some(({ finishedAt }) => finishedAt === null) ? 700 : 15_000),
  })
  // The list would otherwise contradict a job's result until its next poll.
  const refresh = useEffectEvent(useRefresh())
  const lastFinishedAt = Math.max(0, ...jobs.map(({ finishedAt }) => finishedAt ?? 0))
  useEffect(() => {
    if (lastFinishedAt > 0) refresh()
  }, [lastFinishedAt])
  const recent = jobs.filter(
    ({ finishedAt }, index) => finishedAt === null || (index === 0 && finishedAt > dataUpdatedAt - RECENT_MS),
  )
  return (
    jobs.length > 0 && (
      <section className="wf-jobs" aria-label="Bulk actions">
        {(showsAll ? jobs : recent).map((job) => (
          <JobProgress key={job.id} job={job} />
        ))}
        {jobs.length > recent.length && (
          <Button variant="ghost" size="sm" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
            {showsAll ? "Hide earlier bulk actions" : "Show earlier bulk actions"}
          </Button>
        )}
      </section>
    )
  )
}

function JobProgress({ job }: { job: Job }) {
  const { action, status, total, appliedCount, skippedCount } = job
  const stop = useWfMutation((client) => client.cancelBulkJob(job.id))
  const can = useCan()
  const isActive = job.finishedAt === null
  const title = `${VERBS[action][isActive ? 0 : 1]} ${formatExact(appliedCount)} of ${pluralize(total, "run")}`
  const ending = { cancelled: ", then stopped", failed: ", then failed. Start it again for the rest" }[status as string]
  return (
    <div className="wf-card">
      <div className="wf-row">
        <strong role="status">{`${title}${ending ?? ""}`}</strong>
        <small className="wf-push">{[job.createdBy, formatTime(job.createdAt)].filter(Boolean).join(" · ")}</small>
        {isActive && (can("runs:cancel") || can("runs:trigger")) && (
          <Button variant="outline" size="sm" disabled={stop.isPending} onClick={() => stop.mutate()}>
            Stop
          </Button>
        )}
      </div>
      {isActive && <progress aria-label={title} max={total} value={appliedCount + skippedCount} />}
      {Object.entries(job.skipped).map(([reason, { count, runIds }]) => (
        <small key={reason}>
          Skipped: {pluralize(count, "run")} {SKIP_REASONS[reason]}.{" "}
          {runIds.map((id) => (
            <Link key={id} to={`runs/${id}`}>
              <code>{id.slice(-8)}</code>
            </Link>
          ))}
          {count > runIds.length && "…"}
        </small>
      ))}
      <ErrorNotice error={stop.error} />
    </div>
  )
}
