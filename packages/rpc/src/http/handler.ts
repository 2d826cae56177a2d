import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import {
  assertNoProblems,
  assertOptions,
  option,
  type OptionFields,
  isRecord,
  formatPreview,
  suggestName,
} from "#internal/core"
import { defineWfConfig } from "weft-sdk/engine"
import { InvalidRequestError } from "weft-sdk/storage"
import type { CallerContext } from "../access/Caller.ts"
import { streamRun } from "../methods/stream.ts"
import type { HandlerOptions, MethodOptions } from "../options/types.ts"
import { ROUTE_OPTIONS } from "../options/schema.ts"
import { methods } from "../methods/index.ts"
import type { Method } from "../table/method.ts"
import { type FaultReporter, respondToRequest, type Handler, openCall, toHandler } from "./call.ts"
import { invokeMethod } from "./invoke.ts"
import { checkRequestFormat, readCall } from "./request.ts"
import { createEventResponse, createResultResponse } from "./response.ts"

const TABLE = new Map<string, Method>(Object.entries({ ...methods, streamRun }))
/** Ends an event stream whose runtime was closed. This is not an error: the client reconnects. */
const CLOSED = Symbol("closed")

function withLastEventId(req: Request, params: unknown) {
  const id = req.headers.get("last-event-id")
  if (!id || !isRecord(params)) return Effect.succeed(params)
  return /^\d{1,16}$/.test(id)
    ? Effect.succeed({ ...params, cursor: Number(id) })
    : Effect.fail(
        new InvalidRequestError({ message: `Last-Event-ID must be an event's id, not ${formatPreview(id)}.` }),
      )
}

const dispatch = Effect.fnUntraced(function* (
  options: HandlerOptions & MethodOptions,
  request: HttpServerRequest,
  reporter: FaultReporter,
) {
  const req = request.source as Request
  yield* checkRequestFormat(req)
  const { caller, env, workspace, services, definitions, authenticate, untilClosed } = yield* openCall(
    options,
    req,
    reporter,
  )
  const call = { caller, options, env, workspace }

  const { name, params } = yield* readCall(request, options.maxBodyBytes)
  const method = TABLE.get(name)
  if (!method)
    return yield* new InvalidRequestError({
      message: `There is no method ${formatPreview(name)}.${suggestName(name.slice(0, 80), TABLE.keys())}`,
    })
  reporter.method = name
  const context = { call, services, definitions, traceparent: request.headers.traceparent }
  if (method !== streamRun) return createResultResponse(yield* invokeMethod(context, name, method, params))

  const events = yield* invokeMethod(context, name, streamRun, yield* withLastEventId(req, params))
  const closed = Effect.mapError(untilClosed, () => CLOSED)
  const whileOpen: typeof events = (sink) => Effect.raceFirst(events(sink), closed)
  return yield* createEventResponse(whileOpen, {
    isStillAllowed: authenticate,
    onFailure: (error) => (error === CLOSED ? Effect.void : reporter.reportIfInternal(error)),
  })
})

/** Handles the current request, whose `source` must be a web `Request`. */
export const handleRpcRequest = (options: HandlerOptions & MethodOptions) => respondToRequest(options, dispatch)

const HANDLER_OPTIONS: OptionFields<HandlerOptions> = {
  ...ROUTE_OPTIONS,
  config: option.anything,
  definitions: option.array,
  resolveDb: option.function,
  runtime: option.function,
  resolveBlobs: option.function,
  resolveEnv: option.function,
}

/** Creates the RPC route, for any server that uses `Request` and `Response`. Authentication is the host's job. */
export function createWfSdkHandlers<TDeps, Ctx extends CallerContext = CallerContext>(
  options: HandlerOptions<TDeps, Ctx>,
): Handler {
  assertOptions("createWfSdkHandlers", HANDLER_OPTIONS, options)
  if (!options.resolveDb && !options.runtime)
    assertNoProblems("createWfSdkHandlers", [{ field: "runtime", message: "runtime or resolveDb is missing." }])
  const { config = {} } = options
  defineWfConfig(config)
  const handlerOptions = { ...options, config } as HandlerOptions & MethodOptions
  return toHandler(handleRpcRequest(handlerOptions), handlerOptions)
}
