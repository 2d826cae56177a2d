import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import { getErrorMessage, logError } from "#internal/core"
import {
  describeMissingCode,
  FlushTimer,
  LeasedRun,
  type LeaseServices,
  RunStore,
  sql,
  Storage,
  WorkerConfig,
} from "#internal/sql"
import { ToolRegistry } from "weft-sdk/engine"
import type { RoomFeed } from "../room/RoomFeed.ts"
import type { PlatformStep } from "../steps/platform.ts"
import { makeSteps } from "../steps/WorkflowSteps.ts"
import { deliverCallbacks } from "./deliveries.ts"
import type { InstanceDispatcher } from "./InstanceDispatcher.ts"
import type { InstanceQuota } from "./InstanceQuota.ts"
import { InstanceSteps } from "./InstanceSteps.ts"

/** A run that is leased for longer than this has its instance checked by the scheduled handler. */
export const LEASE_MS = 60_000
/** Each write of streamed text is a D1 query. Sockets get the text at once. */
const FLUSH_INTERVAL_MS = 1000
/** Later attempts at a callback are far apart, and are left to the scheduled handler. */
const OWN_CALLBACK_ATTEMPTS = 6
const CALLBACK_STEP_MS = 5 * 60_000
const MISSING_CODE_RETRY_MS = 5 * 60_000
const RETRY_DELAYS_MS = [1000, 5000, 30_000, 60_000]

export interface InvocationOptions {
  readonly runId: string
  readonly instanceId: string
  readonly firstInstanceId: string
  readonly step: PlatformStep
  readonly dispatcher: InstanceDispatcher
  readonly quota: InstanceQuota
  readonly room: RoomFeed | undefined
}

interface RunState {
  epoch: number
  needs: string
  /** The run's tools were never checked against a config, so a missing tool is an error and not a deploy in progress. */
  is_unchecked: number
  error: string | null
  instance_id: string
  is_finished: number
  /** Here, the lease can only be that of an invocation that crashed. */
  is_leased: number
  due_at: number | null
  callback_at: number | null
}

const readRunState = ({ runId, firstInstanceId }: InvocationOptions) =>
  Storage.use((store) =>
    store.rows<RunState>(sql`SELECT epoch, needs, error, due_at, coalesce(cloudflare_run_id, ${firstInstanceId}) AS instance_id,
        finished_at IS NOT NULL AS is_finished, owner IS NOT NULL AS is_leased,
        started_at IS NULL AND parent_run_id IS NULL
          AND CASE WHEN json_valid(settings) THEN NOT json_extract(settings, '$.isChecked') END AS is_unchecked,
        (SELECT min(due_at) FROM wf_callback WHERE run_id = ${runId} AND attempts < ${OWN_CALLBACK_ATTEMPTS}) AS callback_at
      FROM wf_run WHERE id = ${runId}`),
  )

/** Returns false if this deploy lacks the run's code. The scheduled handler then offers the run to a later one. */
const checkRequiredCode = Effect.fnUntraced(function* (runId: string, { needs, error, is_unchecked }: RunState) {
  const store = yield* Storage
  const reason = !is_unchecked && describeMissingCode(needs, yield* ToolRegistry)
  const isUnfinished = sql`id = ${runId} AND finished_at IS NULL`
  if (reason) {
    yield* store.rows(sql`UPDATE wf_run SET error = ${reason}, owner = NULL, epoch = epoch + 1, due_at = ${Date.now() + MISSING_CODE_RETRY_MS}
      WHERE ${isUnfinished}`)
  } else if (error !== null) yield* store.rows(sql`UPDATE wf_run SET error = NULL WHERE ${isUnfinished}`)
  return !reason
})

/**
 * One call of an instance's `run()`: it claims the run whenever that is due, and waits in between. Succeeds once the
 * run has ended or has another instance. After a failure, the next wake-up replaces the instance.
 */
