// `#internal/rpc/integrations`: the webhook route and the MCP route, for the platforms' clients.
import { assertNoProblems, assertOptions } from "#internal/core"
import type { CallerContext } from "./access/Caller.ts"
import type { Handler } from "./http/call.ts"
import type { loadMcpRoute } from "./mcp.ts"
import { assertMcpOptions, type McpOptions, WEBHOOK_OPTIONS, type WebhookOptions } from "./options/integrations.ts"
import type { WorkspaceOptions } from "./options/types.ts"
import { createLazyHandler } from "./values/lazy-handler.ts"
import type { OpenWorkspace } from "./webhooks/handler.ts"

export { isLoopback } from "./values/hosts.ts"
export { type Handler, type OpenWorkspace, WEBHOOK_OPTIONS, type WebhookOptions }

export type McpLoader = typeof loadMcpRoute

const MISSING_MCP = `Pass { mcp: workerdMcp } from "weft-sdk/cloudflare/mcp" to createCloudflareWeft.`

/** What a platform's client has for callers outside the host. */
export interface IntegrationHandlerFactory {
  /** The route for the paths that `workflows.getWebhookPath` returns. Mount it at all paths below `/webhooks/`. */
  createWebhookHandler(options?: WebhookOptions): Handler
  /** An MCP server over Streamable HTTP, whose tools are `workflows`. */
  createMcpHandler<Ctx extends CallerContext = CallerContext>(options: McpOptions<Ctx>): Handler
}

export const createWebhookHandler = (options: WebhookOptions, openWorkspace: OpenWorkspace): Handler =>
  createLazyHandler(async () => (await import("./webhooks/handler.ts")).createWebhookRoute(options, openWorkspace))

export const createIntegrationHandlerFactory = <TDeps>(
  getWorkspace: () => WorkspaceOptions<TDeps>,
  openWorkspace: OpenWorkspace,
  loadMcp: McpLoader | undefined,
): IntegrationHandlerFactory => ({
  createWebhookHandler(options = {}) {
    assertOptions("createWebhookHandler", WEBHOOK_OPTIONS, options)
    return createWebhookHandler(options, openWorkspace)
  },
  createMcpHandler(options) {
    assertMcpOptions(options)
    if (!loadMcp) assertNoProblems("createMcpHandler", [{ field: "mcp", message: MISSING_MCP }])
    return createLazyHandler(async () => (await loadMcp!())({ ...options, ...getWorkspace() }))
  },
})
