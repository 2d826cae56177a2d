import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import type * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Struct from "effect/Struct"
import * as Tracer from "effect/Tracer"
import { assertOptions, type Async, createPredicateSchema, option } from "#internal/core"
import { SERVICES } from "#internal/sql"
import { defineWfConfig, type WfSdkConfig } from "weft-sdk/engine"
import type { CallerContext } from "../access/Caller.ts"
import { ROUTE_OPTIONS } from "../options/schema.ts"
import type { HandlerOptions, MethodOptions, RouteOptions } from "../options/types.ts"
import type { Services } from "../table/method.ts"
import { handleRpcRequest } from "./handler.ts"

/** The options of `layerRpcRoute`. `R` is what `resolveContext` requires. */
export interface RpcRouteOptions<Ctx extends CallerContext = CallerContext, R = never> extends Omit<
  RouteOptions<Ctx>,
  "resolveContext" | "waitUntil"
> {
  readonly path: `/${string}`
  /** Identifies the caller, or fails with `UnauthorizedError`. An Effect may use the services of the router's middleware. */
  resolveContext(...args: Parameters<RouteOptions["resolveContext"]>): Async<Ctx> | Effect.Effect<Ctx, unknown, R>
  /** The config properties that no service covers. */
  readonly config?: Pick<WfSdkConfig, "listProviders" | "fetchModelCatalog"> | undefined
}

const RPC_ROUTE_OPTIONS = {
  ...Struct.omit(ROUTE_OPTIONS, ["waitUntil"]),
  path: createPredicateSchema(
    'a path that starts with "/"',
    (path) => typeof path === "string" && path.startsWith("/"),
  ),
  config: option.object,
}

/** Mounts the RPC route on Effect's `HttpRouter`, for the `Runs` and the host services that it is provided with. */
export function layerRpcRoute<Ctx extends CallerContext = CallerContext, R = never>(
  options: RpcRouteOptions<Ctx, R>,
): Layer.Layer<
  never,
  never,
  Services | HttpRouter.HttpRouter | HttpRouter.Request.From<"Requires", Exclude<R, HttpRouter.Provided>>
> {
  assertOptions("layerRpcRoute", RPC_ROUTE_OPTIONS, options)
  const { path, config = {}, ...routeOptions } = options
  defineWfConfig(config)
  return HttpRouter.use(
    Effect.fnUntraced(function* (router) {
      // Each request has a scope and a span of its own, which those of the layer must not replace.
      const context = Context.omit(Scope.Scope, Tracer.ParentSpan)(yield* Effect.context<Services>())
      const runtime = () => ({ [SERVICES]: { context, untilClosed: Effect.never } })
      const handlerOptions = { ...routeOptions, config, runtime } as unknown as HandlerOptions & MethodOptions
      // The hooks take a web `Request`, which is not the source of a request on every platform.
      const handleRequest = (request: HttpServerRequest.HttpServerRequest) =>
        Effect.matchEffect(HttpServerRequest.toWeb(request), {
          onFailure: () => Effect.succeed(HttpServerResponse.empty({ status: 400 })),
          onSuccess: (webRequest) =>
            Effect.provideService(
              handleRpcRequest(handlerOptions),
              HttpServerRequest.HttpServerRequest,
              HttpServerRequest.fromWeb(webRequest),
            ),
        })
      yield* router.add("*", path, handleRequest)
    }),
  )
}
