// The commit thread bundles this module, so it imports nothing but `node:sqlite`.
import { DatabaseSync, type StatementSync } from "node:sqlite"
import type { Row, SqlValue } from "#internal/sql"

export interface Query {
  readonly text: string
  readonly values: readonly SqlValue[]
  readonly asArrays?: boolean | undefined
}

export type Batches = readonly (readonly Query[])[]

export interface ConnectionOptions {
  /** `full`, the default, syncs every commit. `normal` is faster, but a power cut may lose the last commits. */
  readonly synchronous?: "full" | "normal" | undefined
}

/** The rows of each statement of a batch, or why the batch was rolled back. */
export type Outcome = Row[][] | { readonly error: unknown }

export interface GroupResult {
  readonly outcomes: Outcome[]
  /** How long the last `COMMIT` took. */
  readonly commitMs: number
}

/** The error of a batch that was rolled back because its group would have blocked the thread for too long. */
export const TOO_SLOW = new Error("The transaction would have blocked the event loop.")

/** A group is judged by its pace only once it has used this share of its time. */
const MIN_ELAPSED_SHARE = 0.3
const CACHED_STATEMENTS = 500
const SQLITE_BUSY = 5

export const isBusy = (error: unknown) => ((error as { errcode?: number }).errcode ?? 0) % 256 === SQLITE_BUSY

export const countQueries = (batches: Batches) => batches.reduce((count, { length }) => count + length, 0)

/** Returns a function to call before each query. It throws once the pace so far would exceed `maxMs` for all of them. */
function createPaceCheck(queryCount: number, maxMs: number): () => void {
  const startedAt = performance.now()
  let doneCount = -1
  return () => {
    const elapsedMs = performance.now() - startedAt
    if (++doneCount > 0 && elapsedMs > maxMs * Math.max(doneCount / queryCount, MIN_ELAPSED_SHARE)) throw TOO_SLOW
  }
}

/** One `node:sqlite` connection. Each method blocks its thread, and none waits for a lock. */
export class SyncConnection {
  readonly #db: DatabaseSync
  readonly #prepared = new Map<string, StatementSync>()
  readonly #synchronous: ConnectionOptions["synchronous"]
  #commitMs = 0
  isConfigured = false

  constructor(file: string | URL, { synchronous }: ConnectionOptions) {
    this.#db = new DatabaseSync(file, { timeout: 0 })
    this.#synchronous = synchronous
    try {
      this.#configure()
    } catch (error) {
      // Several processes may open a new file at once. The first group tries again.
      if (isBusy(error)) return
      this.#db.close()
      throw error
    }
  }

  /** Runs `queries`, which only read, on one snapshot. */
  read(queries: readonly Query[]): Row[][] {
    const execute = () => queries.map((query) => this.#query(query))
    return queries.length === 1 ? execute() : this.#transact("BEGIN", execute)
  }

  /** Runs `batches` in one transaction, except for those that fail. It gives up if it is set to take over `maxMs`. */
  commit(batches: Batches, isRead: boolean, maxMs = Infinity): GroupResult {
    const outcomes = this.#commitGroup(batches, isRead ? "BEGIN" : "BEGIN IMMEDIATE", maxMs)
    return { outcomes, commitMs: this.#commitMs }
  }

  close(): void {
    this.#db.close()
  }

  #configure(): void {
    if (this.isConfigured) return
    // A commit writes whole pages, and most change a few small rows. A file that has tables keeps its page size.
    this.#db.exec("PRAGMA page_size = 2048")
    this.#db.exec("PRAGMA journal_mode = WAL")
    // At most 32 MiB. With the default of 2, a search or a dashboard reads the same index pages from the file many times.
    this.#db.exec("PRAGMA cache_size = -32768")
    // Deleted content must not stay in freed pages, whenever they were freed.
    this.#db.exec("PRAGMA secure_delete = ON")
    // On macOS, only fullfsync reaches the disk.
    this.#db.exec(`PRAGMA synchronous = ${this.#synchronous === "normal" ? "NORMAL" : "FULL; PRAGMA fullfsync = ON"}`)
    // Commits rewrite the same few pages, so a longer log makes for far less checkpointing. It is 8 MB.
    this.#db.exec("PRAGMA wal_autocheckpoint = 4000")
    this.isConfigured = true
  }

  #commitGroup(batches: Batches, begin: string, maxMs: number): Outcome[] {
    if (batches.length === 0) return []
    const checkPace = createPaceCheck(countQueries(batches), maxMs)
    let index = -1
    try {
      this.#configure()
      return this.#transact(begin, () => {
        const outcomes = batches.map((queries) => (index++, this.#executeUnlessRejected(queries, checkPace)))
        index = -1
        return outcomes
      })
    } catch (error) {
      if (index < 0 || error === TOO_SLOW || isBusy(error)) return batches.map(() => ({ error }))
      // One batch is at fault, and must not take the others with it.
      const earlier = this.#commitGroup(batches.slice(0, index), begin, maxMs)
      return [...earlier, { error }, ...this.#commitGroup(batches.slice(index + 1), begin, maxMs)]
    }
  }

  /** A batch that its first statement's guard rejects has written nothing, so its group need not be repeated. */
  #executeUnlessRejected(queries: readonly Query[], checkPace: () => void): Outcome {
    const results: Row[][] = []
    try {
      for (const query of queries) {
        checkPace()
        results.push(this.#query(query))
      }
      return results
    } catch (error) {
      if (results.length > 0 || !String(error).includes("wf_guard_refused")) throw error
      return { error }
    }
  }

  #transact<A>(begin: string, work: () => A): A {
    this.#prepare(begin).run()
    try {
      const result = work()
      const startedAt = performance.now()
      this.#prepare("COMMIT").run()
      this.#commitMs = performance.now() - startedAt
      return result
    } catch (error) {
      if (this.#db.isTransaction) this.#db.exec("ROLLBACK")
      throw error
    }
  }

  #query({ text, values, asArrays }: Query): Row[] {
    const statement = this.#prepare(text)
    if (!asArrays) return statement.all(...values) as Row[]
    statement.setReturnArrays(true)
    try {
      return statement.all(...values) as Row[]
    } finally {
      statement.setReturnArrays(false)
    }
  }

  #prepare(text: string): StatementSync {
    let statement = this.#prepared.get(text)
    if (statement) return statement
    if (this.#prepared.size >= CACHED_STATEMENTS) this.#prepared.clear()
    this.#prepared.set(text, (statement = this.#db.prepare(text)))
    return statement
  }
}
