import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { nextTick } from "#internal/core"
import { BlobStore } from "../db/BlobStore.ts"
import { Eraser } from "../db/Eraser.ts"
import type { PreconditionFailedError, StorageError } from "../db/errors.ts"
import { Notifier } from "../db/Notifier.ts"
import { createDrizzleDb, getConnectionId } from "../db/proxy.ts"
import {
  type BoundValue,
  DeferredParam,
  type Locks,
  type Param,
  type Row,
  type SqlValue,
  Statement,
  type WfDb,
} from "../db/sql.ts"
import { SqlDriver } from "../db/SqlDriver.ts"
import { confineBlobs, readBlob, spillText } from "./blobs.ts"
import { LiveRuns } from "./LiveRuns.ts"
import { deleteOrphanedWrites } from "./orphans.ts"
import { type SnapshotCache, Snapshots } from "./Snapshots.ts"

/** Values longer than this, as JSON, go to the blob store. A D1 row holds 2 MB, and a character up to 3 bytes. */
export const SPILL_LENGTH = 128 * 1024
/** A store has only caches of its own, so one that is evicted loses nothing. */
const MAX_CACHED_STORES = 1000
const RUN_ID = /^[0-9a-f]{32}$/

/** The workspace that `Storage` starts in. With `hasOwnDatabase`, its rows are those of that database's default workspace. */
export const InitialWorkspace = Context.Reference<{
  readonly name?: string | undefined
  readonly hasOwnDatabase?: boolean
}>("weft/InitialWorkspace", { defaultValue: () => ({}) })

/** What the stores of all workspaces in one database share. */
interface Shared {
  readonly driver: SqlDriver["Service"]
  readonly blobs: BlobStore["Service"]
  readonly notifier: Notifier["Service"]
  readonly eraser: Eraser
  readonly clock: Clock.Clock
  readonly live: LiveRuns
  readonly snapshots: SnapshotCache
  readonly stores: Map<string | undefined, Store>
  readonly pendingFlushes: (() => void)[]
}

/** One workspace's rows and blobs. The connection confines every statement to it, so no query names its workspace. */
export class Store {
  /** `undefined` for the default workspace. */
  readonly workspace: string | undefined
  /** The value of the `workspace` column. */
  readonly partition: string
  readonly blobs: BlobStore["Service"]
  readonly live: LiveRuns
  readonly snapshots: Snapshots
  /** Whether the workspace had any limit when it was last read. */
  hasLimits = false
  /** Whether it had `maxCostUsdPerMonth`. */
  hasCostCap = false
  readonly #shared: Shared
  #db: WfDb | undefined

  constructor(shared: Shared, workspace: string | undefined, partition = workspace ?? "") {
    this.#shared = shared
    this.workspace = workspace
    this.partition = partition
    this.blobs = confineBlobs(shared.blobs, partition)
    this.live = shared.live.forWorkspace(partition)
    this.snapshots = new Snapshots(this, shared.snapshots)
  }

