import * as Effect from "effect/Effect"
import type { RunEvent } from "weft-sdk/engine"
import { Runs } from "weft-sdk/storage"
import {
  findRelayedRunId,
  createNotFoundError,
  redactEvent,
  type RunAccess,
  type Storage,
  type Feed,
} from "#internal/sql"
import type { Caller } from "../access/Caller.ts"
import { UnauthorizedError } from "../access/errors.ts"
import { Count, Flag, Id, createObjectSchema, optional } from "../table/fields.ts"
import { method } from "../table/method.ts"

/**
 * The caller's access to a run that it follows, or `undefined` if the run does not exist for it. A child's output is a
 * tool's result to its parent, so only an inspector may follow a child.
 */
export const findFollowerAccess = Effect.fnUntraced(function* (caller: Caller, runId: string) {
  const run = yield* caller.findRun("stream", runId)
  if (!run) return undefined
  const access = yield* caller.getAccess(run)
  if (run.parentRunId === null || access.canInspect) return access
  return yield* Effect.fail(
    new UnauthorizedError(`Run ${runId} is a child run. Following it needs runs:inspect and the action "inspect".`),
  )
})

const NO_ACCESS: RunAccess = { canInspect: false, canApprove: false }

/** The only method that responds with server-sent events. */
export const streamRun = method({
  summary: "A run's events from a cursor until it ends. Without runs:inspect, only its progress and its answer.",
  scope: ["runs:stream", "runs:inspect"],
  params: {
    runId: Id,
    /** The cursor of the last event received. `Last-Event-ID` takes precedence. */
    cursor: optional(Count),
    /** With `false`, it sends what is stored and ends. */
    follow: optional(Flag),
  },
  result: createObjectSchema<Feed<RunEvent>>("Each event's data is a run event, with its type, cursor and ts."),
  handle: Effect.fnUntraced(function* ({ runId, ...options }, { caller }) {
    const access = yield* findFollowerAccess(caller, runId)
    if (!access) return yield* createNotFoundError("run", runId)
    // The response reads the stream after this method has returned.
    const services = yield* Effect.context<Storage>()
    const accessByChildId = new Map<string, RunAccess>()
    const readChildAccess = Effect.fnUntraced(function* (ids: readonly string[]) {
      const children = yield* caller.getAccessById(ids)
      for (const id of ids) accessByChildId.set(id, children.get(id)?.access ?? NO_ACCESS)
    }, Effect.provideContext(services))
    const events = (yield* Runs).feedEvents(runId, options)
    const redacted: Feed<RunEvent> = (sink) =>
      events((batch) => {
        const deliver = () => {
          const visible = batch.flatMap(
            (event) => redactEvent(event, accessByChildId.get(findRelayedRunId(event) ?? runId) ?? access) ?? [],
          )
          return visible.length > 0 ? sink(visible) : undefined
        }
        const childIds = caller.hasAuthorize ? batch.flatMap((event) => findRelayedRunId(event) ?? []) : []
        const newIds = childIds.filter((id) => !accessByChildId.has(id))
        return newIds.length > 0 ? Effect.andThen(readChildAccess(newIds), () => deliver() ?? Effect.void) : deliver()
      })
    return redacted
  }),
})
