import * as ManagedRuntime from "effect/ManagedRuntime"
import { assertOptions, option, type OptionFields, required } from "#internal/core"
import { type ChatHandlerFactory, createChatHandlerFactory } from "#internal/rpc/chat"
import { createIntegrationHandlerFactory, type IntegrationHandlerFactory } from "#internal/rpc/integrations"
import { deleteWorkspace, type WeftClient, type WfDb } from "weft-sdk/storage"
import { makeClient, Storage } from "#internal/sql"
import { openSocket, type SocketOptions } from "../room/socket.ts"
import type { WeftEnv } from "../workspace/bindings.ts"
import { deleteObjects } from "../workspace/blobs.ts"
import { getBucketPrefix } from "../workspace/names.ts"
import { type CloudflareWeftOptions, layerCloudflare, resolveHostConfig } from "./layer.ts"
import { createWorkspaceOpener } from "./webhooks.ts"

/** One workspace's runs and definitions, on D1 and Workflows. */
export interface CloudflareWeft extends WeftClient, ChatHandlerFactory, IntegrationHandlerFactory {
  /** The Drizzle handle on the `wf_*` tables, with the rows of all workspaces in the database. */
  readonly db: WfDb
  /** The client of another workspace. */
  workspace(name: string): CloudflareWeft
  /** Cancels the runs of a workspace, deletes all its rows and its objects in `WF_BLOBS`, and returns how many runs it had. */
  deleteWorkspace(name: string): Promise<number>
  /** Connects a WebSocket request to the run's room, if `authorize` allows it. `?cursor=` resumes. */
  openSocket(request: Request, runId: string, options: SocketOptions): Promise<Response>
}

const SOCKET_OPTIONS: OptionFields<SocketOptions> = {
  authorize: required.function,
  canInspect: option.function,
  canApprove: option.function,
  allowedOrigins: option.strings,
}

/** The same client as `createWeft` returns on Node. Creating it does no I/O, so create one for each request. */
export function createCloudflareWeft<Env extends WeftEnv, TDeps>(
  env: Env,
  options: CloudflareWeftOptions<Env, TDeps> = {},
): CloudflareWeft {
  const runtime = ManagedRuntime.make(layerCloudflare(env, options))
  const client = makeClient(runtime)
  const getWorkspace = () => ({
    config: options.config && resolveHostConfig(env, options.workspace, options.config),
    runtime: () => client,
  })
  return {
    ...client,
    ...createChatHandlerFactory(getWorkspace),
    ...createIntegrationHandlerFactory(getWorkspace, createWorkspaceOpener(env, options), options.mcp),
    workspace: (workspace) => createCloudflareWeft(env, { ...options, workspace: workspace ?? "" }),
    async deleteWorkspace(name) {
      const deletedCount = await runtime.runPromise(deleteWorkspace(name))
      if (env.WF_BLOBS) await deleteObjects(env.WF_BLOBS, getBucketPrefix(name))
      return deletedCount
    },
    db: runtime.runSync(Storage).database,
    async openSocket(request, runId, socket) {
      assertOptions("openSocket", SOCKET_OPTIONS, socket)
      return openSocket(env, options.workspace, client.getRun(runId), request, socket)
    },
  }
}
