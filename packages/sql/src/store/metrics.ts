import * as Effect from "effect/Effect"
import { sql, type Statement } from "../db/sql.ts"
import { Storage } from "./Store.ts"

/** The state of the queues at one time. */
export interface QueueMetrics {
  /** The runs that a worker could claim now, and none has. */
  readonly queueDepth: number
  /** How long the oldest of them has been due, or 0. */
  readonly oldestDueAgeMs: number
  /** The due runs that lack code, or whose worker's lease has expired. */
  readonly stalledRuns: number
  /** The runs that a worker has leased. */
  readonly leasedRuns: number
  /** The runs that wait for a `concurrency` key or for `maxConcurrentRuns`. */
  readonly throttledRuns: number
  readonly openWaits: { readonly approval: number; readonly reconciliation: number; readonly event: number }
  /** The callbacks whose last attempt threw. */
  readonly failingCallbacks: number
}

/** Reads the metrics of the store's workspace or, in the default workspace, of the whole database. It reads no ended run. */
export const getMetrics = Effect.fnUntraced(function* () {
  const store = yield* Storage
  const now = store.now()
  const inScope = store.workspace === undefined ? sql`TRUE` : sql`workspace = ${store.partition}`
  const countRows = (from: Statement, condition: Statement) =>
    sql`(SELECT count(*) FROM ${from} WHERE ${condition} AND ${inScope})`
  const [[runs] = [], waits = []] = yield* store.run([
    sql`SELECT count(*) AS queueDepth, min(due_at) AS oldestDueAt, count(coalesce(error, owner)) AS stalledRuns,
        ${countRows(sql`every.wf_run INDEXED BY wf_run_admitted`, sql`owner IS NOT NULL AND due_at > ${now}`)} AS leasedRuns,
        ${countRows(sql`every.wf_run INDEXED BY wf_run_gated`, sql`gate = 'key'`)}
          + ${countRows(sql`every.wf_run INDEXED BY wf_run_backlog`, sql`gate = 'workspace'`)} AS throttledRuns,
        ${countRows(sql`every.wf_callback`, sql`error IS NOT NULL`)} AS failingCallbacks
      FROM every.wf_run INDEXED BY wf_run_due_by_workspace WHERE due_at <= ${now} AND ${inScope}`,
    sql`SELECT kind, count(*) AS total FROM every.wf_wait INDEXED BY wf_wait_open WHERE status = 'open' AND ${inScope} GROUP BY kind`,
  ])
  const { oldestDueAt, ...counts } = runs as Record<
    Exclude<keyof QueueMetrics, "oldestDueAgeMs" | "openWaits">,
    number
  > & {
    oldestDueAt: number | null
  }
  const countWaits = (kind: string) => (waits.find((row) => row.kind === kind)?.total as number | undefined) ?? 0
  return {
    ...counts,
    oldestDueAgeMs: now - (oldestDueAt ?? now),
    openWaits: {
      approval: countWaits("approval"),
      reconciliation: countWaits("reconciliation"),
      event: countWaits("event"),
    },
  } as QueueMetrics
})

/** Whether a process can take traffic. */
export type Readiness = { readonly isReady: true } | { readonly isReady: false; readonly reason: string }

const READINESS_TIMEOUT_MS = 2000

/** Reads one row of the database. It reports a failure or a timeout as its result, and never fails. */
export const checkReadiness = () =>
  Storage.use((store) => store.rows(sql`SELECT 1 FROM every.wf_migration LIMIT 1`)).pipe(
    Effect.as<Readiness>({ isReady: true }),
    Effect.catch(({ message }) => Effect.succeed<Readiness>({ isReady: false, reason: message })),
    Effect.timeoutOrElse({
      duration: READINESS_TIMEOUT_MS,
      orElse: () =>
        Effect.succeed<Readiness>({
          isReady: false,
          reason: `The database did not respond within ${READINESS_TIMEOUT_MS} ms.`,
        }),
    }),
  )
