// What a reader may see of a run. The RPC methods, the event stream and the rooms on Cloudflare all apply this rule.
import * as Struct from "effect/Struct"
import type { EventBody, RunEvent } from "weft-sdk/engine"

/** What a reader who may follow a run may also do to it. With neither permission, it sees progress and the answer. */
export interface RunAccess {
  readonly canInspect: boolean
  readonly canApprove: boolean
}

/** Whether a reader sees a wait's arguments, its idempotency key and its answer. */
export const canReadWaits = ({ canInspect, canApprove }: RunAccess) => canInspect || canApprove

/** An error message may quote a tool's result, a prompt or an approver's note. */
const REDACTED_ERROR = "The run did not finish."

export const redactError = (message: string | null, { canInspect }: RunAccess) =>
  canInspect || message === null ? message : REDACTED_ERROR

/** The id of the descendant that a relayed event comes from. `redactEvent` needs the reader's access to that run. */
export const findRelayedRunId = (event: EventBody): string | undefined =>
  event.type === "child-event" ? (findRelayedRunId(event.event) ?? event.runId) : undefined

/** The part of `event` that a reader may see, or `undefined` if there is none. */
export function redactEvent(event: RunEvent, access: RunAccess): RunEvent | undefined {
  if (access.canInspect) return event
  const body = pickPublicFields(event, access, false)
  return body && { ...body, cursor: event.cursor, ts: event.ts }
}

const NODE_FIELDS = ["type", "path", "nodeId", "nodeKind"] as const
const CALL_FIELDS = ["type", "path", "turn", "toolCallId", "toolName"] as const
const WAIT_FIELDS = ["id", "runId", "kind", "path", "title", "toolId", "toolCallId", "channels", "expiresAt"] as const

/** An allowlist, so that a new type of event, or a new field beside a private one, stays private. */
function pickPublicFields(event: EventBody, access: RunAccess, isRelayed: boolean): EventBody | undefined {
  switch (event.type) {
    case "status":
    case "node-start":
    case "wait-end":
      return event
    // A child's answer is a tool's result to its parent.
    case "output":
      return isRelayed ? undefined : event
    case "turn-start":
    case "text":
    case "source":
    case "file":
      return event.answer && !isRelayed ? event : undefined
    case "log":
      return event.level === "progress" ? event : undefined
    case "node-end":
      return {
        ...Struct.pick(event, [...NODE_FIELDS, "status", "durationMs", "decision"]),
        error: event.error && REDACTED_ERROR,
      }
    case "compensation":
      return { ...event, error: event.error && REDACTED_ERROR }
    case "error":
      return { type: "error", error: { _tag: event.error._tag, message: REDACTED_ERROR } }
    case "tool-call":
      return { ...Struct.pick(event, CALL_FIELDS), input: undefined }
    case "tool-result":
      return { ...Struct.pick(event, [...CALL_FIELDS, "denied"]), error: event.error && "The call failed." }
    case "wait":
      return canReadWaits(access) ? event : { type: "wait", wait: Struct.pick(event.wait, WAIT_FIELDS) }
    case "child-event": {
      const relayed = pickPublicFields(event.event, access, true)
      return relayed && { ...event, event: relayed }
    }
    default:
      return undefined
  }
}
