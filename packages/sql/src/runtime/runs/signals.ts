import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  Address,
  type Decision,
  Limits,
  type Reconciliation,
  RunCancelledError,
  toRunError,
  toStored,
} from "#internal/core"
import {
  ConflictError,
  createNotFoundError,
  MessageTooLargeError,
  WaitCancelledError,
  WaitDecidedError,
  WaitExpiredError,
  WaitNotFoundError,
} from "../../db/errors.ts"
import type { Attribution } from "../../store/audit-writes.ts"
import { RunStore } from "../../store/RunStore.ts"
import { listWaits } from "../../store/waits.ts"
import { checkRequest } from "../options/request.ts"
import { checkCorrections } from "./corrections.ts"
import { parseReconciledOutput } from "./reconciled-output.ts"

const encodeMessage = Effect.fnUntraced(function* (payload: unknown, name: string) {
  const text = JSON.stringify(yield* Effect.try({ try: () => toStored(payload ?? null, name), catch: toRunError }))
  const { messageBytes } = yield* Limits
  const bytes = text.length > messageBytes ? text.length : new TextEncoder().encode(text).length
  if (bytes <= messageBytes) return text
  return yield* new MessageTooLargeError({
    message: `The ${name} is over the limit of ${messageBytes} bytes (limits.messageBytes).`,
  })
})

const optionalText = Schema.optional(Schema.String)
/** Checks an approver's answer to an approval. */
export const decisionSchema = Schema.Struct({
  approved: Schema.Boolean,
  note: optionalText,
  decidedBy: optionalText,
  corrections: Schema.optional(Schema.Record(Schema.String, Schema.Unknown)),
})
/** Checks an operator's reconciliation of a call with an unknown outcome. */
export const reconciliationSchema = Schema.Struct({
  outcome: Schema.Literals(["succeeded", "retry", "failed"]),
  output: Schema.optional(Schema.Unknown),
  error: optionalText,
  note: optionalText,
  decidedBy: optionalText,
})

const submitAnswer = Effect.fnUntraced(function* (
  waitId: string,
  kind: "approval" | "reconciliation",
  answer: unknown,
) {
  const text = yield* encodeMessage(answer, "answer")
  const [wait] = yield* listWaits({ id: waitId, status: "all" })
  if (wait?.kind !== kind) {
    const message = wait
      ? `The wait ${waitId} is of the kind "${wait.kind}", not "${kind}".`
      : `There is no wait "${waitId}".`
    return yield* new WaitNotFoundError({ waitId, message })
  }
  if (yield* (yield* RunStore).resolveWait(wait, text, yield* Clock.currentTimeMillis)) return
  const [{ status, answer: first } = wait] = yield* listWaits({ id: waitId, status: "all" })
  if (status === "answered") {
    const author = first?.decidedBy === undefined ? "" : `, by ${JSON.stringify(first.decidedBy)}`
    return yield* new WaitDecidedError({ waitId, message: `The wait ${waitId} has been answered already${author}.` })
  }
  if (status === "cancelled")
    return yield* new WaitCancelledError({ waitId, message: `The wait ${waitId} was cancelled.` })
  return yield* new WaitExpiredError({ waitId, message: `The wait ${waitId} has expired, which counts as a denial.` })
})

export const decide = Effect.fnUntraced(function* (waitId: string, decision: Decision) {
  const { corrections = {}, ...answer } = yield* checkRequest(decisionSchema, decision, "decision")
  const changes = Object.entries(corrections).filter(([, value]) => value !== undefined)
  const checked = changes.length > 0 ? { ...answer, corrections: Object.fromEntries(changes) } : answer
  yield* checkCorrections(waitId, checked)
  yield* submitAnswer(waitId, "approval", checked)
})

export const reconcile = Effect.fnUntraced(function* (waitId: string, reconciliation: Reconciliation) {
  const checked = yield* checkRequest(reconciliationSchema, reconciliation, "reconciliation")
  const output = checked.outcome === "succeeded" ? yield* parseReconciledOutput(waitId, checked.output) : checked.output
  yield* submitAnswer(waitId, "reconciliation", { ...checked, output })
  yield* (yield* RunStore).recordStoppedUndo(waitId, checked)
})

const sendSchema = Schema.Struct({ channel: Schema.NonEmptyString, key: Schema.optional(Schema.NonEmptyString) })

export interface SendOptions extends Attribution {
  /** Of the messages on a channel that have the same key, only the first is stored. */
  readonly key?: string | undefined
}

/** Stores a message for a run. `accepted` is false if one with the same `key` was sent on the channel before. */
export const sendChannel = Effect.fnUntraced(function* (
  runId: string,
  channel: string,
  payload: unknown,
  { requestedBy, reason, ...options }: SendOptions = {},
) {
  const { key } = yield* checkRequest(sendSchema, { ...options, channel }, "message")
  const audit = { action: "message", requestedBy, reason, details: { channel } } as const
  const json = yield* encodeMessage(payload, "message")
  const message = { address: Address.channel(channel), json, dedupeKey: key, audit }
  const sent = yield* (yield* RunStore).sendMessage(runId, message, yield* Clock.currentTimeMillis)
  if (!sent) return yield* createNotFoundError("run", runId)
  if (sent.result !== "rejected") return { accepted: sent.result === "inserted" }
  return yield* new ConflictError({
    message: `The run ${runId} has ended (${sent.status}), so it takes no more messages.`,
  })
})

export interface CancelOptions extends Attribution {
  /** Ends the run at once, and skips the compensations that have not run. */
  readonly force?: boolean | undefined
}

/** Cancels a run and its descendants. For a run that has ended it changes nothing. Returns the run's status. */
export const cancelRun = Effect.fnUntraced(function* (runId: string, options: CancelOptions = {}) {
  // The transcript and the thread keep the part of the reply that has been streamed.
  const localRun = (yield* RunStore).live.getLocalRun(runId)
  if (localRun) {
    const flush = Effect.callback<void>((resume) => localRun.flushReply(() => resume(Effect.void)))
    yield* Effect.timeoutOption(flush, "1 second")
  }
  const error = new RunCancelledError({ message: "The run was cancelled." })
  const { force, requestedBy, reason } = options
  const audit = { action: "cancel", requestedBy, reason, details: { force: force || undefined } } as const
  const status = yield* (yield* RunStore).terminateRun(runId, error, yield* Clock.currentTimeMillis, { force, audit })
  return status ?? (yield* createNotFoundError("run", runId))
})
