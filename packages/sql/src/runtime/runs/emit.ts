// Starts the workflows of a kind of event.
import * as Effect from "effect/Effect"
import { ConflictError, NotFoundError } from "../../db/errors.ts"
import { type AssignedVersion, selectAssignedVersion } from "../../store/definitions/assignment.ts"
import { selectSubscribers } from "../../store/definitions/subscriptions.ts"
import { Storage } from "../../store/Store.ts"
import { type StartOptions, startRun } from "./start.ts"

export const emit = Effect.fnUntraced(function* (
  triggerKind: string,
  triggerInput: unknown,
  options: Omit<StartOptions, "triggerInput"> = {},
) {
  const [assigned] = yield* (yield* Storage).rows<AssignedVersion>(selectAssignedVersion(triggerKind))
  if (!assigned)
    return yield* new NotFoundError({ message: `No workflow is assigned to the trigger "${triggerKind}".` })
  if (assigned.pausedName !== null)
    return yield* new ConflictError({
      message: `The workflow "${assigned.pausedName}", which is assigned to the trigger "${triggerKind}", is paused.`,
    })
  return yield* startRun({ ...options, triggerInput, workflow: assigned.workflowId })
})

/** A message has one reply, so these options cannot apply to several runs. */
export const THREAD_OPTIONS = ["threadId", "message", "replacesMessageId"] as const

/** The options of `emitAll`. `idempotencyKey` identifies the event. */
export type EmitAllOptions = Omit<StartOptions, "triggerInput" | (typeof THREAD_OPTIONS)[number]> & {
  readonly idempotencyKey: string
}

/** One workflow's failure does not keep the others from starting. A repeat with the same key starts only the missing runs. */
export const emitAll = Effect.fnUntraced(function* (
  triggerKind: string,
  triggerInput: unknown,
  options: EmitAllOptions,
) {
  const subscribers = yield* (yield* Storage).rows<{ id: string }>(selectSubscribers(triggerKind))
  const results = yield* Effect.forEach(subscribers, ({ id: workflow }) => {
    const idempotencyKey = `event:${workflow}:${JSON.stringify([triggerKind, options.idempotencyKey])}`
    return Effect.result(startRun({ ...options, triggerInput, workflow, idempotencyKey }))
  })
  return yield* Effect.forEach(results, (result) => Effect.fromResult(result))
})
