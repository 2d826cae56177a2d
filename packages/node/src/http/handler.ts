import { assertOptions } from "#internal/core"
import type { WfSdkConfig } from "weft-sdk/engine"
import type { CallerContext, Handler, RouteOptions } from "weft-sdk/server"
import { type ChatHandlerFactory, createChatHandlerFactory } from "#internal/rpc/chat"
import {
  createIntegrationHandlerFactory,
  type IntegrationHandlerFactory,
  type OpenWorkspace,
} from "#internal/rpc/integrations"
import { loadMcpRoute } from "#internal/rpc/mcp"
import { ROUTE_OPTIONS } from "#internal/rpc/options"
import type { WeftClient } from "weft-sdk/storage"

/** The caller of a route that only the owner of the database can reach: the CLI, or a server on loopback. */
export const resolveOwnerContext = (workspace: string | undefined): CallerContext => ({
  ...(workspace === undefined ? {} : { workspace }),
  additionalScopes: ["keys:manage", "runs:delete", "credentials:manage"],
})

export interface HandlerFactory extends ChatHandlerFactory, IntegrationHandlerFactory {
  /** The RPC route for this Weft, with its config and its code definitions. */
  createHandler<Ctx extends CallerContext = CallerContext>(options: RouteOptions<Ctx>): Handler
}

/** The route's code loads with the first request, so a process that serves none does not pay for it. */
export const createHandlerFactory = <TDeps>(
  client: WeftClient,
  config: WfSdkConfig<TDeps>,
  openWorkspace: OpenWorkspace,
): HandlerFactory => ({
  ...createIntegrationHandlerFactory(() => ({ config, runtime: () => client }), openWorkspace, loadMcpRoute),
  ...createChatHandlerFactory(() => ({ config, runtime: () => client })),
  createHandler(options) {
    assertOptions("createHandler", ROUTE_OPTIONS, options)
    let handler: Promise<Handler> | undefined
    const load = async () =>
      (await import("weft-sdk/server")).createWfSdkHandlers({ ...options, config, runtime: () => client })
    return async (req) => (await (handler ??= load()))(req)
  },
})
