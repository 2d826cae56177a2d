import * as Record from "effect/Record"
import * as Struct from "effect/Struct"
import type { Decision, Message, Wait, WaitEnding } from "../durable/Journal.ts"
import type { StoredError } from "../values/errors.ts"
import type { NodeKind } from "../graph/schema.ts"
import { isRecord, formatPreview, toStored } from "../values/json.ts"

/** Every `RunStatus`. */
export const RUN_STATUSES = [
  "queued",
  "running",
  "waiting",
  "compensating",
  "done",
  "completed",
  "failed",
  "cancelled",
] as const
/** A run's status. `done` means that the result is ready while other branches are running, and
 * `compensating` that the run has failed or was cancelled, and is undoing its writes. */
export type RunStatus = (typeof RUN_STATUSES)[number]
/** The status of one node, for one item. */
export type StepStatus = "running" | "waiting" | "completed" | "failed" | "cancelled"
export type LogLevel = "progress" | "info" | "thinking" | "tool" | "warn" | "error" | "state"

/** How far the undoing of a step has come. For a step with a child run, it covers all the writes of that run. */
export interface CompensationState {
  /** `failed` means that a write still stands: an operator gave it up, or nobody could be asked. */
  readonly status: "running" | "completed" | "failed"
  /** The tool of the latest compensation. */
  readonly toolId: string
  readonly undoneWriteCount: number
  readonly error?: string | undefined
}

/** Whether a run with this status has ended. */
export const isFinal = (status: RunStatus) => status === "completed" || status === "failed" || status === "cancelled"

/** Whether `event` is the last of its run. */
export const isLastEvent = (event: EventBody) => event.type === "status" && isFinal(event.status)

/** The tokens of one or more model turns. */
export interface Usage {
  readonly inputTokens: number
  readonly outputTokens: number
  /** The part of `inputTokens` that was read from a prompt cache. Like the next two, it is absent if it is 0. */
  readonly cacheReadTokens?: number
  /** The part of `inputTokens` that was written to a prompt cache. */
  readonly cacheWriteTokens?: number
  /** The part of `outputTokens` that was reasoning. */
  readonly reasoningTokens?: number
}

/** A page or a document that a model has cited. */
export type Source = { readonly id: string } & (
  | { readonly sourceType: "url"; readonly url: string; readonly title?: string | undefined }
  | {
      readonly sourceType: "document"
      readonly title: string
      readonly mediaType: string
      readonly filename?: string | undefined
    }
)

/** Something that a run needs from outside: a decision, a reconciliation, or a message. */
export interface WaitInfo {
  readonly id: string
  readonly runId: string
  readonly kind: "approval" | "reconciliation" | "event"
  /** The step that waits. It starts with the path of its node. */
  readonly path: string
  readonly title?: string
  readonly summary?: unknown
  readonly toolId?: string
  readonly toolCallId?: string | undefined
  readonly idempotencyKey?: string
  /** Set on a reconciliation for a compensation that has failed: the message of its error. */
  readonly compensationError?: string | undefined
  readonly channels?: readonly string[]
  readonly expiresAt?: number | undefined
}

/** The public form of a wait. Timers, child runs and the intents of calls in flight have none. */
export function describeWait(runId: string, { id, key, request, deadline, held }: Wait): WaitInfo | undefined {
  if (held || request.kind === "timer" || request.kind === "child") return undefined
  const location = { id, runId, path: key, expiresAt: deadline }
  if (request.kind === "event") return { ...request, ...location }
  if (request.kind === "approval") return { ...Struct.omit(request, ["arguments"]), ...location }
  const { kind, toolId, summary, idempotencyKey, compensationError } = request
  return { kind, toolId, summary, idempotencyKey, ...(compensationError && { compensationError }), ...location }
}

/** The event for a wait's end. A reconciliation that its run abandoned has not ended. */
export function createWaitEndEvent(
  wait: Wait,
  ending: WaitEnding,
  [answer]: readonly Message[],
): EventBody | undefined {
  const { kind } = wait.request
  if (kind === "timer" || kind === "child" || (kind === "reconciliation" && ending === "cancelled")) return undefined
  const approved = kind === "approval" ? (answer?.payload as Decision | undefined)?.approved === true : undefined
  return { type: "wait-end", waitId: wait.id, ending, approved }
}

const MAX_SUMMARY_LENGTH = 8192
const MIN_VALUE_LENGTH = 100

