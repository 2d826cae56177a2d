import * as Effect from "effect/Effect"
import {
  type Entry,
  forEachInSlices,
  InternalError,
  type Message,
  reviveError,
  type RunError,
  type RunStatus,
  StoredDecisions,
  type Wait,
} from "#internal/core"
import { StorageError } from "../db/errors.ts"
import { sql } from "../db/sql.ts"
import { admitBacklog, admitNext, BLOCKED_REASON, HAS_RUN_LIMIT } from "./admission.ts"
import { HAS_COST_CAP } from "./budget.ts"
import { loadDecisions } from "./decisions.ts"
import { loadMessages, selectMessages } from "./inbox.ts"
import {
  type IndexedRow,
  listIndexedRows,
  readIndexedRows,
  readReplayRows,
  type ReplayIndex,
  selectReplayRows,
} from "./replay-index.ts"
import { decodeWaitRow, type RunRow, type WaitRow } from "./rows.ts"
import { decode, type Store } from "./Store.ts"
import { loadStoredRun, type StoredRun } from "./StoredRun.ts"
import { terminateRun } from "./terminate.ts"
import { type LoadedThread, loadThread } from "./thread-history.ts"

/** Of each step that earlier executions stored: that it ended, or else when it started. */
export type KnownSteps = Map<string, "ended" | number>

/** A worker's exclusive right to execute a run. */
export interface Lease {
  readonly owner: string
  /** When another worker may take the run, unless the lease is renewed. */
  readonly until: number
}

/** A run that one worker now has to itself, with all that earlier executions stored. */
export interface Claim {
  readonly run: StoredRun
  readonly epoch: number
  readonly leasedUntil: number
  readonly status: RunStatus
  readonly startedAt: number
  readonly recoveries: number
  /** Whether the run counts against its workspace's `maxConcurrentRuns`. */
  readonly hasRunLimit: boolean
  readonly hasCostCap: boolean
  /** Whether the run's result is stored. */
  readonly hasResult: boolean
  /** Why the run was stopped, if it is claimed only to undo its writes. */
  readonly cancellation?: RunError | undefined
  /** With `replayIndex`, only those that it lists. */
  readonly entries: readonly Entry[]
  readonly replayIndex?: ReplayIndex | undefined
  /** How many of `entries` the `usage` of `replayIndex` includes. */
  readonly indexedEntryCount?: number
  /** The rows that were read, if the graph stores checkpoints. */
  readonly rows?: readonly IndexedRow[] | undefined
  readonly waits: readonly Wait[]
  readonly messages: readonly Message[]
  readonly steps: KnownSteps
  readonly decisions: StoredDecisions | undefined
  readonly thread?: LoadedThread | undefined
}

/** The claim on a run that was stored with a lease. */
export const createFirstClaim = (run: StoredRun, lease: Lease, entries: readonly Entry[] = []): Claim => ({
  run,
  epoch: 1,
  leasedUntil: lease.until,
  status: "running",
  startedAt: run.createdAt,
  recoveries: 0,
  hasRunLimit: false,
  hasCostCap: false,
  hasResult: false,
  entries,
  waits: [],
  messages: [],
  steps: new Map(),
  decisions: entries.length > 0 ? new StoredDecisions(run.graph.plan, new Map(), entries) : undefined,
})

/** After this many consecutive worker crashes without a new journal entry, the run is assumed to cause them. */
const MAX_RECOVERIES = 10

/**
 * Takes a run that is due, raising its epoch so that its last worker can write no more, and loads it.
 * `force` takes it even if it is not due, for a platform that has only one executor for each run. `reservedUntil`
 * is the `due_at` that `reserveDueRuns` set.
 */
