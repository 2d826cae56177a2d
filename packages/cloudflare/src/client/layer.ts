import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import {
  assertOptions,
  Egress,
  layerFromCheckedConfig,
  layerNoSandbox,
  type MachineRuntime,
  option,
  type OptionFields,
} from "#internal/core"
import type { McpLoader } from "#internal/rpc/integrations"
import { defineWfConfig } from "weft-sdk/engine"
import { Definitions, Runs } from "weft-sdk/storage"
import {
  findWorkspaceNameError,
  EncryptionKeys,
  Eraser,
  InitialWorkspace,
  ListedDefinitions,
  WorkerConfig,
  BlobStore,
  layerStorage,
  Notifier,
  SqlDriver,
  type StorageServices,
  convertStreamToFeed,
  createEventOperations,
  Workspaces,
  type WorkspaceServices,
} from "#internal/sql"
import { createEraser } from "../instance/eraser.ts"
import { createInstanceDispatcher } from "../instance/InstanceDispatcher.ts"
import { followThroughRoom } from "../room/follow.ts"
import {
  getBinding,
  getEncryptionKeys,
  type ConfigSource,
  resolveDatabase,
  type WeftEnv,
  WORKER_OPTIONS,
  type WorkerOptions,
  type WorkspaceDatabase,
} from "../workspace/bindings.ts"
import { createR2BlobClient } from "../workspace/blobs.ts"

/** The client's workspace and config. */
export interface CloudflareWeftOptions<Env, TDeps = unknown> extends WorkerOptions<Env> {
  /** If set, an invalid graph or input is rejected at the start. Otherwise the run fails in its first step. */
  readonly config?: ConfigSource<Env, TDeps> | undefined
  /** The tenant. Without it, the default workspace. */
  readonly workspace?: string | undefined
  /** `workerdMcp` from `weft-sdk/cloudflare/mcp`, for `createMcpHandler`. */
  readonly mcp?: McpLoader | undefined
}

export const CLIENT_OPTIONS: OptionFields<CloudflareWeftOptions<unknown>> = {
  ...WORKER_OPTIONS,
  config: option.anything,
  workspace: option.anything,
  mcp: option.function,
}

/** A Worker has no private network, so any public name may be reached without a resolver. */
export const egressOnly: MachineRuntime = (egress) => Layer.merge(layerNoSandbox, Egress.layer(egress))

/** Builds the `ctx.env` of the host's functions. */
const buildHostEnv = <Env extends WeftEnv>(env: Env, workspace: string | undefined): Env =>
  workspace === env.WF_WORKSPACE ? env : { ...env, WF_WORKSPACE: workspace }

export const resolveHostConfig = <Env extends WeftEnv, TDeps>(
  env: Env,
  workspace: string | undefined,
  config: ConfigSource<Env, TDeps>,
) => defineWfConfig(typeof config === "function" ? config(buildHostEnv(env, workspace)) : config)

/**
 * A workspace's stores on D1 and R2, with `wake` to notify Workflow instances.
 * Build it for each request: a Worker may not share Promises between requests.
 */
export const layerD1Storage = (
  env: WeftEnv,
  { db, workspace, hasOwnDatabase }: WorkspaceDatabase,
  wake: Notifier["Service"]["wake"],
): Layer.Layer<StorageServices> =>
  Layer.mergeAll(
    layerStorage,
    Layer.succeed(WorkerConfig, { queue: "default", env: buildHostEnv(env, workspace) }),
    Layer.succeed(EncryptionKeys, getEncryptionKeys(env)),
  ).pipe(
    Layer.provide([
      SqlDriver.layer(db),
      Layer.succeed(Eraser, createEraser(env, workspace)),
      Layer.succeed(InitialWorkspace, { name: workspace, hasOwnDatabase }),
      // In a shared database, the store adds the prefix of the workspace.
      BlobStore.layer(createR2BlobClient(env.WF_BLOBS, hasOwnDatabase ? workspace : undefined)),
      Layer.succeed(Notifier, { wake, subscribe: () => Effect.void }),
    ]),
  )

/** `Runs` and `Definitions` on D1, with Workflow instances to execute the runs. Build it anew for each request. */
export function layerCloudflare<Env extends WeftEnv, TDeps>(
  env: Env,
  options: CloudflareWeftOptions<Env, TDeps> = {},
): Layer.Layer<WorkspaceServices | Workspaces> {
  assertOptions("the Cloudflare client", CLIENT_OPTIONS, options)
  const { config, workspace, definitions } = options
  const database = resolveDatabase(env, workspace, options)
  const dispatcher = createInstanceDispatcher(database, getBinding(env, "GRAPH_WORKFLOW"))
  const liveRuns = Layer.effect(
    Runs,
    Effect.map(Runs, (runs) => {
      const follow = followThroughRoom(env, workspace, runs)
      return { ...runs, ...createEventOperations((...args) => convertStreamToFeed(follow(...args))) }
    }),
  )
  return Layer.provideMerge(
    Layer.merge(env.RUN_ROOM ? Layer.provide(liveRuns, Runs.layer) : Runs.layer, Definitions.layer),
    Layer.mergeAll(
      layerD1Storage(env, database, dispatcher.wakeRuns),
      Layer.succeed(Workspaces, {
        open: (name) =>
          findWorkspaceNameError(name) ??
          Effect.scoped(Layer.build(Layer.fresh(layerCloudflare(env, { ...options, workspace: name })))),
      }),
      Layer.succeed(ListedDefinitions, definitions ?? []),
      config
        ? layerFromCheckedConfig(resolveHostConfig(env, workspace, config), { definitions, machines: egressOnly })
        : Layer.empty,
    ),
  )
}
