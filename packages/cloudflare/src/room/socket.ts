import * as Effect from "effect/Effect"
import { isTagged } from "effect/Predicate"
import { type Async, callHost } from "#internal/core"
import type { RunHandle, RunSummary } from "weft-sdk/storage"
import type { WeftEnv } from "../workspace/bindings.ts"
import { connectToRoom } from "./connection.ts"

/** Who may follow a run. */
export interface SocketOptions {
  /** Whether the caller may follow the run's progress and answer. Only `true` allows it. */
  authorize(run: RunSummary): Async<boolean>
  /** Whether the socket also gets reasoning, tool arguments and results, and error text. By default it does not. */
  canInspect?(run: RunSummary): Async<boolean>
  /** Whether the socket also gets the arguments of the run's waits. By default it does not. */
  canApprove?(run: RunSummary): Async<boolean>
  /** The pages that may connect, besides the Worker's own. A browser sends its cookies with a socket from any page. */
  readonly allowedOrigins?: readonly string[] | undefined
}

const createErrorResponse = (status: number, code: string, error: string, headers?: HeadersInit) =>
  Response.json({ error, code }, { status, headers })

/** Returns an error response if `request` is not a valid WebSocket upgrade. */
export function rejectSocketRequest(request: Request): Response | undefined {
  if (request.headers.get("upgrade")?.toLowerCase() !== "websocket") {
    return createErrorResponse(426, "UpgradeRequired", "This route serves only WebSockets.", { upgrade: "websocket" })
  }
  const cursor = new URL(request.url).searchParams.get("cursor")
  if (cursor === null || /^\d{1,16}(\.5)?$/.test(cursor)) return undefined
  return createErrorResponse(400, "InvalidRequestError", "cursor must be the cursor of a message that this room sent.")
}

export async function openSocket(
  env: WeftEnv,
  workspace: string | undefined,
  run: RunHandle,
  request: Request,
  options: SocketOptions,
): Promise<Response> {
  const rejection = rejectSocketRequest(request)
  if (rejection) return rejection
  const origin = request.headers.get("origin")
  if (origin !== null && origin !== new URL(request.url).origin && !options.allowedOrigins?.includes(origin)) {
    return createErrorResponse(403, "UnauthorizedError", `The origin "${origin}" is not in allowedOrigins.`)
  }
  const summary = await run
    .describe()
    .catch((error: unknown) => (isTagged(error, "NotFoundError") ? undefined : Promise.reject(error)))
  if (!summary) return createErrorResponse(404, "NotFoundError", "There is no such run.")
  // A host in JavaScript may return anything.
  const isPermitted = async (hook: Exclude<keyof SocketOptions, "allowedOrigins">) =>
    (await Effect.runPromise(callHost<unknown>(hook, () => options[hook]?.(summary)))) === true
  const isAuthorized = await isPermitted("authorize")
  const canInspect = isAuthorized && (await isPermitted("canInspect"))
  // A child's output is a tool's result to its parent.
  if (!isAuthorized || (summary.parentRunId !== null && !canInspect))
    return createErrorResponse(403, "UnauthorizedError", "You may not follow this run.")
  const access = { canInspect, canApprove: await isPermitted("canApprove") }
  const cursor = new URL(request.url).searchParams.get("cursor")
  return connectToRoom(env, { runId: run.id, workspace }, cursor, { access })
}
