import { once } from "node:events"
import { createServer } from "node:http"
import { type AddressInfo, isIPv6 } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { isLoopback } from "#internal/rpc/integrations"
import { WEBHOOK_PATH_PREFIX } from "#internal/sql"
import { hasActiveKey } from "#internal/sql/features"
import { createInProcessWfDataClient, type Handler, openApiDocument } from "weft-sdk/server"
import { DRAINING, type Weft } from "../client/createWeft.ts"
import { resolveOwnerContext } from "../http/handler.ts"
import { toNodeListener } from "../http/listener.ts"
import { serveMetrics } from "./metrics.ts"

export interface ServeOptions {
  /** The default is 127.0.0.1. Any address that is not loopback needs an API key to exist. */
  readonly host?: string | undefined
  /** The default is 4800, and 0 selects any free port. */
  readonly port?: number | undefined
  /** Additional host names of the server, such as a proxy's. If set, every call requires a key. */
  readonly allowedHosts?: readonly string[] | undefined
  /** Requires a key on loopback too. */
  readonly requireKey?: boolean | undefined
  /** Confines every call, and `/metrics`, to one tenant. */
  readonly workspace?: string | undefined
  /** The slugs of the workflows that are tools at `/mcp`. Without any, that path is a 404. */
  readonly mcpWorkflows?: readonly string[] | undefined
  /** Handles requests for paths outside the RPC route. */
  readonly fallback?: Handler | undefined
}

export interface Server {
  /** The URL of the RPC route. */
  readonly url: string
  readonly requiresKey: boolean
  /** Stops listening, lets the calls and steps in flight end for up to `graceMs`, and closes the Weft. */
  close(options?: { readonly graceMs?: number | undefined }): Promise<void>
}

const ROUTE = "/rpc"
/** The grace period for the last responses to reach their clients. */
const FLUSH_MS = 250
const createErrorResponse = (status: number, code: string, error: string) => Response.json({ error, code }, { status })

/** Serves a Weft's route at `/rpc`, with `/webhooks/`, `/mcp`, `/openapi.json`, `/health`, `/ready` and `/metrics` beside it. */
export async function serveWeft(weft: Weft, options: ServeOptions = {}): Promise<Server> {
  const { host = "127.0.0.1", port = 4800, allowedHosts = [], workspace, mcpWorkflows = [], fallback } = options
  const requiresKey = !isLoopback(host) || allowedHosts.length > 0 || options.requireKey === true
  const trusted = weft.createHandler({ resolveContext: () => resolveOwnerContext(workspace) })
  const hasKey = async () =>
    workspace === undefined
      ? hasActiveKey(weft.db)
      : (await createInProcessWfDataClient(trusted).listApiKeys()).some(({ revokedAt }) => revokedAt === null)
  if (requiresKey && !(await hasKey()))
    throw new Error(
      `Serving on ${allowedHosts[0] ?? host} needs an API key, and there is none. Create one with: weft keys create <name> --scope <scope>`,
    )
  const resolveContext = () => (workspace === undefined ? {} : { workspace })
  const rpc = requiresKey ? weft.createHandler({ resolveContext, requireKey: true }) : trusted
  const webhooks = weft.createWebhookHandler({ workspace })
  const mcp = weft.createMcpHandler({ resolveContext, requireKey: requiresKey, workflows: mcpWorkflows })
  let isDraining = false

  /** It needs no key, so the response omits the cause of a database failure, which may name its host. */
  async function serveReadiness(): Promise<Response> {
    const { isReady } = isDraining ? DRAINING : await weft.checkReadiness()
    if (isReady) return Response.json({ ok: true })
    return createErrorResponse(503, "StorageError", isDraining ? DRAINING.reason : "The database is unreachable.")
  }

  // A web page can reach loopback through a name that it controls, which then shows in Host. It cannot learn a key.
  const isAllowedHost = (name: string) =>
    isLoopback(name) ||
    allowedHosts.some((allowed) => allowed.toLowerCase() === name) ||
    (!isLoopback(host) && allowedHosts.length === 0)

  async function routeRequest(req: Request): Promise<Response> {
    const url = new URL(req.url)
    const origin = req.headers.get("origin")
    // An orchestrator's probe names the container's address as its Host.
    if (url.pathname === "/ready") return serveReadiness()
    // The path is the secret, and a sender may reach it through a tunnel under any name.
    if (url.pathname.startsWith(WEBHOOK_PATH_PREFIX)) return webhooks(req)
    if (!isAllowedHost(url.hostname))
      return createErrorResponse(
        403,
        "UnauthorizedError",
        `The Host "${url.hostname}" is not allowed. See --allow-host.`,
      )
    if (origin !== null && URL.parse(origin)?.host !== url.host)
      return createErrorResponse(403, "UnauthorizedError", `The Origin "${origin}" is not allowed.`)
    if (url.pathname === ROUTE) return rpc(req)
    if (url.pathname === "/mcp" && mcpWorkflows.length > 0) return mcp(req)
    if (url.pathname === "/health") return Response.json({ ok: true })
    if (url.pathname === "/metrics") return serveMetrics(weft, req, { rpc, workspace })
    if (url.pathname === "/openapi.json") return Response.json(openApiDocument({ path: ROUTE }))
    return fallback?.(req) ?? createErrorResponse(404, "NotFoundError", `The route is at ${ROUTE}.`)
  }

  const pendingResponses = new Set<Promise<unknown>>()
  const server = createServer(
    toNodeListener((req) => {
      const response = routeRequest(req)
      pendingResponses.add(response)
      return response.finally(() => pendingResponses.delete(response))
    }),
  )
  await once(server.listen(port, host), "listening").catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE" ? new Error(`Port ${port} is in use. Choose another with --port.`) : error
  })
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}${ROUTE}`,
    requiresKey,
    async close({ graceMs = 10_000 } = {}) {
      isDraining = true
      const deadline = Date.now() + graceMs
      const closed = once(server.close(), "close")
      const waitAtMost = (work: Promise<unknown>, ms: number) =>
        Promise.race([work, sleep(ms, undefined, { ref: false })])
      await waitAtMost(Promise.allSettled(pendingResponses), graceMs)
      // This ends the event streams, whose clients then resume them elsewhere.
      await weft.close({ graceMs: Math.max(deadline - Date.now(), 0) })
      await waitAtMost(closed, FLUSH_MS)
      server.closeAllConnections()
    },
  }
}
