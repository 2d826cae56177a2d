import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { assertOptions, type Async, callHost, option } from "#internal/core"
import type { PruneOptions } from "weft-sdk/storage"
import {
  fireSchedule,
  listPrunableWorkspaces,
  pruneWorkspace,
  listUnindexedWorkspaces,
  RUN_INDEX_QUERIES,
  updateRunIndex,
  publishDefinitions,
  RETENTION_OPTION,
  RunStore,
  type WorkspaceServices,
} from "#internal/sql"
import { deliverCallbacks } from "../instance/deliveries.ts"
import { type ConfigSource, type WeftEnv, WORKER_OPTIONS, type WorkerOptions } from "../workspace/bindings.ts"
import { listOverdueRuns, listRunsWithCallbacks, MAX_WAKES_PER_SWEEP, wakeOverdueRuns } from "./due-work.ts"
import { Sweep } from "./Sweep.ts"

/** The settings of the `scheduled` handler. */
export interface ScheduledOptions<Env> extends WorkerOptions<Env> {
  /**
   * With `resolveDb`, the workspaces whose databases are swept. `undefined` stands for the runs without one, and is
   * the default. A shared database needs no list: all of its workspaces are swept.
   */
  readonly workspaces?: ((env: Env) => Async<readonly (string | undefined)[]>) | undefined
  /** Prunes the ended runs of all workspaces after this time. Without it, they are kept. */
  readonly retention?: PruneOptions | undefined
}

interface InWorkspace {
  readonly workspace: string | undefined
}

/** A Worker has six connections. */
const TASK_CONCURRENCY = 6
const WAKES_PER_TASK = 20
/** Each pruned run takes a subrequest to R2. */
const MAX_PRUNED_RUNS_PER_SWEEP = 2000
/** The queries that pruning that many runs takes. */
const PRUNE_QUERIES = 100
/** Three sweeps, in case some had no queries left for the run index. */
const INDEX_WINDOW_MS = 180_000

/** The most queries that the delivery of one run's callbacks takes. One claim takes at most 100 of them. */
const estimateQueries = ({ callbackCount }: { readonly callbackCount: number }) => 2 + 5 * Math.min(callbackCount, 100)

const groupByWorkspace = <A extends InWorkspace>(items: readonly A[]) => [
  ...Map.groupBy(items, ({ workspace }) => workspace).values(),
]

/** The first item of each workspace, then the second of each, and so on. */
const interleave = <A extends InWorkspace>(items: readonly A[]): A[] =>
  groupByWorkspace(items)
    .flatMap((group) => group.map((item, rank) => ({ item, rank })))
    .toSorted((a, b) => a.rank - b.rank)
    .map(({ item }) => item)

/** The Worker's `scheduled` handler, for a cron trigger of every minute: it fires schedules and recovers runs. */
export function makeScheduledHandler<Env extends WeftEnv, TDeps>(
  config: ConfigSource<Env, TDeps>,
  options: ScheduledOptions<Env> = {},
): (controller: unknown, env: Env) => Promise<void> {
  assertOptions(
    "makeScheduledHandler",
    { ...WORKER_OPTIONS, workspaces: option.function, retention: RETENTION_OPTION },
    options,
  )
  const { workspaces, resolveDb, definitions = [], retention } = options

  const handle = Effect.fnUntraced(function* (env: Env) {
    const sweep = new Sweep(env, config, options)
    const databases = resolveDb && workspaces ? yield* callHost("workspaces", () => workspaces(env)) : [undefined]
    const listInDatabases = <A extends InWorkspace>(list: Effect.Effect<readonly A[], unknown, WorkspaceServices>) =>
      Effect.map(
        Effect.forEach(databases, (workspace) => sweep.run(workspace, list), { concurrency: "unbounded" }),
        (lists) => lists.flatMap((items) => items ?? []),
      )
    /** Starts tasks until only `reservedQueries` remain. The others stay due for the next sweep. */
    const runTasks = <A>(items: readonly A[], reservedQueries: number, run: (item: A) => Effect.Effect<unknown>) =>
      Effect.forEach(
        items,
        (item) => Effect.suspend(() => (sweep.remainingQueries > reservedQueries ? run(item) : Effect.void)),
        { concurrency: TASK_CONCURRENCY, discard: true },
      )

    const now = Date.now()
    const listSchedules = RunStore.use((store) => store.listDueSchedules(now))
    const [overdueRuns, schedules, callbackRuns] = yield* Effect.all(
      [
        listInDatabases(listOverdueRuns(now)),
        listInDatabases(Effect.andThen(publishDefinitions(definitions), listSchedules)),
        listInDatabases(listRunsWithCallbacks(now)),
      ],
      { concurrency: "unbounded" },
    )
    // Each kind of work keeps a share of the queries, however much of another kind is due.
    const share = sweep.remainingQueries / 3
    const callbackQueries = Math.min(
      callbackRuns.reduce((sum, run) => sum + estimateQueries(run), 0),
      share,
    )

    const wakes = groupByWorkspace(interleave(overdueRuns).slice(0, MAX_WAKES_PER_SWEEP))
      .flatMap((runs) => chunksOf(runs, WAKES_PER_TASK))
      .map((runs) => ({ workspace: runs[0].workspace, runIds: runs.map(({ runId }) => runId) }))
    yield* runTasks(interleave(wakes), callbackQueries + (schedules.length > 0 ? share : 0), ({ workspace, runIds }) =>
      sweep.run(workspace, wakeOverdueRuns(runIds)),
    )
    // A schedule that cannot start stays due, so in a fixed order it would take the same turn in every sweep.
    yield* runTasks(interleave(yield* Random.shuffle(schedules)), callbackQueries, (schedule) =>
      sweep.runWithHost(schedule.workspace, fireSchedule(schedule, now)),
    )

    if (retention && sweep.remainingQueries > callbackQueries + PRUNE_QUERIES + databases.length) {
      let remainingRuns = MAX_PRUNED_RUNS_PER_SWEEP
      // In a fixed order, workspaces whose expired runs are all kept could use up every sweep.
      for (const { workspace } of yield* Random.shuffle(yield* listInDatabases(listPrunableWorkspaces(retention)))) {
        if (remainingRuns <= 0 || sweep.remainingQueries <= callbackQueries + PRUNE_QUERIES) break
        remainingRuns -= (yield* sweep.run(workspace, pruneWorkspace(retention, remainingRuns))) ?? 0
      }
    }

    const canIndex = () => sweep.remainingQueries > callbackQueries + RUN_INDEX_QUERIES + databases.length
    const unindexed = canIndex()
      ? yield* Random.shuffle(yield* listInDatabases(listUnindexedWorkspaces(INDEX_WINDOW_MS)))
      : []
    // A workspace that has more to do goes to the end of the list.
    for (const entry of unindexed)
      if (canIndex() && (yield* sweep.run(entry.workspace, updateRunIndex()))) unindexed.push(entry)

    // A host's callbacks may hang, and use up the Worker's six connections, so they go last, and none waits for another.
    let availableQueries = Math.max(sweep.remainingQueries, callbackQueries)
    const deliveries = interleave(callbackRuns).filter((run) => {
      if (estimateQueries(run) > availableQueries) return false
      availableQueries -= estimateQueries(run)
      return true
    })
    yield* Effect.forEach(deliveries, ({ workspace, runId }) => sweep.runWithHost(workspace, deliverCallbacks(runId)), {
      concurrency: "unbounded",
    })
    yield* sweep.reportFailures()
  })
  return (_controller, env) => Effect.runPromise(handle(env))
}
