import {
  type BatchOptions,
  type BoundValue,
  type Row,
  type SqlConnection,
  type Statement,
  toSqliteQuery,
} from "#internal/sql"
import { StorageError } from "weft-sdk/storage"
import { coalesceToNextTick } from "../storage/coalesce.ts"
import { CommitThread } from "./commit-thread/CommitThread.ts"
import {
  type ConnectionOptions,
  countQueries,
  type GroupResult,
  isBusy,
  type Query,
  SyncConnection,
  TOO_SLOW,
} from "./SyncConnection.ts"

interface Pending {
  readonly queries: readonly Query[]
  readonly isRead: boolean
  /** A migration or a host's own statement may depend on the state of the connection, such as a temporary table. */
  readonly needsOwnConnection: boolean
  readonly isSlow: boolean
  readonly since: number
  readonly resolve: (rows: Row[][]) => void
  readonly reject: (error: unknown) => void
}

export const IN_MEMORY = ":memory:"

/** SQLite's own wait for a lock would stop the whole process, so a timer tries again, ever less often up to this delay. */
const MAX_RETRY_DELAY_MS = 20
const LOCKED_FOR_MS = 15_000
/** With its `COMMIT`, a group that takes longer would block the event loop for over 50 ms. */
const MAX_INLINE_MS = 35
/** The commit of a group up to this size consists mostly of its sync. */
const MAX_SAMPLED_QUERIES = 50
/** A disk is slow once this many consecutive syncs take `SLOW_SYNC_MS`, and fast again after as many that do not. */
const SYNC_SAMPLE_COUNT = 8
const SLOW_SYNC_MS = 1
/** A faster commit has changed no row, and so has not synced. */
const MIN_SYNC_MS = 0.05

const createClosedError = () => new StorageError({ message: "The database is closed.", permanent: true })

/**
 * `node:sqlite` with group commit: the batches that arrive in one turn of the event loop share a transaction and a sync.
 * A group that is long, or whose sync is slow, commits in a thread. For others, the thread costs more than it saves.
 */
export class SqliteDriver implements SqlConnection {
  readonly #connection: SyncConnection
  #thread: CommitThread | undefined
  #threadCommit: Promise<void> | undefined
  #pending: Pending[] = []
  readonly #scheduleFlush = coalesceToNextTick(() => this.flush())
  #retryTimer: ReturnType<typeof setTimeout> | undefined
  #isClosed = false
  #isDiskSlow = false
  /** How many consecutive syncs have contradicted `#isDiskSlow`. */
  #outlierCount = 0

  constructor(file: string, { synchronous }: ConnectionOptions = {}) {
    this.#connection = new SyncConnection(file, { synchronous })
    if (file !== IN_MEMORY) this.#thread = new CommitThread({ file, synchronous })
  }

  batch(statements: readonly Statement<BoundValue>[], options?: BatchOptions): Promise<Row[][]> {
    return new Promise((resolve, reject) => {
      if (this.#isClosed) throw createClosedError()
      const queries = statements.map((statement) => toSqliteQuery(statement, options?.workspace))
      const isRead = queries.every(({ isRead }) => isRead)
      // A reader needs no lock, and sees only what is committed.
      if (isRead && this.#connection.isConfigured) {
        try {
          return resolve(this.#connection.read(queries))
        } catch (error) {
          if (!isBusy(error)) throw error
        }
      }
      const needsOwnConnection = options?.workspace === undefined
      const pending = { queries, isRead, needsOwnConnection, isSlow: false, since: performance.now(), resolve, reject }
      if (this.#pending.push(pending) === 1) this.#scheduleFlush()
    })
  }

  flush(): void {
    const group = this.#pending
    if (group.length === 0 || this.#threadCommit) return
    this.#pending = []
    const batches = group.map(({ queries }) => queries)
    const isRead = group.every(({ isRead }) => isRead)
    const settle = (result: GroupResult) => {
      if (!isRead && countQueries(batches) <= MAX_SAMPLED_QUERIES) this.#addSyncSample(result.commitMs)
      this.#settle(group, result)
    }
    const mayUseThread = !isRead && !this.#isClosed && !group.some(({ needsOwnConnection }) => needsOwnConnection)
    const thread = mayUseThread ? this.#thread : undefined
    if (!thread || !(this.#isDiskSlow || group.some(({ isSlow }) => isSlow)))
      return settle(this.#connection.commit(batches, isRead, thread && MAX_INLINE_MS))

    this.#threadCommit = thread.commit(batches).then((result) => {
      this.#threadCommit = undefined
      if (!result) this.#thread = undefined
      if (this.#pending.length > 0) this.#scheduleFlush()
      settle(result ?? this.#connection.commit(batches, false))
    })
  }

  /** Commits the pending batches, unless the file is locked. */
  async close(): Promise<void> {
    if (this.#isClosed) return
    this.#isClosed = true
    await this.#threadCommit
    await this.#thread?.stop()
    this.flush()
    clearTimeout(this.#retryTimer)
    for (const { reject } of this.#pending.splice(0)) reject(createClosedError())
    this.#connection.close()
  }

  #addSyncSample(commitMs: number): void {
    if (commitMs < MIN_SYNC_MS) return
    const isSlow = commitMs >= SLOW_SYNC_MS
    this.#outlierCount = isSlow === this.#isDiskSlow ? 0 : this.#outlierCount + 1
    if (this.#outlierCount === SYNC_SAMPLE_COUNT) [this.#isDiskSlow, this.#outlierCount] = [isSlow, 0]
  }

  #settle(group: readonly Pending[], { outcomes }: GroupResult): void {
    const blocked: Pending[] = []
    for (const [index, pending] of group.entries()) {
      const outcome = outcomes[index]!
      if (Array.isArray(outcome)) pending.resolve(outcome)
      else if (outcome.error === TOO_SLOW) blocked.push({ ...pending, isSlow: true })
      else if (isBusy(outcome.error) && performance.now() - pending.since <= LOCKED_FOR_MS) blocked.push(pending)
      else pending.reject(outcome.error)
    }
    if (blocked.length === 0) return
    this.#pending = blocked.concat(this.#pending)
    // A short lock is another worker's commit, which soon ends.
    const delayMs = Math.min((performance.now() - blocked[0]!.since) / 50, MAX_RETRY_DELAY_MS)
    clearTimeout(this.#retryTimer)
    this.#retryTimer = setTimeout(() => this.flush(), delayMs)
  }
}
