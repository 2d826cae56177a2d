import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import { logError, OnFinalizingAttempt } from "#internal/core"
import type { Claim } from "../../store/claim.ts"
import { enterWorkspace } from "../../store/RunStore.ts"
import { FlushTimer } from "../lease/FlushTimer.ts"
import { LeasedRun, type LeasedRunOptions, type LeaseServices } from "../lease/LeasedRun.ts"

export interface PoolOptions extends Pick<LeasedRunOptions, "env" | "worker" | "onCallback"> {
  readonly limitCalls: ((workspace: string | undefined) => LeasedRunOptions["runAttempt"]) | undefined
  readonly maxRuns: number
  /** `isDueAgain` is true if the run that freed the slot was woken while it released its lease. */
  readonly onSlotFreed: (isDueAgain: boolean) => void
}

const FLUSH_INTERVAL_MS = 40

/** The runs that one worker has leased, each in a fiber of the current scope. An idle run takes no slot. */
export const makeRunPool = Effect.fnUntraced(function* ({ maxRuns, onSlotFreed, limitCalls, ...options }: PoolOptions) {
  const finalizingAttempts = new Set<Fiber.Fiber<unknown, unknown>>()
  const services = Context.add(yield* Effect.context<LeaseServices>(), OnFinalizingAttempt, (fiber) => {
    finalizingAttempts.add(fiber)
    fiber.addObserver(() => finalizingAttempts.delete(fiber))
  })
  const fibers = yield* FiberSet.make()
  const fork = yield* FiberSet.runtime(fibers)()
  const flushTimer = new FlushTimer(FLUSH_INTERVAL_MS, yield* FiberSet.makeRuntime())
  const runs = new Map<string, LeasedRun>()
  const idleRuns = new Set<LeasedRun>()
  const runsWokenWhileClosing = new Set<LeasedRun>()

  const runCounts = new Map<string, number>()
  const addToRunCount = (workspace = "", change: number) => {
    const count = (runCounts.get(workspace) ?? 0) + change
    if (count === 0) runCounts.delete(workspace)
    else runCounts.set(workspace, count)
  }

  function execute(claim: Claim): LeasedRun {
    const { workspace } = claim.run
    addToRunCount(workspace, 1)
    const run: LeasedRun = new LeasedRun(claim, enterWorkspace(services, workspace), {
      ...options,
      runAttempt: limitCalls?.(workspace),
      flushTimer,
      onIdle() {
        idleRuns.add(run)
        onSlotFreed(false)
      },
      onActive: () => idleRuns.delete(run),
    })
    runs.get(run.id)?.abortExecution()
    runs.set(run.id, run)
    fork(
      Effect.flatMap(run.execute(), (release) => {
        addToRunCount(workspace, -1)
        idleRuns.delete(run)
        if (runs.get(run.id) === run) runs.delete(run.id)
        onSlotFreed(runsWokenWhileClosing.delete(run))
        if (release.type !== "lost") return Effect.void
        // A cancellation stores a callback.
        options.onCallback()
        const { error } = release
        return error?.permanent ? logError(`The run ${run.id} could not be written. ${error.message}`) : Effect.void
      }),
    )
    return run
  }

  return {
    runs: runs as ReadonlyMap<string, LeasedRun>,
    execute,
    /** How many of the runs belong to the workspace whose column value is `partition`. */
    countRuns: (partition: string) => runCounts.get(partition) ?? 0,
    countFreeSlots: () => maxRuns - (runs.size - idleRuns.size),
    /** Has a run read its messages. Returns false if it is not in this pool. */
    wake(runId: string): boolean {
      const run = runs.get(runId)
      if (run?.isClosing) runsWokenWhileClosing.add(run)
      else run?.readInbox()
      return run !== undefined
    },
    /** Waits for the finalizers of the attempts that were interrupted. */
    awaitFinalizers: Effect.suspend(() => Fiber.awaitAll([...finalizingAttempts])),
    awaitEmpty: FiberSet.awaitEmpty(fibers),
  }
})