  /** Drizzle, confined to the workspace. */
  get db(): WfDb {
    return (this.#db ??= createDrizzleDb(this.database.driver, { workspace: this.partition }))
  }

  /** `db` on the host's client, while that has an open transaction. */
  createTransactionDb(transaction: object): WfDb {
    return createDrizzleDb(this.database.driver, { workspace: this.partition, transaction })
  }

  /** The host's handle, which sees all workspaces. */
  get database(): WfDb {
    return this.#shared.driver.db
  }

  get eraser(): Eraser {
    return this.#shared.eraser
  }

  get connectionId(): object {
    return getConnectionId(this.database)
  }

  /** The time by the clock that all users of the database share. */
  now(): number {
    return this.#shared.clock.currentTimeMillisUnsafe()
  }

  /** The workspace that a value of the `workspace` column stands for. */
  getWorkspaceName(partition: string): string | undefined {
    return partition === this.partition ? this.workspace : partition || undefined
  }

  /** The store of another workspace in the same database. */
  forWorkspace(workspace: string | undefined): Store {
    if (workspace === this.workspace) return this
    const { stores } = this.#shared
    const store = stores.get(workspace) ?? new Store(this.#shared, workspace)
    stores.delete(workspace)
    if (stores.size >= MAX_CACHED_STORES) stores.delete(stores.keys().next().value)
    stores.set(workspace, store)
    return store
  }

  /** Runs `statements` atomically, then wakes each run that a result names in a `run_id_to_wake` column. */
  batch(
    statements: readonly Statement[],
    locks?: Locks,
  ): Effect.Effect<Row[][], StorageError | PreconditionFailedError> {
    const { driver, notifier } = this.#shared
    const options = { workspace: this.partition, locks }
    const deferred = statements.filter(hasDeferredParam)
    const commit =
      deferred.length === 0
        ? driver.batch(statements as Statement<BoundValue>[], options)
        : Effect.forEach(deferred, resolveParams).pipe(
            Effect.flatMap((resolved) => {
              let index = 0
              const bound = statements.map((statement) =>
                statement === deferred[index] ? resolved[index++] : statement,
              )
              return driver.batch(bound as Statement<BoundValue>[], options)
            }),
            Effect.tap(() => Effect.ignore(deleteOrphanedWrites(this, deferred))),
            Effect.tapErrorTag("PreconditionFailedError", () =>
              Effect.ignore(deleteOrphanedWrites(this, deferred, locks?.runIds)),
            ),
          )
    return Effect.flatMap(commit, (results) => {
      const runIds: string[] = []
      for (const rows of results) for (const { run_id_to_wake: id } of rows) if (typeof id === "string") runIds.push(id)
      return runIds.length > 0 ? Effect.as(notifier.wake(runIds), results) : Effect.succeed(results)
    })
  }

  /** `batch` for statements without a guard, which cannot fail a precondition. */
  run(statements: readonly Statement[], locks?: Locks): Effect.Effect<Row[][], StorageError> {
    return this.batch(statements, locks) as Effect.Effect<Row[][], StorageError>
  }

  rows<R = Row>(statement: Statement, locks?: Locks): Effect.Effect<R[], StorageError> {
    return Effect.map(this.run([statement], locks), ([rows]) => rows as R[])
  }

  /** Reads with `usesIndexes`. */
  lookUp<R = Row>(...statements: Statement[]): Effect.Effect<R[][], StorageError> {
    const options = { workspace: this.partition, usesIndexes: true }
    return this.#shared.driver.batch(statements as Statement<BoundValue>[], options) as Effect.Effect<
      R[][],
      StorageError
    >
  }

  /** Calls `flush` in the next event loop iteration, with those of all other runs, so that they share a commit. */
  inNextCommit(flush: () => void): void {
    const { pendingFlushes, driver } = this.#shared
    if (pendingFlushes.push(flush) > 1) return
    nextTick(() => {
      for (const pending of pendingFlushes.splice(0)) pending()
      driver.flush()
    })
  }

  /** Encodes a column value. A large one is written to the blob store under `keyPrefix` before its batch. */
  encode(value: unknown, keyPrefix: string): Param {
    return value === undefined ? null : this.encodeText(JSON.stringify(value), keyPrefix)
  }

  encodeText(text: string, keyPrefix: string): Param {
    if (text.length <= SPILL_LENGTH) return text
    return new DeferredParam(spillText(this.blobs, text, keyPrefix), RUN_ID.test(keyPrefix) ? keyPrefix : undefined)
  }

  /** Replaces each blob pointer in `columns` with the blob's text. */
  loadOffloadedValues<R>(rows: readonly R[], ...columns: (keyof R)[]): Effect.Effect<void, StorageError> {
    const loads: Effect.Effect<unknown, StorageError>[] = []
    for (const row of rows) {
      for (const column of columns) {
        const stored = row[column]
        if (typeof stored !== "string" || !stored.startsWith("@")) continue
        loads.push(Effect.map(readBlob(this.blobs, stored.slice(1)), (text) => (row[column] = text as R[keyof R])))
      }
    }
    return loads.length > 0 ? Effect.all(loads, { discard: true }) : Effect.void
  }
}

function createStore(services: Context.Context<SqlDriver | BlobStore | Notifier>): Store {
  const shared: Shared = {
    driver: Context.get(services, SqlDriver),
    blobs: Context.get(services, BlobStore),
    notifier: Context.get(services, Notifier),
    eraser: Context.get(services, Eraser),
    clock: Context.get(services, Clock.Clock),
    live: new LiveRuns(),
    snapshots: new Map(),
    stores: new Map(),
    pendingFlushes: [],
  }
  const { name, hasOwnDatabase } = Context.get(services, InitialWorkspace)
  return new Store(shared, name, hasOwnDatabase ? "" : name)
}

/** The store of the current workspace. */
export class Storage extends Context.Service<Storage, Store>()("weft/Storage") {
  static readonly layer = Layer.effect(
    Storage,
    Effect.map(Effect.context<SqlDriver | BlobStore | Notifier>(), createStore),
  )
}

/** Decodes a column after `loadOffloadedValues`. */
export const decode = <A = unknown>(text: SqlValue | undefined): A =>
  (typeof text === "string" ? JSON.parse(text) : undefined) as A

const isDeferred = (param: Param) => param instanceof DeferredParam
const hasDeferredParam = ({ params }: Statement) => params.some(isDeferred)

const resolveParams = Effect.fnUntraced(function* ({ text, params, merge }: Statement) {
  const values: BoundValue[] = []
  for (const param of params) values.push(param instanceof DeferredParam ? yield* param.resolve : param)
  return Object.assign(new Statement(text, values), { merge })
})
