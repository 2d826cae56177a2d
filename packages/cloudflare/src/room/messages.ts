import type { Artifact, LogRecord, RunEvent, RunStatus } from "weft-sdk/engine"

/** One line of a run's log. */
export type RoomLog = Omit<LogRecord, "level"> & {
  readonly level: LogRecord["level"] | "node-start" | "node-end"
  readonly meta?: unknown
}

/** The state of a run when a socket connects without a cursor. Each array contains its last 1,000 entries. */
export interface RoomSnapshot {
  status: RunStatus
  progress: string[]
  logs: RoomLog[]
  /** The answer so far. */
  answer: string
  output: unknown
  /** Replaces an output that is too large for a message. */
  artifact?: Artifact | undefined
  error: string | null
}

/** A message from a room. Reconnect with the last message's `cursor` to receive exactly the later messages. */
export type RoomMessage = { readonly cursor: number } & (
  | { readonly type: "snapshot"; readonly data: RoomSnapshot }
  | { readonly type: "status"; readonly data: RunStatus }
  | { readonly type: "log"; readonly data: RoomLog }
  | { readonly type: "stream"; readonly channel: "progress"; readonly data: string }
  | { readonly type: "answer" | "error"; readonly data: string }
  | { readonly type: "output"; readonly data: unknown; readonly artifact?: Artifact | undefined }
  /** Any other timeline event. A `turn-start` with `answer` set resets the answer. */
  | { readonly type: "event"; readonly data: RunEvent }
)

export function toRoomMessages(event: RunEvent): RoomMessage[] {
  const { cursor, ts } = event
  if (event.type === "status") return [{ type: "status", data: event.status, cursor }]
  if (event.type === "error") return [{ type: "error", data: event.error.message, cursor }]
  if (event.type === "output") return [{ type: "output", data: event.output ?? null, artifact: event.artifact, cursor }]
  if (event.type === "text" && event.answer) return [{ type: "answer", data: event.delta, cursor }]
  if (event.type === "node-start" || event.type === "node-end") {
    const { type: level, nodeId, nodeKind, cursor: _cursor, ts: _ts, ...meta } = event
    return [{ type: "log", data: { level, message: nodeId, ts, nodeId, nodeKind, meta }, cursor }]
  }
  if (event.type !== "log") return [{ type: "event", data: event, cursor }]

  const { level, message, nodeId, nodeKind, sequence } = event
  const log: RoomMessage = { type: "log", data: { level, message, ts, nodeId, nodeKind, sequence }, cursor }
  // Half a cursor, so that a client can resume between the two messages of this one event.
  return level === "progress" ? [{ type: "stream", channel: level, data: message, cursor: cursor - 0.5 }, log] : [log]
}

const MAX_SNAPSHOT_LOGS = 1000

export const createEmptySnapshot = (): RoomSnapshot => ({
  status: "queued",
  progress: [],
  logs: [],
  answer: "",
  output: null,
  error: null,
})

export function addToSnapshot(snapshot: RoomSnapshot, message: RoomMessage): void {
  const append = <A>(list: A[], entry: A) => list.push(entry) > MAX_SNAPSHOT_LOGS && list.shift()
  if (message.type === "status") snapshot.status = message.data
  if (message.type === "log") append(snapshot.logs, message.data)
  if (message.type === "stream") append(snapshot.progress, message.data)
  if (message.type === "error") snapshot.error = message.data
  if (message.type === "output") Object.assign(snapshot, { output: message.data, artifact: message.artifact })
  if (message.type === "answer") snapshot.answer += message.data
  if (message.type === "event" && message.data.type === "turn-start" && message.data.answer) snapshot.answer = ""
}
