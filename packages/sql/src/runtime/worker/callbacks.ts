import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { createNotice, getErrorMessage, Host, Limits, logError, withHostTimeout } from "#internal/core"
import { retryBounded, retryForever, retryTransientErrors } from "../../db/retry.ts"
import { CALLBACK_LEASE_MS, type ClaimedCallback, type PendingCallback } from "../../store/callbacks.ts"
import { inWorkspace, RunStore } from "../../store/RunStore.ts"
import { decode, Storage } from "../../store/Store.ts"
import { buildRunContext, findRunRow, loadStoredRun } from "../../store/StoredRun.ts"
import { listWaits } from "../../store/waits.ts"
import { WorkerConfig } from "../options/WorkerConfig.ts"

const FIRST_DELAY_MS = 250
const MAX_DELAY_MS = 3_600_000
const QUIET_ATTEMPTS = 3

const invokeCallback = Effect.fnUntraced(function* ({ id, runId, callback }: PendingCallback) {
  const store = yield* Storage
  const row = yield* findRunRow(store, runId)
  const [wait] = callback === "onWait" ? yield* listWaits({ id, status: "all" }) : []
  // An eval is not the host's work.
  if (!row || row.is_eval || (callback === "onWait" && !wait)) return
  // The context needs no input, whose damaged blob may be the failure that is being reported.
  const context = buildRunContext(yield* loadStoredRun(store, { ...row, input: null }), (yield* WorkerConfig).env)
  // The host must not act on the result of a trial or a preview. Their waits concern it only if calls are real.
  const makesRealCalls = !context.simulate || (context.liveToolIds?.length ?? 0) > 0
  if (wait ? !makesRealCalls : context.simulate || context.isPreview) return
  if (callback === "onRunComplete") yield* store.loadOffloadedValues([row], "output")
  const notice = wait
    ? createNotice.wait(wait)
    : callback === "onRunComplete"
      ? createNotice.result(runId, decode(row.output), row.output_node_id!, row.failed_items)
      : createNotice[callback === "onRunFailed" ? "failure" : "cancellation"](runId, row.error!, row.failed_items)
  yield* withHostTimeout(callback, (yield* Host).notify(context, notice))
})

/** Where no worker renews its lease, a slow delivery extends it once, beyond its own timeout. */
const extendLease = Effect.fnUntraced(function* (id: string) {
  yield* Effect.sleep(CALLBACK_LEASE_MS / 2)
  const durationMs = Math.min((yield* Limits).hostTimeoutMs, MAX_DELAY_MS) + CALLBACK_LEASE_MS
  const runStore = yield* RunStore
  yield* retryTransientErrors(
    runStore.extendCallbackLease(id, (yield* Clock.currentTimeMillis) + durationMs),
    retryBounded,
  )
})

/** Calls the host. A callback that throws, times out or cannot be loaded is retried until it succeeds. */
export const deliverCallback = Effect.fnUntraced(
  function* (pending: ClaimedCallback) {
    const { id, runId, callback, attempts, owner } = pending
    const runStore = yield* RunStore
    const extension = owner === null ? yield* Effect.forkChild(extendLease(id)) : undefined
    const delivered = yield* Effect.result(Effect.catchDefect(invokeCallback(pending), Effect.fail))
    if (extension) yield* Fiber.interrupt(extension)
    // A storage outage must not repeat a delivery that succeeded.
    const shouldRetry = owner === null ? retryBounded : retryForever
    if (delivered._tag === "Success") return yield* retryTransientErrors(runStore.deleteCallback(id), shouldRetry)
    const error = getErrorMessage(delivered.failure)
    const dueAt = (yield* Clock.currentTimeMillis) + Math.min(FIRST_DELAY_MS * 2 ** (attempts - 1), MAX_DELAY_MS)
    if (attempts > QUIET_ATTEMPTS)
      yield* logError(`${callback} for the run ${runId} has failed ${attempts} times: ${error}`)
    yield* retryTransientErrors(runStore.rescheduleCallback(pending, dueAt, error), shouldRetry)
  },
  (delivery, { workspace }) => inWorkspace(workspace, delivery),
)
