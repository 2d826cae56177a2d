import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberHandle from "effect/FiberHandle"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import { LogToStderr } from "effect/References"
import * as Schema from "effect/Schema"
import {
  getMonotonicMs,
  MAX_TIMER_MS,
  newId,
  option,
  type OptionFields,
  required,
  yieldToEventLoop,
} from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import type { StorageError } from "../../db/errors.ts"
import { Notifier, SETTLED_PREFIX } from "../../db/Notifier.ts"
import type { Claim } from "../../store/claim.ts"
import type { DueRun } from "../../store/due-runs.ts"
import { inWorkspace, RunStore } from "../../store/RunStore.ts"
import { describeStall, type LeasedRun, type LeaseServices } from "../lease/LeasedRun.ts"
import { WorkerConfig } from "../options/WorkerConfig.ts"
import { type CallLimits, limitCalls } from "./CallLimits.ts"
import { makeClockCheck } from "./clock-steps.ts"
import { makeDeliveries } from "./deliveries.ts"
import { makeFailureLog } from "./failure-log.ts"
import { createRunPicker } from "./fairness.ts"
import { Heartbeat } from "./Heartbeat.ts"
import { keepRenewingLeases } from "./renewal.ts"
import { makeRunPool } from "./RunPool.ts"
import { fireSchedules } from "./schedules.ts"
import { makeTakeovers } from "./takeover.ts"

/** How much a worker takes on, and how it finds and leases runs. */
export interface WorkerOptions {
  /** How many runs execute at once. Waiting runs do not count. The default is 1,000. */
  readonly maxRuns?: number | undefined
  readonly maxCalls?: CallLimits | undefined
  /** With `false`, it executes only the runs that this process starts or adopts, and fires no schedule. */
  readonly takesQueue?: boolean | undefined
  /** How long a run stays with a worker that has gone silent. The default is 6 s. */
  readonly leaseMs?: number | undefined
  /** How long host code may block the event loop before the worker counts as hung. The default is 5 minutes. With 0, no thread is started. */
  readonly maxBlockedMs?: number | undefined
  /** How often it looks for what other processes have stored. The default is 200 ms. */
  readonly pollMs?: number | undefined
  /** How long calls in flight may continue once the worker closes. The default is 10 s. */
  readonly graceMs?: number | undefined
}

const createDurationSchema = (minimum: number) =>
  Schema.optional(Schema.Finite.check(Schema.isBetween({ minimum, maximum: MAX_TIMER_MS })))
const limitsById = Schema.optional(Schema.Record(Schema.String, required.limit))

export const WORKER_OPTIONS: OptionFields<WorkerOptions> = {
  maxRuns: option.limit,
  maxCalls: Schema.optional(Schema.Struct({ models: limitsById, tools: limitsById })),
  takesQueue: option.boolean,
  // A shorter lease expires before it can be renewed, and workers take runs from one another.
  leaseMs: createDurationSchema(10),
  maxBlockedMs: createDurationSchema(0),
  pollMs: createDurationSchema(1),
  graceMs: createDurationSchema(0),
}

const DEFAULT_GRACE_MS = 10_000
const FINALIZER_TIMEOUT_MS = 5000
const SCHEDULE_RETRY_MS = 30_000
/** The runs of one poll are claimed, loaded and started in one event loop iteration. */
const MAX_CLAIMS_PER_POLL = 32
const CLAIM_RETRY_MS = 1000
/** A worker takes only one run at a time that has outlived more workers, so that a run which crashes them fails alone. */
const MAX_SHARED_RECOVERIES = 7

/** Executes the runs of one queue, delivers their callbacks and fires schedules. Several may share a database. */
export class Worker extends Context.Service<
  Worker,
  {
    /** Takes on a run and its descendants, whichever queue they are in. */
    adopt(rootRunId: string): void
    /** Stops claiming, lets active calls commit for up to `graceMs`, and releases its leases. */
    drain(graceMs?: number): Effect.Effect<void>
  }
>()("weft/Worker") {
  static readonly layer = (options: WorkerOptions = {}): Layer.Layer<Worker, never, LeaseServices | Notifier> =>
    // Standard output may be a command's result.
    Layer.effect(Worker, Effect.provideService(makeWorker(options), LogToStderr, true))
}

