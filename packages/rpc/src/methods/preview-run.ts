// A preview that executes a tool is a stored run, so it has the approvals, the record and the recovery of any run.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { isFinal } from "#internal/core"
import type { RunError } from "weft-sdk/engine"
import { Runs, type StartRequest } from "weft-sdk/storage"
import { redactError } from "#internal/sql"
import { readStep } from "#internal/sql/features"
import type { Caller } from "../access/Caller.ts"
import { PreviewFailedError } from "../table/errors.ts"
import { NODE_ID } from "./in-memory.ts"

/** Reports the cause of a failed preview to its author. Exceptions from the host's code are not exposed. */
export const toPreviewFailure = (error: RunError, message = error.message) =>
  error._tag === "GraphInvalidError" || error._tag === "HostError" || error._tag === "InternalError"
    ? error
    : new PreviewFailedError({ message })

/** Below the client's timeout for a preview, so that the caller learns the id of a slow run. */
const MAX_WAIT_MS = 100_000
const MAX_POLL_INTERVAL_MS = 1000

/**
 * Returns the run's status once it has ended or has an open wait. Polls, because its events omit its descendants'
 * waits.
 */
const waitUntilEndedOrBlocked = Effect.fnUntraced(function* (runId: string) {
  const runs = yield* Runs
  const deadline = (yield* Clock.currentTimeMillis) + MAX_WAIT_MS
  for (let intervalMs = 5; ; intervalMs = Math.min(2 * intervalMs, MAX_POLL_INTERVAL_MS)) {
    yield* Effect.sleep(intervalMs)
    const state = yield* runs.status(runId)
    if (isFinal(state.status)) return { ...state, waitIds: [] }
    const waitIds = (yield* runs.listWaits({ runId })).map(({ id }) => id)
    if (waitIds.length > 0) return { ...state, status: "waiting" as const, waitIds }
    if ((yield* Clock.currentTimeMillis) >= deadline) return { ...state, waitIds }
  }
})

/** Stores a run of a graph from `buildSingleNodeGraph`, and waits for it. `step` is set once it has completed. */
export const runStoredPreview = Effect.fnUntraced(function* (caller: Caller, name: string, request: StartRequest) {
  const runs = yield* Runs
  // A caller without scopes may act as someone else, and the record must still name it.
  const author = caller.userId !== undefined && caller.userId !== request.actorId ? ` by ${caller.userId}` : ""
  const runId = yield* runs.start({
    ...request,
    isPreview: true,
    label: `Preview of ${name.slice(0, 200)}${author}`.slice(0, 1024),
  })
  const { status, output = null, failure, waitIds } = yield* waitUntilEndedOrBlocked(runId)
  const access = yield* caller.getAccess(yield* runs.describe(runId))
  if (failure) return yield* toPreviewFailure(failure, redactError(failure.message, access)!)
  const step = status === "completed" ? yield* readStep(runId, NODE_ID) : undefined
  return { runId, status, waitIds, output, step: step && (access.canInspect ? step : { ...step, meta: undefined }) }
})
