// What the routes share: identifying the caller, and responding to a failure.
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpEffect from "effect/http/HttpEffect"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import type { HttpServerResponse } from "effect/http/HttpServerResponse"
import { callHost, Limits, writeErrorToConsole } from "#internal/core"
import { ListedDefinitions, Storage, WorkerConfig } from "#internal/sql"
import { findKey, KEY_PREFIX } from "#internal/sql/features"
import { Caller, type CallerContext } from "../access/Caller.ts"
import { checkContext } from "../access/context.ts"
import { InvalidKeyError } from "../access/errors.ts"
import { callHook } from "../access/hooks.ts"
import type { AccessOptions, WorkspaceOptions } from "../options/types.ts"
import { createFailureResponse, INTERNAL_FAILURE, toFailure } from "./response.ts"
import { enterCallerWorkspace, openDatabase } from "./workspace.ts"

/** A route. */
export type Handler = (req: Request) => Promise<Response>

const createInvalidKeyError = () => new InvalidKeyError({ message: "The API key is unknown or revoked." })

/** Returns the request's API key. A bearer token of another format is left to the host. */
const findRequestKey = Effect.fnUntraced(function* (req: Request, isRequired = false) {
  const token = /^Bearer +(\S+)$/i.exec(req.headers.get("authorization") ?? "")?.[1]
  if (token?.startsWith(KEY_PREFIX)) return (yield* findKey(token)) ?? (yield* createInvalidKeyError())
  return isRequired
    ? yield* new InvalidKeyError({ message: "Send an API key: Authorization: Bearer <key>." })
    : undefined
})

/** Reports the internal errors of one request, with what is known of it by then. */
export class FaultReporter {
  method: string | undefined
  ctx: CallerContext | undefined
  readonly #options: Pick<AccessOptions, "onError">
  readonly #req: Request

  constructor(options: Pick<AccessOptions, "onError">, req: Request) {
    this.#options = options
    this.#req = req
  }

  /** Passes `err` to `onError`, unless it is one that the caller can handle. */
  reportIfInternal(err: unknown): Effect.Effect<void> {
    return toFailure(err) ? Effect.void : this.report(err)
  }

  /** Turns every failure of `respond` into a response. */
  catchFailure<E, R>(respond: Effect.Effect<HttpServerResponse, E, R>): Effect.Effect<HttpServerResponse, never, R> {
    return Effect.catchCause(respond, (cause) => {
      // A defect responds with 500, whatever its tag.
      const failure = Cause.hasDies(cause) ? undefined : toFailure(Cause.squash(cause))
      if (failure || Cause.hasInterruptsOnly(cause))
        return Effect.succeed(createFailureResponse(failure ?? INTERNAL_FAILURE))
      return Effect.as(this.report(Cause.squash(cause)), createFailureResponse(INTERNAL_FAILURE))
    })
  }

  report(err: unknown): Effect.Effect<void> {
    const { method, ctx } = this
    const options = this.#options
    return Effect.ignore(
      callHost("onError", () =>
        options.onError
          ? options.onError({ err, method, ...(ctx && { ctx }), req: this.#req })
          : writeErrorToConsole(`Weft: ${method ?? "a request"} failed.`, err),
      ),
    )
  }
}

/** Identifies the caller of `req`, and opens its workspace. */
export const openCall = Effect.fnUntraced(function* (
  options: WorkspaceOptions & AccessOptions,
  req: Request,
  reporter: FaultReporter,
) {
  const { services: databaseServices, untilClosed } = yield* openDatabase(options, req)
  const authenticate = Effect.provideContext(findRequestKey(req, options.requireKey), databaseServices)
  const key = yield* authenticate
  const ctx = (reporter.ctx = yield* callHook("resolveContext", () => options.resolveContext(req, { key })))
  yield* checkContext(ctx)
  const workspace = ctx.workspace ?? Context.get(databaseServices, Storage).workspace ?? key?.workspace
  // A key opens only the workspace in which it was created.
  if (key && key.workspace !== workspace) return yield* createInvalidKeyError()
  const services = yield* enterCallerWorkspace(databaseServices, workspace)
  const { env } = Context.get(options.resolveEnv ? databaseServices : services, WorkerConfig)
  const definitions = options.definitions ?? Context.get(services, ListedDefinitions)
  const caller = new Caller(ctx, key, options.authorize)
  return { caller, ctx, env, workspace, services, definitions, authenticate, untilClosed }
})

/** `respond` as a function of a web `Request`. */
export function toHandler(
  respond: Effect.Effect<HttpServerResponse, never, HttpServerRequest>,
  options: Pick<WorkspaceOptions, "config"> & Pick<AccessOptions, "waitUntil">,
): Handler {
  // The hooks that run before a workspace is open have the config's `hostTimeoutMs` too.
  const handle = HttpEffect.toWebHandler(
    Effect.updateService(respond, Limits, (limits) => ({
      ...limits,
      hostTimeoutMs: options.config?.limits?.hostTimeoutMs ?? limits.hostTimeoutMs,
    })),
  )
  return (req) => {
    const response = handle(req)
    try {
      options.waitUntil?.(response)
    } catch (thrown) {
      // The call has already started, so the caller must still receive the response.
      writeErrorToConsole("Weft: waitUntil failed.", thrown)
    }
    return response
  }
}

/** Runs `respond` on the current request, whose `source` must be a web `Request`, and turns its failure into a response. */
export const respondToRequest = <Options extends Pick<AccessOptions, "onError">, E, R>(
  options: Options,
  respond: (
    options: Options,
    request: HttpServerRequest,
    reporter: FaultReporter,
  ) => Effect.Effect<HttpServerResponse, E, R>,
) =>
  HttpServerRequest.use((request) => {
    const reporter = new FaultReporter(options, request.source as Request)
    return reporter.catchFailure(respond(options, request, reporter))
  })