const makeWorker = Effect.fnUntraced(function* ({
  maxRuns = 1000,
  maxCalls,
  takesQueue = true,
  leaseMs = 6000,
  maxBlockedMs = 300_000,
  pollMs = 200,
  graceMs: defaultGraceMs = DEFAULT_GRACE_MS,
}: WorkerOptions) {
  const runStore = yield* RunStore
  const services = yield* Effect.context<LeaseServices>()
  const registry = yield* ToolRegistry
  const { queue, env } = yield* WorkerConfig
  const clock = yield* Clock.Clock
  const now = () => clock.currentTimeMillisUnsafe()
  const owner = newId()
  const createLease = () => ({ owner, until: now() + leaseMs })

  const pollRequested = Latch.makeUnsafe()
  const requestPoll = () => void pollRequested.openUnsafe()
  const deliveryRequested = Latch.makeUnsafe()
  const requestDeliveries = () => void deliveryRequested.openUnsafe()
  const requestPolls = () => {
    requestPoll()
    requestDeliveries()
  }
  const adoptedRootIds = new Set<string>()
  const getScope = () => ({ queue: takesQueue ? queue : undefined, rootRunIds: [...adoptedRootIds] })
  let hasBacklog = false
  let isDraining = false
  /** Slots for runs that are still being inserted or claimed. */
  let reservedSlotCount = 0

  const notifier = yield* Notifier
  const log = yield* makeFailureLog
  const { logFailure } = log
  const takeovers = yield* makeTakeovers(leaseMs, log, requestPolls)
  const hasLeases = (): boolean => pool.runs.size + deliveries.ids.size > 0
  const onLeased = yield* (yield* Heartbeat)({ owner, leaseMs, maxBlockedMs, hasLeases })
  const deliveries = yield* makeDeliveries({
    log,
    takeovers,
    getScope,
    createLease,
    onLeased,
    onBacklog: requestDeliveries,
  })
  const pool = yield* makeRunPool({
    env,
    worker: { leaseMs, onStorageError: log.report, onSettled: (runId) => notifier.wake([SETTLED_PREFIX + runId]) },
    maxRuns,
    limitCalls: maxCalls && limitCalls(maxCalls),
    onCallback: requestDeliveries,
    onSlotFreed: (isDueAgain) => (isDueAgain || hasBacklog) && requestPoll(),
  })
  const countFreeSlots = () => Math.max(pool.countFreeSlots() - reservedSlotCount, 0)
  const useReservedSlot = (claim: Claim | undefined) => {
    reservedSlotCount--
    if (claim) onLeased()
    const run = claim && pool.execute(claim)
    if (isDraining) run?.suspend()
  }

  yield* notifier.subscribe((runIds) => {
    for (const id of runIds) if (!id.startsWith(SETTLED_PREFIX) && !pool.wake(id)) requestPolls()
  })
  runStore.live.registry.offerLease = (run) => {
    if (!takesQueue) adoptedRootIds.add(run.rootRunId)
    const canExecute =
      (run.queue === queue || !takesQueue) &&
      (JSON.parse(run.requiredToolIds) as string[]).every((id) => registry.has(id))
    if (!canExecute || isDraining || hasBacklog || countFreeSlots() === 0 || run.concurrency) return undefined
    reservedSlotCount++
    return { ...createLease(), complete: useReservedSlot }
  }

  const pickDueRuns = createRunPicker(runStore, pool.countRuns)
  const claimRun = ({ id, workspace, reservedUntil }: DueRun) => {
    const claim = RunStore.use((store) => {
      const lease = createLease()
      const release = (error: StorageError) =>
        Effect.ignore(store.releaseFailedClaim(id, lease, describeStall(error), now() + CLAIM_RETRY_MS))
      return Effect.tapError(store.claimRun(id, lease, now(), { reservedUntil }), release)
    })
    return inWorkspace(workspace, claim).pipe(
      Effect.onExit((exit) => Effect.sync(() => useReservedSlot(exit._tag === "Success" ? exit.value : undefined))),
      logFailure,
    )
  }
  const isSuspect = ({ claim, journal }: LeasedRun) =>
    claim.recoveries > MAX_SHARED_RECOVERIES && journal.length === claim.entries.length
  const claimDueRuns = Effect.gen(function* () {
    const filter = {
      ...getScope(),
      owner,
      toolIds: [...registry.keys()],
      leasedRunIds: [...pool.runs.keys()],
      expiredBy: takeovers.getExpiredBy(),
      maxRecoveries: pool.runs.values().some(isSuspect) ? MAX_SHARED_RECOVERIES : undefined,
    }
    const pick = pickDueRuns(filter, Math.min(countFreeSlots(), MAX_CLAIMS_PER_POLL), now())
    const picked = yield* Effect.tapError(pick, () => takeovers.postpone)
    if (picked.unconfirmedIds.length > 0) yield* takeovers.confirm(picked.unconfirmedIds)
    let suspectCount = 0
    const dueRuns = picked.dueRuns
      .filter(({ recoveries }) => recoveries <= MAX_SHARED_RECOVERIES || suspectCount++ === 0)
      .slice(0, countFreeSlots())
    hasBacklog = picked.hasBacklog || dueRuns.length < picked.dueRuns.length
    reservedSlotCount += dueRuns.length
    yield* Effect.forEach(dueRuns, claimRun, { concurrency: "unbounded", discard: true })
    if (!hasBacklog || dueRuns.length === 0) return
    // The next claims would otherwise join a commit of this event loop iteration.
    yield* yieldToEventLoop
    if (countFreeSlots() > 0) requestPoll()
  })

  const polledMessageIds = new WeakMap<LeasedRun, number>()
  /** A message from another process reaches a leased run through this poll, if no notification does. */
  const wakeRecipients = Effect.gen(function* () {
    if (pool.runs.size === 0) return
    for (const { runId, lastMessageId } of yield* runStore.pollMessages([...pool.runs.keys()])) {
      const run = pool.runs.get(runId)
      if (!run || polledMessageIds.get(run) === lastMessageId) continue
      polledMessageIds.set(run, lastMessageId)
      pool.wake(runId)
    }
  })

  const scheduleRetryTimes = new Map<string, number>()
  const fireDueSchedules = Effect.map(
    fireSchedules((id) => getMonotonicMs(clock) < (scheduleRetryTimes.get(id) ?? 0)),
    (failedIds) => {
      for (const id of failedIds) scheduleRetryTimes.set(id, getMonotonicMs(clock) + SCHEDULE_RETRY_MS)
    },
  )
  const scheduler = yield* FiberHandle.make()
  /** Starting a run calls host functions, which must not delay the poll loop. */
  const startScheduler = FiberHandle.run(scheduler, logFailure(fireDueSchedules), { onlyIfMissing: true })

  const startPolling = (
    requested: Latch.Latch,
    tasks: readonly Effect.Effect<unknown, StorageError, LeaseServices>[],
  ) =>
    Effect.forkScoped(
      Effect.gen(function* () {
        while (!isDraining) {
          requested.closeUnsafe()
          for (const task of tasks) yield* logFailure(task)
          yield* Effect.timeoutOption(requested.await, pollMs)
        }
      }),
    )
  const startRepeating = (task: Effect.Effect<unknown, StorageError>, intervalMs: number) =>
    Effect.forkScoped(Effect.forever(Effect.delay(logFailure(task), intervalMs)))
  const checkClock = yield* makeClockCheck(queue, leaseMs, takeovers)
  const pollers = [
    yield* startPolling(pollRequested, [checkClock, claimDueRuns, ...(takesQueue ? [startScheduler] : [])]),
    yield* startPolling(deliveryRequested, [deliveries.startDue]),
  ]
  const listCallbackIds = () => [...deliveries.ids]
  const periodicTasks = [
    yield* startRepeating(wakeRecipients, pollMs),
    yield* startRepeating(deliveries.confirmExpiredLeases, leaseMs / 3),
    yield* Effect.forkScoped(
      keepRenewingLeases({ leaseMs, runs: pool.runs, log, takeovers, createLease, listCallbackIds }),
    ),
  ]

  const drain = Effect.fnUntraced(function* (graceMs = defaultGraceMs) {
    if (isDraining) return
    isDraining = true
    requestPolls()
    for (const run of pool.runs.values()) run.suspend()
    const awaitHostCalls = Effect.andThen(deliveries.awaitEmpty, FiberHandle.awaitEmpty(scheduler))
    yield* Effect.timeoutOption(
      Effect.all([
        Fiber.awaitAll(pollers),
        pool.awaitEmpty,
        logFailure(deliveries.startDue),
        Effect.ignore(awaitHostCalls),
      ]),
      graceMs,
    )

    // Runs that are still active are aborted as by a crash.
    const abortedRuns = Map.groupBy(pool.runs.values(), (run) => run.runStore)
    for (const run of pool.runs.values()) run.abortExecution()
    yield* Fiber.interruptAll([...pollers, ...periodicTasks])
    yield* Effect.all([deliveries.abort, FiberHandle.clear(scheduler), pool.awaitEmpty])
    for (const [store, runs] of abortedRuns)
      yield* logFailure(
        store.revokeLeases(
          runs.map(({ id }) => id),
          owner,
          now(),
        ),
      )
    // The host's services are released next.
    yield* Effect.timeoutOption(pool.awaitFinalizers, FINALIZER_TIMEOUT_MS)
    runStore.live.registry.offerLease = undefined
  }, Effect.provideContext(services))
  yield* Effect.addFinalizer(() => drain())

  const adopt = (rootRunId: string) => {
    adoptedRootIds.add(rootRunId)
    requestPolls()
  }
  return { adopt, drain }
})
