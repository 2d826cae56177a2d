import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Latch from "effect/Latch"
import { hasProperty } from "effect/Predicate"
import { KEEP_ALIVE_MS } from "#internal/core"
import type { Feed, Sink } from "#internal/sql"
import type { RunEvent } from "weft-sdk/engine"
import { type ErrorCode, type Failure, STATUS_BY_CODE } from "../table/errors.ts"

export const NO_STORE = { "cache-control": "no-store", "x-content-type-options": "nosniff" }
const HEADERS_BY_CODE: Partial<Record<ErrorCode, Record<string, string>>> = {
  MethodNotAllowedError: { allow: "POST" },
  InvalidKeyError: { "www-authenticate": "Bearer" },
}

export const createResultResponse = (result: unknown) =>
  HttpServerResponse.jsonUnsafe(result ?? null, { headers: NO_STORE })

export const createFailureResponse = (failure: Failure) =>
  HttpServerResponse.jsonUnsafe(failure, {
    status: STATUS_BY_CODE[failure.code],
    headers: { ...NO_STORE, ...HEADERS_BY_CODE[failure.code] },
  })

export const INTERNAL_FAILURE: Failure = { code: "InternalError", error: "Something went wrong on the server." }

/** Returns the response body for an error that the caller can handle, or `undefined` for an internal error. */
export function toFailure(error: unknown): Failure | undefined {
  if (!hasProperty(error, "_tag") || !Object.hasOwn(STATUS_BY_CODE, String(error._tag))) return undefined
  const { _tag: code, message, problems, writes, waitIds } = error as Failure & { _tag: ErrorCode; message: string }
  return code === "InternalError" ? undefined : { error: message, code, problems, writes, waitIds }
}

interface StreamOptions {
  readonly keepAliveMs?: number | undefined
  /** Runs before each keep-alive, so revoking a key closes its streams. */
  readonly isStillAllowed: Effect.Effect<unknown, unknown>
  readonly onFailure: (error: unknown) => Effect.Effect<void>
  readonly headers?: Record<string, string>
}

const COMMENT = ":\n\n"
/** How many writes may wait for a slow client before the feed does. */
const MAX_QUEUED_WRITES = 16
const encoder = new TextEncoder()

/** Sends the `frames` of server-sent events, with a comment at first and then at intervals. */
export const createStreamResponse = Effect.fnUntraced(function* (frames: Feed<string>, options: StreamOptions) {
  const { keepAliveMs = KEEP_ALIVE_MS, isStillAllowed, onFailure, headers } = options
  const fork = Effect.runForkWith(yield* Effect.context())
  const hasCapacity = Latch.makeUnsafe()
  let fiber: Fiber.Fiber<void> | undefined
  let isCancelled = false

  function start(controller: ReadableStreamDefaultController<Uint8Array>) {
    const write: Sink<string> = (batch) => {
      if (isCancelled) return undefined
      controller.enqueue(encoder.encode(batch.join("")))
      if (controller.desiredSize! > 0) return undefined
      hasCapacity.closeUnsafe()
      return hasCapacity.await
    }
    const keepAlive = Effect.sleep(keepAliveMs).pipe(
      Effect.andThen(isStillAllowed),
      Effect.map(() => controller.desiredSize! > 0 && write([COMMENT])),
    )
    write([COMMENT])
    fiber = Effect.raceFirst(frames(write), Effect.forever(keepAlive)).pipe(Effect.catch(onFailure), fork)
    fiber.addObserver((exit) => {
      if (isCancelled) return
      if (exit._tag === "Success") controller.close()
      else controller.error(Cause.squash(exit.cause))
    })
  }
  const body = new ReadableStream<Uint8Array>(
    {
      start,
      pull: () => void hasCapacity.openUnsafe(),
      cancel() {
        isCancelled = true
        return Effect.runPromise(Fiber.interrupt(fiber!))
      },
    },
    { highWaterMark: MAX_QUEUED_WRITES },
  )
  return HttpServerResponse.raw(body, {
    contentType: "text/event-stream",
    headers: { ...NO_STORE, "cache-control": "no-store, no-transform", "x-accel-buffering": "no", ...headers },
  })
})

/** Sends events with their cursors as ids, then an `end` event. A client resumes a stream that closes without one. */
export function createEventResponse(events: Feed<RunEvent>, options: StreamOptions) {
  const formatEvent = (event: RunEvent) => `id: ${event.cursor}\ndata: ${JSON.stringify(event)}\n\n`
  const frames: Feed<string> = (write) =>
    Effect.andThen(
      events((batch) => write(batch.map(formatEvent))),
      () => write(["event: end\ndata: {}\n\n"]) ?? Effect.void,
    )
  return createStreamResponse(frames, options)
}
