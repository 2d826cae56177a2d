// The RPC route. It runs wherever `Request` and `Response` exist.
import type { Handler } from "./http/call.ts"

export type { Authorize, CallerContext, RunAction } from "./access/Caller.ts"
export { UnauthorizedError } from "./access/errors.ts"
export { type Scope, SCOPES } from "./access/scopes.ts"
export { createInProcessWfDataClient } from "./client/client.ts"
export type { Handler }
export { createWfSdkHandlers } from "./http/handler.ts"
export type { ChatMessageRequest, ChatOptions, ChatRunOptions } from "./options/chat.ts"
export type { McpOptions, WebhookOptions } from "./options/integrations.ts"
export type { HandlerOptions, RouteOptions, Summarizer, ToolContextField } from "./options/types.ts"
export { layerRpcRoute, type RpcRouteOptions } from "./http/route.ts"
export { type MethodName, methods } from "./methods/index.ts"
export { openApiDocument } from "./http/openapi.ts"

/** The exports of a Next.js route file: `export const { GET, POST } = toNextRoute(handler)`. */
export const toNextRoute = (handler: Handler) => ({ GET: handler, POST: handler })
