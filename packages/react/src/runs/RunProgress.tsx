import { type ComponentType, useEffect, useState } from "react"
import type { RunEvent, RunStatus } from "weft-sdk/client"
import { useWfQuery } from "../data/hooks.ts"
import { Root } from "../kit/Root.tsx"
import { needsPolling, POLL_MS } from "./status.ts"
import { useRunEvents } from "./useRunEvents.ts"

interface ProgressState {
  readonly runId: string
  readonly lines: readonly string[]
  readonly answer: string
}

const MAX_LINES = 100
const NOT_FOUND = "This could not be found."

function reduceProgress(progress: ProgressState, event: RunEvent): ProgressState {
  if (event.type === "log" && event.level === "progress")
    return { ...progress, lines: [...progress.lines, event.message].slice(-MAX_LINES) }
  if (event.type === "turn-start" && event.answer) return { ...progress, answer: "" }
  return event.type === "text" && event.answer ? { ...progress, answer: progress.answer + event.delta } : progress
}

/** What an end user may see of a run: its status, progress lines and answer. It needs only `runs:stream`. */
export function useRunProgress(runId: string) {
  const initialState: ProgressState = { runId, lines: [], answer: "" }
  const [progress, setProgress] = useState(initialState)
  const getRunState = (state: ProgressState) => (state.runId === runId ? state : initialState)
  const isLive = useRunEvents(runId, (events) => {
    setProgress((state) => events.reduce(reduceProgress, getRunState(state)))
    if (events.some(({ type }) => type === "status")) void refetch()
  })
  const { data, error, refetch } = useWfQuery("getRunStatus", [runId], {
    refetchInterval: (run): number | false => !isLive && needsPolling(run) && POLL_MS,
  })
  const { lines, answer } = getRunState(progress)
  return {
    status: data?.status,
    lines,
    answer: typeof data?.output === "string" ? data.output : answer,
    output: data?.output,
    error: data === null ? NOT_FOUND : (data?.error ?? error?.message),
  }
}

/** The props of `RunProgress`. */
export interface RunProgressProps {
  readonly runId: string
  readonly className?: string
  /** Custom labels, by status. */
  readonly labels?: Partial<Record<RunStatus, string>>
}

const LABELS: Record<RunStatus, string> = {
  queued: "Starting…",
  running: "Working…",
  waiting: "Waiting",
  compensating: "Undoing changes…",
  done: "Done",
  completed: "Done",
  failed: "Something went wrong",
  cancelled: "Cancelled",
}

/** The Markdown renderer loads with the first answer. Until then, or if it cannot be loaded, the answer is plain text. */
function Answer({ text }: { text: string }) {
  const [renderer, setRenderer] = useState<{ Markdown: ComponentType<{ children: string }> }>()
  useEffect(() => void import("../kit/Markdown.tsx").then(setRenderer, () => {}), [])
  return renderer ? <renderer.Markdown>{text}</renderer.Markdown> : <p>{text}</p>
}

/** A compact live view of a run, for end users. */
export function RunProgress({ runId, className = "", labels }: RunProgressProps) {
  const { status, lines, answer, error } = useRunProgress(runId)
  const displayStatus = status ?? (error ? "failed" : "queued")
  return (
    <Root className={`wf-progress ${className}`}>
      <div role="status" data-status={displayStatus}>
        <i className="wf-dot" />
        {labels?.[displayStatus] ?? LABELS[displayStatus]}
      </div>
      {lines.length > 0 && (
        <ol aria-live="polite">
          {lines.map((line, i) => (
            <li key={i}>{line}</li>
          ))}
        </ol>
      )}
      {!status && error === NOT_FOUND && <p>{error}</p>}
      {answer && <Answer text={answer} />}
    </Root>
  )
}
