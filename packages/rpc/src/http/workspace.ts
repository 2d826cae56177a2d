import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { InternalError } from "#internal/core"
import { layerFromConfig } from "weft-sdk/engine"
import {
  type BlobClient,
  BlobStore,
  getConnectionId,
  layerRuntime,
  layerStorage,
  Notifier,
  SqlDriver,
  WorkerConfig,
  Workspaces,
  SERVICES,
  Storage,
} from "#internal/sql"
import { callHook } from "../access/hooks.ts"
import type { WorkspaceOptions } from "../options/types.ts"
import type { Services } from "../table/method.ts"

const rejectBlobAccess = () =>
  Promise.reject(
    new Error("a value over 128 KiB needs a blob store: set the handler option `runtime` or `resolveBlobs`"),
  )
const NO_BLOBS: BlobClient = { put: rejectBlobAccess, get: rejectBlobAccess, deleteByPrefix: async () => {} }

const buildLayer = <A, E>(layer: Layer.Layer<A, E>) => Effect.scoped(Layer.build(layer))

/** The services for one request. No data is kept from one request to the next, so none can cross workspaces. */
export const openDatabase = Effect.fnUntraced(function* (options: WorkspaceOptions, req: Request) {
  const db = yield* callHook("resolveDb", () => options.resolveDb?.(req))
  const runtime = (yield* callHook("runtime", () => options.runtime?.(req)))?.[SERVICES]
  const runtimeServices = runtime?.context as Context.Context<Services> | undefined
  // Each copy of Effect has its own methods, and two copies that were minified separately cannot share a service.
  if (runtimeServices && runtimeServices.pipe !== Context.empty().pipe)
    return yield* new InternalError({
      message:
        "runtime returned a Weft from another copy of weft-sdk or effect, such as another Next.js bundle. Create the route with weft.createHandler.",
    })
  const workerConfig = Context.get(runtimeServices ?? Context.empty(), WorkerConfig)
  const env = options.resolveEnv ? yield* callHook("resolveEnv", () => options.resolveEnv!(req)) : workerConfig.env
  const host = yield* buildLayer(layerFromConfig(options.config, { definitions: options.definitions }))

  if (runtimeServices) {
    if (db && getConnectionId(db) !== Context.get(runtimeServices, Storage).connectionId)
      return yield* new InternalError({
        message: "resolveDb and runtime returned different databases for one request.",
      })
    const services = Context.add(Context.merge(host, runtimeServices), WorkerConfig, { ...workerConfig, env })
    return { services, untilClosed: runtime!.untilClosed }
  }
  if (!db) return yield* new InternalError({ message: "Neither resolveDb nor runtime returned a workspace." })
  const blobs = yield* callHook("resolveBlobs", () => options.resolveBlobs?.(req) ?? NO_BLOBS)
  const services = yield* buildLayer(
    layerRuntime.pipe(
      Layer.provideMerge(layerStorage),
      Layer.provide(Layer.mergeAll(SqlDriver.layer(db), BlobStore.layer(blobs), Notifier.layerLocal)),
      Layer.provideMerge(Layer.succeedContext(Context.add(host, WorkerConfig, { ...workerConfig, env }))),
    ),
  )
  return { services, untilClosed: Effect.never }
})

/**
 * `services`, confined to the workspace that the caller's context or API key names. A runtime that is already one
 * workspace's stays that workspace's.
 */
export const enterCallerWorkspace = Effect.fnUntraced(function* (
  services: Context.Context<Services>,
  name: string | undefined,
) {
  const current = Context.get(services, Storage).workspace
  if (name === undefined || name === current) return services
  if (current !== undefined)
    return yield* new InternalError({
      message: "resolveContext and runtime returned different workspaces for one request.",
    })
  const workspaces = Context.getUnsafe(services, Workspaces)
  return Context.merge(services, yield* workspaces.open(name))
})
