import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { formatPreview, Host } from "#internal/core"
import type { CallerContext } from "../access/Caller.ts"
import { UnauthorizedError } from "../access/errors.ts"
import { type FaultReporter, respondToRequest, type Handler, openCall, toHandler } from "../http/call.ts"
import { checkJsonPost, readExactJson } from "../http/request.ts"
import { INTERNAL_FAILURE, NO_STORE, toFailure } from "../http/response.ts"
import type { McpOptions } from "../options/integrations.ts"
import type { WorkspaceOptions } from "../options/types.ts"
import type { Method } from "../table/method.ts"
import { isLoopback } from "../values/hosts.ts"
import { callWorkflow, getRunResult, getRunStatus, startRun } from "./calls.ts"
import { type CallToolResult, createMcpHandler, ProtocolError, ProtocolErrorCode, Server } from "./sdk.ts"
import { listWorkflowTools, RESULT_TOOL } from "./tools.ts"

type Options = McpOptions & WorkspaceOptions

/** The official client gives up on a request after 60 seconds. */
const DEFAULT_RESULT_TIMEOUT_MS = 25_000
const SERVER_INFO = { name: "weft", version: "1" }

/** After DNS rebinding a page's Origin equals the Host, so the same origin counts only on a known host name. */
function checkOrigin(req: Request, { allowedHosts, allowedOrigins = [] }: McpOptions) {
  const { host, hostname } = new URL(req.url)
  const isListedHost = allowedHosts?.some((allowed) => allowed.toLowerCase() === hostname)
  if (isListedHost === false)
    return Effect.fail(new UnauthorizedError(`The Host "${hostname}" is not in allowedHosts.`))
  const origin = req.headers.get("origin")
  if (origin === null || allowedOrigins.includes(origin)) return Effect.void
  return URL.parse(origin)?.host === host && (isListedHost || isLoopback(hostname))
    ? Effect.void
    : Effect.fail(new UnauthorizedError(`The Origin "${origin}" is not in allowedOrigins.`))
}

/** Identifies the caller of `req`, and creates a server that lasts for that request. */
const createServer = Effect.fnUntraced(function* (options: Options, req: Request, reporter: FaultReporter) {
  const { caller, env, workspace, services, definitions } = yield* openCall(options, req, reporter)
  const { config, workflows = [], resultTimeoutMs = DEFAULT_RESULT_TIMEOUT_MS } = options
  const context = {
    call: { caller, env, workspace, options: { config: config ?? {} } },
    // Without the host's config, a run is checked in its first step.
    services: config ? services : (Context.omit(Host)(services) as typeof services),
    definitions,
    traceparent: req.headers.get("traceparent") ?? undefined,
  }
  const loadTools = Effect.provideContext(listWorkflowTools(workflows, definitions), services)
  const canCall = ({ scopes }: Pick<Method, "scopes">) => scopes.some((scope) => caller.can(scope))

  const listTools = Effect.map(loadTools, (tools) => [
    ...(canCall(startRun) ? tools.values().map(({ tool }) => tool) : []),
    ...(canCall(getRunStatus) && tools.size > 0 ? [RESULT_TOOL] : []),
  ])
  const callTool = Effect.fnUntraced(function* (name: string, args: Record<string, unknown>) {
    const tools = yield* loadTools
    if (name === RESULT_TOOL.name) return yield* getRunResult(context, [...tools.values()], args, resultTimeoutMs)
    const tool = tools.get(name)
    return tool && (yield* callWorkflow(context, tool, args, resultTimeoutMs))
  })

  const runPromise = Effect.runPromiseWith(yield* Effect.context<never>())
  /** The SDK would send the message of whatever is thrown to the caller. */
  const runHandler = <A>(effect: Effect.Effect<A, unknown>, signal: AbortSignal) =>
    runPromise(effect, { signal }).catch(async (error: unknown) => {
      if (!signal.aborted) await runPromise(reporter.report(error))
      throw new ProtocolError(ProtocolErrorCode.InternalError, INTERNAL_FAILURE.error)
    })

  const server = new Server(SERVER_INFO, { capabilities: { tools: {} } })
  server.setRequestHandler("tools/list", async (_, { mcpReq }) => ({
    tools: await runHandler(listTools, mcpReq.signal),
  }))
  server.setRequestHandler("tools/call", async ({ params: { name, arguments: args = {} } }, { mcpReq }) => {
    const result = await runHandler(Effect.catch(callTool(name, args), toToolError), mcpReq.signal)
    if (!result) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${formatPreview(name)}.`)
    return result
  })
  return server
})

/** A failure that RPC would show its caller is a tool error, which the model reads and can correct. */
function toToolError(error: unknown): Effect.Effect<CallToolResult, unknown> {
  const failure = toFailure(error)
  return failure
    ? Effect.succeed({ content: [{ type: "text", text: failure.error }], isError: true })
    : Effect.fail(error)
}

const respond = Effect.fnUntraced(function* (options: Options, request: HttpServerRequest, reporter: FaultReporter) {
  const req = request.source as Request
  reporter.method = "mcp"
  yield* checkOrigin(req, options)
  yield* checkJsonPost(req, "This MCP server is stateless. Send a POST.")
  const server = yield* createServer(options, req, reporter)
  const parsedBody = yield* readExactJson(request, options.maxBodyBytes)
  const handler = createMcpHandler(() => server, { maxSubscriptions: 0 })
  const response = yield* Effect.promise(() => handler.fetch(req, { parsedBody }))
  // The body is complete before the response is returned, so `waitUntil` and a server's drain cover the call.
  const body = response.body && (yield* Effect.promise(() => response.bytes()))
  const headers = { ...Object.fromEntries(response.headers), ...NO_STORE }
  const init = { status: response.status, headers }
  return body ? HttpServerResponse.uint8Array(body, init) : HttpServerResponse.empty(init)
})

/** Creates the MCP route. Its options have been checked. */
export const createMcpRoute = <TDeps, Ctx extends CallerContext>(
  options: McpOptions<Ctx> & WorkspaceOptions<TDeps>,
): Handler => toHandler(respondToRequest(options as unknown as Options, respond), options as WorkspaceOptions)
