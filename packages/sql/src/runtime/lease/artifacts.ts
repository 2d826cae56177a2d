import type { RunEvent } from "#internal/core"

/** A tool's or a run's output that is longer than this, as JSON, is left out of its event. */
const INLINE_LENGTH = 64 * 1024

/** Puts an artifact reference in place of a large output. The content stays where the run stored it. */
export function withArtifacts(runId: string, event: RunEvent): RunEvent {
  if (event.type !== "output" && event.type !== "tool-result") return event
  const text = JSON.stringify(event.output) ?? ""
  if (text.length <= INLINE_LENGTH) return event
  const artifact = {
    id: `${runId}-${event.cursor}`,
    mediaType: "application/json",
    sizeBytes: new TextEncoder().encode(text).length,
  }
  return { ...event, output: undefined, artifact }
}

/** The run and the event that an artifact's id names. */
export function parseArtifactId(id: string): { readonly runId: string; readonly cursor: number } | undefined {
  const [, runId, cursor] = /^(\w+)-(\d{1,16})$/.exec(id) ?? []
  return runId ? { runId, cursor: Number(cursor) } : undefined
}
