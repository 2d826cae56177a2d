// What happens inside a run's steps: waits, failed attempts, model turns, an agent's calls and child runs.
import * as Effect from "effect/Effect"
import type { AgentStepInfo, StoredError, WaitRequest } from "#internal/core"
import { sql } from "../../db/sql.ts"
import { type EntryRow, type RunRow, truncateErrorMessage, type WaitRow } from "../../store/rows.ts"
import { decode, Storage } from "../../store/Store.ts"
import { HAS_RETRY, readLogEvents } from "./log-events.ts"
import { type CallReconciliation, decodeReconciliation } from "./reconciliations.ts"

export const SPAN_KINDS = [
  "approval",
  "reconciliation",
  "message",
  "timer",
  "timeout",
  "backoff",
  "attempt",
  "turn",
  "call",
  "child",
] as const

export interface Span {
  readonly kind: (typeof SPAN_KINDS)[number]
  /** It starts with the path of its step. */
  readonly key: string
  readonly status: "waiting" | "completed" | "failed" | "cancelled" | "denied" | "expired"
  /** Only the end of an attempt, a turn or a call is stored. */
  readonly startedAt?: number | undefined
  readonly finishedAt?: number | undefined
  /** When a timer fires, a wait expires, or the next attempt is due. */
  readonly dueAt?: number | undefined
  /** An approval's title, a tool, a model, or the channels of a wait. */
  readonly name?: string | undefined
  /** The number of the attempt that failed. */
  readonly attempt?: number | undefined
  readonly error?: string | undefined
  /** For a reconciliation, and for the turn or the call that it is about. */
  readonly reconciliation?: CallReconciliation | undefined
  readonly childRunId?: string | undefined
}

/** Of each source: open waits, ended waits, attempts, turns with calls, and children. */
const MAX_SPANS = 2000

function describeRequest(request: WaitRequest, key: string): Pick<Span, "kind" | "name" | "attempt"> {
  if (request.kind === "approval") return { kind: "approval", name: request.title }
  if (request.kind === "reconciliation") return { kind: "reconciliation", name: request.toolId }
  if (request.kind === "event") return { kind: "message", name: request.channels.join(", ") }
  if (request.kind === "timer" && request.attempts !== undefined) return { kind: "backoff", attempt: request.attempts }
  return { kind: /[/:]deadline$/.test(key) ? "timeout" : "timer" }
}

function decodeWaitSpan(row: WaitRow): Span {
  const isDenied = decode<{ approved?: boolean } | undefined>(row.answer)?.approved === false
  const answeredStatus = isDenied ? "denied" : "completed"
  return {
    ...describeRequest(decode(row.request), row.key),
    key: row.key,
    status:
      row.status === "answered"
        ? answeredStatus
        : row.status === "open" || row.status === "held"
          ? "waiting"
          : row.status,
    startedAt: row.created_at,
    finishedAt: row.answered_at ?? (row.status === "expired" ? row.deadline! : undefined),
    dueAt: row.deadline ?? undefined,
    reconciliation: decodeReconciliation(row),
  }
}

function decodeEntrySpan({ key, at, subject, failure }: EntryRow): Span {
  const info = decode<AgentStepInfo>(subject)
  const error = decode<StoredError | undefined>(failure)
  const failedStatus =
    error?._tag === "ToolDeniedError" ? "denied" : error?._tag === "AbandonedError" ? "cancelled" : "failed"
  return {
    kind: info.type,
    key,
    status: error ? failedStatus : "completed",
    finishedAt: at,
    name: info.type === "turn" ? info.modelId : info.toolName,
    error: truncateErrorMessage(error?.message) ?? undefined,
  }
}

type ChildRow = Pick<RunRow, "id" | "key_prefix" | "created_at" | "finished_at" | "status">

/** A child's key prefix is one of its parent's, a colon and the key of the call. Only a child's own prefix has a colon. */
function decodeChildSpan(row: ChildRow, parentPrefix: string): Span {
  const { id, key_prefix: prefix, status } = row
  return {
    kind: "child",
    key: prefix.slice((prefix.startsWith(`${parentPrefix}:`) ? parentPrefix.length : prefix.indexOf(":")) + 1),
    status: status === "completed" || status === "failed" || status === "cancelled" ? status : "waiting",
    startedAt: row.created_at,
    finishedAt: row.finished_at ?? undefined,
    childRunId: id,
  }
}

/** The latest spans of a run. `isTruncated` is set if a source has more than 2,000. */
export const readSpans = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const selectWaits = sql`SELECT key, kind, status, settled, deadline, created_at, answered_at, request, answer
    FROM wf_wait INDEXED BY wf_wait_run WHERE run_id = ${runId} AND kind <> 'child'`
  const [[run] = [], ...sources] = yield* store.run([
    sql`SELECT key_prefix FROM wf_run WHERE id = ${runId}`,
    sql`${selectWaits} AND +status = 'open' ORDER BY created_at LIMIT ${MAX_SPANS + 1}`,
    sql`${selectWaits} AND status NOT IN ('open', 'held') AND kind IN ('approval', 'reconciliation') ORDER BY created_at DESC LIMIT ${MAX_SPANS + 1}`,
    sql`SELECT key, at, subject, failure FROM wf_run_entry WHERE run_id = ${runId} AND subject IS NOT NULL ORDER BY cursor DESC LIMIT ${MAX_SPANS + 1}`,
    sql`SELECT id, key_prefix, created_at, finished_at, status FROM wf_run INDEXED BY wf_run_children
      WHERE parent_run_id = ${runId} ORDER BY id DESC LIMIT ${MAX_SPANS + 1}`,
  ])
  const [openWaits = [], endedWaits = [], entries = [], children = []] = sources.map((rows) => rows.slice(0, MAX_SPANS))
  yield* store.loadOffloadedValues(endedWaits, "answer")
  yield* store.loadOffloadedValues(entries, "failure")
  const attempts = (yield* readLogEvents(runId, HAS_RETRY, { rowLimit: MAX_SPANS + 1 })).flatMap((event): Span[] => {
    if (event.type !== "retry" && event.type !== "tool-retry") return []
    const { path: key, attempt, ts: finishedAt, delayMs } = event
    const name = event.type === "retry" ? event.modelId : event.toolId
    const error = truncateErrorMessage(event.error.message) ?? undefined
    return [{ kind: "attempt", key, status: "failed", attempt, name, finishedAt, dueAt: finishedAt + delayMs, error }]
  })
  const waitSpans = ([...endedWaits.toReversed(), ...openWaits] as unknown as WaitRow[]).map(decodeWaitSpan)
  const reconciliations = new Map(
    waitSpans.flatMap(({ key, reconciliation }) => (reconciliation ? [[key, reconciliation] as const] : [])),
  )
  const spans: Span[] = [
    ...attempts.slice(-MAX_SPANS),
    ...waitSpans,
    ...(entries.toReversed() as unknown as EntryRow[]).map((row) => ({
      ...decodeEntrySpan(row),
      reconciliation: reconciliations.get(row.key),
    })),
    ...(children.toReversed() as unknown as ChildRow[]).map((row) => decodeChildSpan(row, run!.key_prefix as string)),
  ]
  return { spans, isTruncated: [attempts, ...sources].some(({ length }) => length > MAX_SPANS) }
})
