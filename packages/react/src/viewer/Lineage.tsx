import type { ResultOf } from "weft-sdk/client"
import { useWfQuery } from "../data/hooks.ts"
import { formatTime } from "../kit/format.ts"
import { Section } from "../kit/layout.tsx"
import { ErrorNotice, Loaded } from "../kit/states.tsx"
import { Value } from "../kit/Value.tsx"
import { hasEnded } from "../runs/status.ts"
import type { LiveRun } from "../runs/useRun.ts"
import { RunLink } from "./RunLink.tsx"
import { formatStepName } from "./steps.ts"

type Repair = ResultOf<"getRunLineage">["successors"][number]

const LINEAGE_POLL_MS = 10_000

/** It is polled, because a colleague may repair the run while it is on screen. */
export const useLineage = ({ id, status }: LiveRun["run"]) =>
  useWfQuery("getRunLineage", [id], { refetchInterval: hasEnded(status) && LINEAGE_POLL_MS })

const TITLES: Record<Repair["mode"], { source: string; successor: string }> = {
  resume: { source: "Resumes an earlier run", successor: "Resumed in a new run" },
  "failed-items": {
    source: "Retries the failed items of an earlier run",
    successor: "Failed items retried in a new run",
  },
  restart: { source: "Runs an earlier run again", successor: "Started again as a new run" },
  fork: { source: "Forked from an earlier run", successor: "Forked into a new run" },
}

/** What differs between the two runs of `repair`. */
function describeChanges(
  live: LiveRun,
  { path, isOutputEdited }: Repair,
  versions: readonly (number | null | undefined)[],
) {
  const step = live.steps.get(path ?? "")
  const name = step ? `“${formatStepName(live, step)}”` : "one step"
  const [before, after] = versions
  return [
    path && (isOutputEdited ? `The output of ${name} was replaced.` : `From ${name} on.`),
    before && after && before !== after && `Version ${after} instead of ${before}.`,
  ]
    .filter(Boolean)
    .join(" ")
}

/** The run that this one was made from, and the runs that were made from it. */
export function Lineage({ live, onOpenRun }: { live: LiveRun; onOpenRun: ((runId: string) => void) | undefined }) {
  const { data, error } = useLineage(live.run)
  if (!data || (!data.source && data.successors.length === 0)) return <ErrorNotice error={error} />
  const { source, successors } = data
  function renderLink(repair: Repair, direction: "source" | "successor") {
    const { run, mode } = repair
    const title = TITLES[mode][direction]
    if (!run) return <p className="wf-muted">{title}, which was deleted or which you may not see.</p>
    const versions = [run.versionNumber, live.run.versionNumber]
    const changes = describeChanges(live, repair, direction === "source" ? versions : versions.toReversed())
    return (
      <RunLink
        key={run.id}
        run={run}
        title={title}
        detail={`${formatTime(run.createdAt)}. ${changes}`}
        onOpenRun={onOpenRun}
      />
    )
  }
  return (
    <Section title="Related runs">
      <div className="wf-list" role="group" aria-label="Related runs">
        {source && renderLink(source, "source")}
        {successors.map((repair) => renderLink(repair, "successor"))}
      </div>
      {source?.run && source.path && source.isOutputEdited && (
        <div className="wf-section" role="group" aria-label="What the fork changed">
          <ForkedOutput title="Before" runId={source.run.id} path={source.path} />
          <ForkedOutput
            title="In this run"
            runId={live.run.id}
            path={source.path}
            isReady={!!live.steps.get(source.path)?.finishedAt}
          />
        </div>
      )}
    </Section>
  )
}

function ForkedOutput({
  title,
  runId,
  path,
  isReady = true,
}: {
  title: string
  runId: string
  path: string
  isReady?: boolean
}) {
  const query = useWfQuery("getRunStep", [{ runId, path }], { enabled: isReady })
  return (
    <div className="wf-section">
      <h3>{title}</h3>
      {query.data === null ? (
        <p>The step did not run.</p>
      ) : (
        isReady && <Loaded query={query}>{(step) => <Value value={step.output ?? step.error} />}</Loaded>
      )}
    </div>
  )
}