/** The summary that a wait stores. A longer value is truncated, and marked as such. */
export function truncateSummary(value: unknown): unknown {
  const summary = toStored(value, "summary")
  if ((JSON.stringify(summary)?.length ?? 0) <= MAX_SUMMARY_LENGTH) return summary
  return { truncated: true, preview: formatPreview(shortenValues(summary), MAX_SUMMARY_LENGTH / 2) }
}

/** Shortens the long strings and arrays in `summary`, so that one argument cannot push the others out of the preview. */
function shortenValues(summary: unknown): unknown {
  if (!isRecord(summary)) return summary
  const maxLength = Math.max(MIN_VALUE_LENGTH, Math.floor(MAX_SUMMARY_LENGTH / 4 / Object.keys(summary).length))
  return Record.map(summary, (value) => {
    if (JSON.stringify(value).length <= maxLength) return value
    if (isRecord(value)) return shortenValues(value)
    return typeof value === "string"
      ? `${value.slice(0, maxLength).toWellFormed()}...`
      : formatPreview(value, maxLength)
  })
}

/** Replaces content that is too large for an event. `readArtifact` returns the content. */
export interface Artifact {
  readonly id: string
  readonly mediaType: string
  readonly sizeBytes?: number
  readonly sha256?: string
}

interface NodeLocation {
  readonly path: string
  readonly nodeId: string
  readonly nodeKind: NodeKind
}

/** `path` is the agent node's, and turns count from 0. */
interface TurnLocation {
  readonly path: string
  readonly turn: number
}

interface CallLocation extends TurnLocation {
  readonly toolCallId: string
  readonly toolName: string
  /** Set if the model's provider makes the call. */
  readonly providerExecuted?: boolean | undefined
}

/** What an agent does. A `turn-start` replaces whatever came before for the same turn. */
export type AgentEventBody =
  | (TurnLocation & { readonly type: "turn-start"; readonly answer: boolean })
  | (TurnLocation & { readonly type: "text" | "reasoning"; readonly delta: string; readonly answer: boolean })
  | (CallLocation & { readonly type: "tool-call"; readonly input: unknown })
  | (CallLocation & {
      readonly type: "tool-result"
      readonly output?: unknown
      readonly artifact?: Artifact
      readonly error?: string
      readonly denied?: boolean
    })
  | (TurnLocation & { readonly type: "source"; readonly source: Source; readonly answer: boolean })
  /** A file that the model has generated. `url` is a data URL. */
  | (TurnLocation & {
      readonly type: "file"
      readonly url: string
      readonly mediaType: string
      readonly answer: boolean
    })
  /** The turn compacted the context instead of replying. The counts are of the messages that are now affected. */
  | (TurnLocation & {
      readonly type: "compaction"
      readonly summarizedCount: number
      readonly trimmedCount: number
      readonly summary?: string | undefined
    })
  | (TurnLocation & Usage & { readonly type: "usage"; readonly modelId: string; readonly finishReason: string })

/** Something that happened in a run, before it has a cursor in the timeline. */
export type EventBody =
  | AgentEventBody
  | { readonly type: "status"; readonly status: RunStatus }
  | { readonly type: "output"; readonly output?: unknown; readonly artifact?: Artifact }
  | { readonly type: "error"; readonly error: StoredError }
  | (NodeLocation & { readonly type: "node-start" })
  | (NodeLocation & {
      readonly type: "node-end"
      readonly status: StepStatus
      readonly durationMs: number
      readonly decision?: string | undefined
      readonly error?: string | undefined
    })
  | (Partial<NodeLocation> & {
      readonly type: "log"
      readonly level: LogLevel
      readonly message: string
      readonly sequence?: number
    })
  /** Attempt number `attempt` at a model turn of the node at `path` has failed, and the next is due after `delayMs`. */
  | {
      readonly type: "retry"
      readonly path: string
      readonly modelId: string
      readonly attempt: number
      readonly delayMs: number
      readonly error: StoredError
    }
  /** The same for a tool call. `path` is the call's key, which starts with the path of its node. */
  | {
      readonly type: "tool-retry"
      readonly path: string
      readonly toolId: string
      readonly attempt: number
      readonly delayMs: number
      readonly error: StoredError
    }
  /** The compensation of the node at `path` has started or ended. */
  | (CompensationState & { readonly type: "compensation"; readonly path: string })
  | { readonly type: "wait"; readonly wait: WaitInfo }
  | { readonly type: "wait-end"; readonly waitId: string; readonly ending: WaitEnding; readonly approved?: boolean }
  | { readonly type: "child-event"; readonly path: string; readonly runId: string; readonly event: EventBody }

/** One entry in a run's timeline. Pass its `cursor` to resume right after it. */
export type RunEvent = EventBody & { readonly cursor: number; readonly ts: number }
