import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { type HostSchema, parseWith } from "../values/host-schema.ts"
import { isJsonEqual, toStored } from "../values/json.ts"
import type { AcceptedMessage, Batch, StepScope } from "../engine/state/StepScope.ts"

type Scope = StepScope["Service"]
type Parse = (payload: unknown) => Effect.Effect<Result.Result<unknown, string>>

/** The batches that `readChannel` returns, in order. It sets `scope.accepted`. */
export const parseBatches = Effect.fnUntraced(function* (schemas: Readonly<Record<string, HostSchema>>, scope: Scope) {
  const parsed: Batch[] = []
  for (const batch of scope.batches) {
    const { channel, accepted } = batch
    const schema = schemas[channel]
    const parse: Parse = (payload) => {
      const copy = toStored(payload, "message")
      return Effect.result(schema ? parseWith(schema, copy) : Effect.succeed(copy))
    }
    const payloads = yield* accepted ? parseReadMessages(batch, accepted, parse) : parseNewMessages(batch, scope, parse)
    // An empty batch means a timeout, so one that contained only invalid messages does not count.
    if (payloads.length > 0 || batch.payloads.length === 0) parsed.push({ channel, payloads })
  }
  return parsed
})

/** The step has acted on these messages, so one that a newer schema rejects is returned as it was first read. */
const parseReadMessages = ({ payloads }: Batch, accepted: readonly AcceptedMessage[], parse: Parse) =>
  Effect.forEach(accepted, ({ index, value = payloads[index] }) =>
    Effect.map(
      parse(payloads[index]),
      Result.getOrElse(() => toStored(value, "message")),
    ),
  )

/** Anyone may send to a channel, so an invalid message is skipped rather than allowed to fail the run. */
const parseNewMessages = Effect.fnUntraced(function* (batch: Batch, scope: Scope, parse: Parse) {
  const isLatest = batch === scope.batches.at(-1)
  const values: unknown[] = []
  const accepted: AcceptedMessage[] = []
  for (const [index, payload] of batch.payloads.entries()) {
    const result = yield* parse(payload)
    if (Result.isFailure(result)) {
      if (isLatest) scope.warn(`A message on "${batch.channel}" was skipped: ${result.failure}`)
      continue
    }
    values.push(result.success)
    // A schema's output need not be JSON. The payload is then used instead.
    const value = Result.getOrUndefined(Result.try(() => toStored(result.success, "message")))
    accepted.push(isJsonEqual(value, payload) ? { index } : { index, value })
  }
  if (isLatest) scope.accepted = accepted
  return values
})