export const claimRun = Effect.fnUntraced(function* (
  store: Store,
  id: string,
  lease: Lease,
  now: number,
  { force = false, reservedUntil }: { readonly force?: boolean; readonly reservedUntil?: number | undefined } = {},
): Effect.fn.Return<Claim | undefined, StorageError> {
  const isDue = sql`id = ${id} AND finished_at IS NULL AND (${force} OR due_at <= ${now} OR due_at = ${reservedUntil})`
  const unindexedId = sql`(SELECT id FROM wf_run WHERE id = ${id} AND replay_index IS NULL)`
  const [, claimed = [], , waits, messages, , ...firstRows] = yield* store.run(
    [
      sql`UPDATE wf_run AS run SET gate = ${BLOCKED_REASON}, due_at = NULL, owner = NULL, epoch = epoch + 1 WHERE ${isDue} AND ${BLOCKED_REASON} IS NOT NULL`,
      sql`UPDATE wf_run AS run SET owner = ${lease.owner}, due_at = ${lease.until}, epoch = epoch + 1, gate = NULL, error = NULL,
        recoveries = recoveries + CASE WHEN owner IS NULL THEN 0 ELSE 1 END, started_at = coalesce(started_at, ${now}),
        status = CASE WHEN status IN ('done', 'compensating') THEN status ELSE 'running' END
      WHERE ${isDue} AND ${BLOCKED_REASON} IS NULL RETURNING *, ${HAS_RUN_LIMIT} AS has_run_limit, ${HAS_COST_CAP} AS has_cost_cap`,
      admitNext(sql`(${id})`, now),
      sql`SELECT * FROM wf_wait WHERE run_id = ${id} AND settled = FALSE ORDER BY rowid`,
      selectMessages(id, 0),
      admitBacklog(now),
      ...selectReplayRows(unindexedId),
    ],
    { runIds: [id], changesAdmission: true },
  )
  const row = claimed[0] as (RunRow & { has_run_limit: number; has_cost_cap: number }) | undefined
  if (!row) return undefined
  const load = Effect.gen(function* () {
    if (row.recoveries > MAX_RECOVERIES) {
      const message = `Run ${id} was stopped: its worker died ${MAX_RECOVERIES} times in a row without a new journal entry. Fix the cause, then resume it.`
      return yield* new StorageError({ message, permanent: true })
    }
    const run = yield* loadStoredRun(store, row)
    const replayIndex = decode<ReplayIndex | undefined>(row.replay_index)
    const rows = replayIndex
      ? yield* readIndexedRows(store, id, replayIndex)
      : yield* readReplayRows(store, id, firstRows)
    const { entries, steps, sizes } = rows
    const knownSteps: KnownSteps = new Map()
    yield* forEachInSlices(steps, ({ path, since }) =>
      knownSteps.set(path as string, (since as number | null) ?? "ended"),
    )
    if (row.status === "compensating") yield* store.loadOffloadedValues([row], "failure")
    return {
      run,
      epoch: row.epoch,
      leasedUntil: lease.until,
      status: row.status,
      startedAt: row.started_at!,
      recoveries: row.recoveries,
      hasRunLimit: row.has_run_limit === 1,
      hasCostCap: row.has_cost_cap === 1,
      hasResult: row.output_node_id !== null,
      cancellation: row.status === "compensating" ? reviveError(decode(row.failure)) : undefined,
      entries,
      replayIndex,
      indexedEntryCount: replayIndex ? sizes.filter(({ cursor }) => (cursor as number) <= replayIndex.tail).length : 0,
      rows: run.graph.storesCheckpoints ? listIndexedRows(rows) : undefined,
      decisions: yield* loadDecisions(store, run, steps, entries),
      waits: (waits as unknown as WaitRow[]).map(decodeWaitRow),
      messages: yield* loadMessages(store, messages),
      steps: knownSteps,
      thread: row.thread_id === null ? undefined : yield* loadThread(store, run, row.started_at!),
    }
  })
  // A run that cannot be loaded gets one more claim in which to undo its writes.
  const options = { force: row.status === "compensating" }
  return yield* Effect.catch(load, (error) =>
    error.permanent
      ? Effect.as(terminateRun(store, id, new InternalError({ message: error.message }), now, options), undefined)
      : Effect.fail(error),
  )
})
