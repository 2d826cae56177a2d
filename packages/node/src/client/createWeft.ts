import { resolve } from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Schema from "effect/Schema"
import { assertOptions, bindDefinitions, layerTelemetry, option, required } from "#internal/core"
import { defineWfConfig, layerFromConfig, type WfSdkConfig } from "weft-sdk/engine"
import { deleteWorkspace, type WeftClient, type WfDb } from "weft-sdk/storage"
import { layerGauges, makeClient, SERVICES, Storage, Worker, Workspaces } from "#internal/sql"
import { nodeMachines } from "../sandbox/machines.ts"
import { type HandlerFactory, createHandlerFactory } from "../http/handler.ts"
import { rejectNextDevWorker } from "./next-dev.ts"
import { layerPostgres } from "../postgres/layer.ts"
import { DEFAULT_SCHEMA, isPostgres, POSTGRES_OPTIONS, type PostgresWeftOptions } from "../postgres/options.ts"
import { layerSqlite, SQLITE_OPTIONS, type SqliteWeftOptions } from "../sqlite/layer.ts"
import { assertRuntimeOptions } from "../storage/options.ts"

/** The host's config, and the storage options. */
export interface WeftOptions<TDeps> extends Omit<SqliteWeftOptions, "database">, PostgresWeftOptions {
  /** A SQLite file, a `postgres://` URL or a `pg.Pool`. */
  readonly database: PostgresWeftOptions["database"]
  readonly config?: WfSdkConfig<TDeps> | undefined
}

/** Durable workflows on SQLite or PostgreSQL. Its own operations are those of the default workspace. */
export interface Weft extends WeftClient, HandlerFactory, AsyncDisposable {
  /** The Drizzle handle on the `wf_*` tables, with the rows of all workspaces. */
  readonly db: WfDb
  /** The same operations, confined to one tenant. */
  workspace(name: string): WeftClient
  /** Cancels the runs of a workspace, deletes all its rows and blobs, and returns how many runs it had. */
  deleteWorkspace(name: string): Promise<number>
  /** Assigns a run and its descendants to this process's worker, whichever queue they are in. */
  adopt(rootRunId: string): void
  /** Stops claiming runs, lets active calls commit for up to `graceMs` (10 s), and releases its leases. */
  close(options?: { readonly graceMs?: number }): Promise<void>
}

export const DRAINING = { isReady: false, reason: "The process is draining." } as const
const CLOSE_OPTIONS = { graceMs: Schema.optional(required.nonNegativeOrInfinite) }

/** Opens a database. Unless `worker` is false, it migrates it and resumes the unfinished runs of its queue. */
export async function createWeft<TDeps>(options: WeftOptions<TDeps>): Promise<Weft> {
  rejectNextDevWorker(options)
  return (await openWeft(options)).weft
}

/** A Weft, with what replacing it requires. */
export interface OpenWeft {
  readonly weft: Weft
  /** Drains the worker, and leaves the database open. */
  readonly stopWorker: (graceMs?: number) => Promise<void>
  readonly isClosed: () => boolean
}

export async function openWeft<TDeps>(weftOptions: WeftOptions<TDeps>): Promise<OpenWeft> {
  const usesPostgres = isPostgres(weftOptions?.database)
  assertRuntimeOptions("createWeft", weftOptions, {
    ...(usesPostgres ? POSTGRES_OPTIONS : SQLITE_OPTIONS),
    config: option.anything,
  })
  const { config = {}, ...options } = weftOptions
  const services = Layer.merge(
    layerFromConfig(defineWfConfig(config), { machines: nodeMachines }),
    layerTelemetry(config.telemetry),
  )
  const storage = usesPostgres ? layerPostgres(options) : layerSqlite(options as SqliteWeftOptions)
  const gauges = config.telemetry && options.worker !== false ? layerGauges : Layer.empty
  const runtime = ManagedRuntime.make(gauges.pipe(Layer.provideMerge(storage), Layer.provideMerge(services)))
  const [{ database: db }, workspaces, worker] = await runtime.runPromise(
    Effect.all([Storage, Workspaces, Effect.serviceOption(Worker)]),
  )
  const closed = new AbortController()
  let closing: Promise<void> | undefined
  const addDrainCheck = (client: WeftClient): WeftClient => ({
    ...client,
    checkReadiness: async (...args) => (closing ? DRAINING : client.checkReadiness(...args)),
  })
  const client = addDrainCheck(makeClient(runtime, closed.signal))
  const openWorkspace = (name: string) =>
    addDrainCheck(makeClient(runtime, closed.signal, Effect.runSync(workspaces.open(name))))
  const unbind = bindDefinitions(options.definitions ?? [], {
    storageId: getStorageId(options),
    async start(definition, input, triggerOptions) {
      const { workspace, ...start } = triggerOptions
      // `workspace: undefined` is a tenant that the host failed to find, so `openWorkspace` rejects it.
      return ("workspace" in triggerOptions ? openWorkspace(workspace!) : client).trigger(definition, input, start)
    },
  })

  let draining: Promise<void> | undefined
  const stopWorker = async (graceMs?: number) => {
    unbind()
    if (worker._tag === "Some") await (draining ??= runtime.runPromise(worker.value.drain(graceMs)))
  }
  const shutDown = async (graceMs?: number) => {
    await stopWorker(graceMs)
    closed.abort()
    await runtime.dispose()
  }
  const close: Weft["close"] = async (options) => {
    assertOptions("close", CLOSE_OPTIONS, options)
    return (closing ??= shutDown(options?.graceMs))
  }
  const weft: Weft = {
    ...client,
    ...createHandlerFactory(client, config, (name) => {
      const { context } = client[SERVICES]
      return name === undefined ? context : Context.merge(context, Effect.runSync(workspaces.open(name)))
    }),
    workspace: openWorkspace,
    deleteWorkspace: (name) => runtime.runPromise(deleteWorkspace(name)),
    db,
    adopt: (rootRunId) => (worker._tag === "Some" ? worker.value.adopt(rootRunId) : undefined),
    close,
    [Symbol.asyncDispose]: () => close(),
  }
  return { weft, stopWorker, isClosed: () => closing !== undefined }
}

const poolIds = new WeakMap<object, string>()

function getStorageId({ database, schema = DEFAULT_SCHEMA, queue = "default" }: WeftOptions<unknown>): string {
  if (typeof database === "object")
    return `${poolIds.getOrInsertComputed(database, () => crypto.randomUUID())} ${schema} ${queue}`
  return database === ":memory:" ? crypto.randomUUID() : `${resolve(database)} ${schema} ${queue}`
}
