import type * as pg from "pg"
import {
  type BatchOptions,
  type BoundValue,
  createPostgresCompiler,
  type Row,
  type SqlConnection,
  type Statement,
} from "#internal/sql"
import { StorageError } from "weft-sdk/storage"
import { coalesceToNextTick } from "../storage/coalesce.ts"
import { ConnectionWatchdog } from "./ConnectionWatchdog.ts"
import { DEADLOCK, getSqlState, NO_ACTIVE_TRANSACTION, STALE_STATEMENT, toPostgresError } from "./errors.ts"
import { buildLockStatements } from "./locks.ts"
import { mergeQueries, type PlannedQuery } from "./merge.ts"
import { type Query, runPipeline } from "./pipeline.ts"

interface Batch {
  readonly statements: readonly Statement<BoundValue>[]
  readonly options: BatchOptions
  readonly resolve: (rows: Row[][]) => void
  readonly reject: (error: unknown) => void
}

const MAX_CONCURRENT_COMMITS = 4
/** A long queue is divided, so that this process works on one part's results while the server commits another. */
const MIN_GROUP_SIZE = 50
const MAX_GROUP_SIZE = 256
const MAX_DEADLOCK_RETRIES = 5

const createQuery = (text: string, ...values: string[]): Query => ({ text, values })
// The database's default isolation level is the host's choice, and the locks require this one.
const BEGIN = createQuery("BEGIN ISOLATION LEVEL READ COMMITTED")
const BEGIN_SNAPSHOT = createQuery("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
const COMMIT = createQuery("COMMIT")
/**
 * Writes find their rows by key, so one plan suits all values, and it must not be a scan that suited a table when it
 * was empty. A group that waits for a lock is split soon, so that the batches that do not need it can commit.
 */
const configureWrite = (batchCount: number) =>
  createQuery(
    "SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true), set_config('lock_timeout', $1, true)",
    batchCount > 1 ? "500ms" : "30s",
  )

/** Planning a lookup anew for its values can take longer than running it. */
const CONFIGURE_LOOKUP = createQuery(
  "SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)",
)

function ignoreError(): void {}

/**
 * A client that is checked out also emits a lost connection as an event, which would end the process. That can happen
 * in the tick in which the pool hands it over, so a Promise would add the listener too late.
 */
const checkOutClient = (pool: pg.Pool) =>
  new Promise<pg.PoolClient>((resolve, reject) =>
    pool.connect((error, client) => (client ? resolve(client.on("error", ignoreError)) : reject(error))),
  )

/** `pg` with group commit: the batches that arrive together share a transaction, a round trip and a sync. */
export class PostgresDriver implements SqlConnection {
  readonly hasRowLocks = true
  readonly #pool: pg.Pool
  readonly #schema: string
  readonly #compile: ReturnType<typeof createPostgresCompiler>
  readonly #queue: Batch[] = []
  readonly #inFlight = new Set<Promise<unknown>>()
  /** The latest batch on each of the host's clients. Savepoints on one client must not overlap. */
  readonly #hostBatches = new WeakMap<object, Promise<unknown>>()
  readonly #watchdog: ConnectionWatchdog
  readonly #scheduleFlush = coalesceToNextTick(() => this.flush())
  #commitCount = 0
  #isClosed = false
  #preparesStatements = true

  constructor(pool: pg.Pool, schema: string) {
    this.#pool = pool
    this.#schema = schema
    this.#watchdog = new ConnectionWatchdog(pool)
    this.#compile = createPostgresCompiler(schema)
  }

  batch(statements: readonly Statement<BoundValue>[], options: BatchOptions = {}): Promise<Row[][]> {
    const { workspace, locks, transaction } = options
    const result = new Promise<Row[][]>((resolve, reject) => {
      if (this.#isClosed) throw new StorageError({ message: "The database is closed.", permanent: true })
      const batch = { statements, options, resolve, reject }
      if (transaction) {
        const previous = this.#hostBatches.get(transaction) ?? Promise.resolve()
        this.#hostBatches.set(
          transaction,
          previous.then(() => this.#settle([batch])),
        )
      } else if (workspace === undefined || locks?.skipsLocked || this.#isRead(batch)) void this.#settle([batch])
      else if (this.#queue.push(batch) === 1) this.#scheduleFlush()
    })
    return result
  }

  flush(): void {
    while (this.#queue.length > 0 && this.#commitCount < MAX_CONCURRENT_COMMITS) {
      const share = Math.ceil(this.#queue.length / (MAX_CONCURRENT_COMMITS - this.#commitCount++))
      const group = this.#queue.splice(0, Math.min(Math.max(share, MIN_GROUP_SIZE), MAX_GROUP_SIZE))
      void this.#settle(group).then(() => {
        this.#commitCount--
        if (this.#queue.length > 0) this.#scheduleFlush()
      })
    }
  }

  /** Rejects new batches, and resolves once the others have settled. */
  async close(): Promise<void> {
    this.#isClosed = true
    for (this.flush(); this.#inFlight.size + this.#queue.length > 0; this.flush()) await Promise.all(this.#inFlight)
  }

  #isRead({ statements, options }: Batch): boolean {
    return statements.every(({ text }) => this.#compile(text, options.workspace !== undefined).isRead)
  }

  /** Resolves or rejects each batch of `group`. The result never rejects. */
  #settle(group: readonly Batch[], retryCount = 0): Promise<unknown> {
    const wasPreparing = this.#preparesStatements
    const settled: Promise<unknown> = this.#execute(group)
      .catch((error: unknown) => {
        const sqlState = getSqlState(error)
        if (wasPreparing && STALE_STATEMENT.has(sqlState)) {
          this.#preparesStatements = false
          return this.#settle(group)
        }
        // One batch is at fault, or waits for a lock, and must not take the others with it.
        const half = group.length >> 1
        if (sqlState && half > 0)
          return Promise.all([this.#settle(group.slice(0, half)), this.#settle(group.slice(half))])
        // In the host's transaction, the locks that close the cycle may be the host's own.
        if (sqlState === DEADLOCK && retryCount < MAX_DEADLOCK_RETRIES && !group[0]!.options.transaction)
          return this.#settle(group, retryCount + 1)
        for (const { reject } of group) reject(toPostgresError(error))
        return undefined
      })
      .finally(() => this.#inFlight.delete(settled))
    this.#inFlight.add(settled)
    return settled
  }

  async #execute(group: readonly Batch[]): Promise<void> {
    const { workspace, transaction, usesIndexes } = group[0]!.options
    const isRead = group.length === 1 && this.#isRead(group[0]!)
    // A statement without a workspace is a migration, a blob or the host's own, and takes no lock of Weft's.
    const takesLocks = !isRead && workspace !== undefined
    const results = group.map(({ statements }) => statements.map((): Row[] => []))
    const lockStatements = takesLocks
      ? buildLockStatements(
          this.#schema,
          group.map(({ options }) => options),
        )
      : []
    const ownQueries = group.flatMap(({ statements, options }, i) =>
      statements.map((statement, j) => this.#toQuery(statement, options.workspace, (rows) => (results[i]![j] = rows))),
    )
    const body = lockStatements.map((statement) => this.#toQuery(statement)).concat(mergeQueries(ownQueries))

    const run = (client: pg.ClientBase, queries: readonly Query[]) =>
      runPipeline(client, queries, this.#preparesStatements && workspace !== undefined)
    if (transaction) await runInSavepoint(transaction as pg.ClientBase, body, run)
    else if (isRead && body.length === 1 && !usesIndexes)
      await this.#withClient((client) => run(client, body), false, true)
    else {
      const opening = isRead ? [BEGIN_SNAPSHOT] : takesLocks ? [BEGIN, configureWrite(group.length)] : [BEGIN]
      if (usesIndexes) opening.push(CONFIGURE_LOOKUP)
      await this.#withClient((client) => run(client, opening.concat(body, COMMIT)), true, workspace !== undefined)
    }
    for (const [i, { resolve }] of group.entries()) resolve(results[i]!)
  }

  #toQuery(
    { text, params, merge, asArrays }: Statement<BoundValue>,
    workspace?: string,
    onRows?: PlannedQuery["onRows"],
  ): PlannedQuery {
    const compiled = this.#compile(text, workspace !== undefined)
    return {
      text: compiled.text,
      values: compiled.bindsWorkspace ? [...params, workspace!] : params,
      merge,
      asArrays,
      onRows,
    }
  }

  async #withClient(
    use: (client: pg.PoolClient) => Promise<void>,
    isTransaction: boolean,
    hasTimeout: boolean,
  ): Promise<void> {
    const client = await checkOutClient(this.#pool)
    if (hasTimeout) this.#watchdog.watch(client)
    let isBroken = false
    try {
      await use(client)
    } catch (error) {
      isBroken = getSqlState(error) === undefined
      if (isTransaction && !isBroken) await client.query("ROLLBACK").catch(() => (isBroken = true))
      throw error
    } finally {
      this.#watchdog.unwatch(client)
      if (!isBroken) client.off("error", ignoreError)
      client.release(isBroken)
    }
  }
}

/** A failure inside the savepoint leaves the host's transaction usable. */
async function runInSavepoint(
  client: pg.ClientBase,
  queries: readonly PlannedQuery[],
  run: (client: pg.ClientBase, queries: readonly PlannedQuery[]) => Promise<void>,
): Promise<void> {
  const createError = (problem: string) =>
    new StorageError({ permanent: true, message: `options.transaction ${problem}` })
  if (!("Query" in client.constructor))
    throw createError("must be a client of the package pg, such as one from pool.connect().")
  try {
    await run(client, [createQuery("SAVEPOINT weft"), ...queries, createQuery("RELEASE SAVEPOINT weft")])
  } catch (error) {
    if (getSqlState(error) === NO_ACTIVE_TRANSACTION)
      throw createError("has no open transaction. Send BEGIN on it first.")
    await client.query("ROLLBACK TO SAVEPOINT weft; RELEASE SAVEPOINT weft").catch(ignoreError)
    throw error
  }
}