export const runInvocation = Effect.fnUntraced(
  function* (options: InvocationOptions) {
    const { runId, instanceId, step, dispatcher, quota, room } = options
    const services = yield* Effect.context<LeaseServices>()
    const runStore = yield* RunStore
    const { env } = yield* WorkerConfig
    let leasedRun: LeasedRun | undefined
    let failureCount = 0

    const steps = new InstanceSteps(makeSteps(step), {
      onWake: () => leasedRun?.readInbox(),
      onFailure: () => leasedRun?.abortExecution(),
    })
    yield* Effect.addFinalizer(() => Effect.sync(() => steps.close()))
    const suspendIfQuotaExhausted = () => {
      if (quota.isExhausted(steps.stepCount)) queueMicrotask(() => leasedRun?.suspend())
    }
    quota.countQueries((yield* Storage).database.driver, suspendIfQuotaExhausted)
    const startDeliveries = () =>
      steps.start("deliver-callbacks", CALLBACK_STEP_MS, Effect.provideContext(deliverCallbacks(runId), services))

    const executeRun = Effect.gen(function* () {
      const claim = yield* runStore.claimRun(runId, { owner: instanceId, until: Date.now() + LEASE_MS }, Date.now(), {
        force: true,
      })
      if (!claim) return
      steps.epoch = claim.epoch
      yield* Effect.promise(() => quota.restoreUsage(step, claim))

      leasedRun = new LeasedRun(claim, services, {
        env,
        depsPerStep: true,
        flushTimer: new FlushTimer(FLUSH_INTERVAL_MS, yield* FiberSet.makeRuntime()),
        runAttempt: (key, policy, attempt) => {
          steps.runAttempt(key, policy, attempt)
          suspendIfQuotaExhausted()
        },
        onCallback: startDeliveries,
      })
      const stopFeeding = room?.follow(runStore, claim)
      const execution = yield* Effect.forkChild(leasedRun.execute(), { startImmediately: true })
      steps.listen()
      if (steps.isWoken) leasedRun.readInbox()

      const release = yield* Fiber.join(execution)
      leasedRun = undefined
      stopFeeding?.()
      yield* steps.awaitRunningSteps
      if (release.type !== "lost") return void (failureCount = 0)
      if (release.error && !release.error.permanent) return yield* release.error
      // Unless the run was terminated, another invocation has it. Only the live one may claim it back.
      const [run] = yield* readRunState(options)
      if (!run?.is_finished) yield* steps.pause(RETRY_DELAYS_MS[0]!)
    }).pipe(Effect.scoped)

    /** Performs the run's next action, and returns whether this instance should continue. */
    const advanceRun = Effect.gen(function* () {
      steps.isWoken = false
      const [run] = yield* readRunState(options)
      if (!run || (run.is_finished && run.callback_at === null)) return false
      steps.epoch = run.epoch
      // An earlier invocation may have crashed between naming its successor and creating it.
      if (run.instance_id !== instanceId) return yield* Effect.as(dispatcher.wakeRuns([runId]), false)

      const callbackAt = run.callback_at ?? Infinity
      const dueAt = run.is_leased ? 0 : (run.due_at ?? Infinity)
      if (callbackAt <= Date.now()) {
        startDeliveries()
        yield* steps.awaitRunningSteps
      } else if (!run.is_finished && quota.isExhausted(steps.stepCount)) {
        yield* Effect.promise(() => dispatcher.replaceInstance(runId, instanceId))
        return false
      } else if (dueAt > Date.now()) yield* steps.waitForWakeup(Math.min(dueAt, callbackAt))
      else if (yield* checkRequiredCode(runId, run)) yield* executeRun
      else return false
      return true
    })

    /** Retries a storage or platform failure with backoff. After a rejected step, `awaitRunningSteps` fails again. */
    const backOff = Effect.fnUntraced(function* (cause: Cause.Cause<Effect.Error<typeof advanceRun>>) {
      yield* steps.awaitRunningSteps
      const delayMs = RETRY_DELAYS_MS[failureCount++]
      if (delayMs === undefined) return yield* Effect.failCause(cause)
      yield* logError(`The run ${runId} will be retried. ${getErrorMessage(Cause.squash(cause))}`)
      yield* steps.pause(delayMs)
      return true
    })

    while (yield* Effect.catchCause(advanceRun, backOff));
    if (room) yield* room.close()
  },
  Effect.scoped,
  // The platform recognizes its own errors only if `run()` rejects with the one that its step threw.
  Effect.catchTag("WorkflowStepError", (error) => Effect.die(error.cause ?? error)),
)
