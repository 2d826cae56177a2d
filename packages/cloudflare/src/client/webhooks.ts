import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { assertOptions } from "#internal/core"
import {
  createWebhookHandler,
  type Handler,
  type OpenWorkspace,
  WEBHOOK_OPTIONS,
  type WebhookOptions,
} from "#internal/rpc/integrations"
import type { WeftEnv } from "../workspace/bindings.ts"
import { CLIENT_OPTIONS, type CloudflareWeftOptions, layerCloudflare } from "./layer.ts"

/** Anyone can make up the workspace in a path, so one that `resolveDb` returns no database for is not an error. */
export const createWorkspaceOpener =
  <Env extends WeftEnv, TDeps>(env: Env, options: CloudflareWeftOptions<Env, TDeps>): OpenWorkspace =>
  (workspace) => {
    const { resolveDb } = options
    if ((options.workspace ?? workspace) !== workspace || (resolveDb && !resolveDb(env, workspace))) return undefined
    return Effect.runSync(Effect.scoped(Layer.build(layerCloudflare(env, { ...options, workspace }))))
  }

/** `weft.createWebhookHandler()` for a host whose `resolveDb` has no database for the default workspace, and so no client yet. */
export function createCloudflareWebhookHandler<Env extends WeftEnv, TDeps>(
  env: Env,
  options: CloudflareWeftOptions<Env, TDeps> & WebhookOptions = {},
): Handler {
  assertOptions("createCloudflareWebhookHandler", { ...CLIENT_OPTIONS, ...WEBHOOK_OPTIONS }, options)
  const { config, definitions, resolveDb, ...webhookOptions } = options
  return createWebhookHandler(webhookOptions, createWorkspaceOpener(env, { config, definitions, resolveDb }))
}
