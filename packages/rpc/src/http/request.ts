import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import {
  decodeWithIssues,
  describeUnsafeInteger,
  isRecord,
  getErrorMessage,
  formatPreview,
  toStored,
  getJsonWeight,
  yieldIfHeavy,
} from "#internal/core"
import { concatBytes } from "../values/bytes.ts"
import { findPath } from "../values/find-path.ts"
import { PARSED_BODY_HEADER } from "../options/schema.ts"
import type { ErrorCode } from "../table/errors.ts"

export const failWithCode = (_tag: ErrorCode, message: string) => Effect.fail({ _tag, message })
export const rejectRequest = (message: string) => failWithCode("InvalidRequestError", message)

/** `GET ?stream=<runId>` is for `EventSource`, which can send nothing else. It changes nothing. */
const getStreamRunId = ({ method, url }: Request) => (method === "GET" ? new URL(url).searchParams.get("stream") : null)

export const checkRequestFormat = (req: Request) =>
  getStreamRunId(req) === null ? checkJsonPost(req, "Send a POST with {method, params}.") : Effect.void

/** A page on another site can post a form or plain text with the user's cookies. It cannot post JSON without CORS. */
export function checkJsonPost(req: Request, usage: string) {
  if (req.method !== "POST") return failWithCode("MethodNotAllowedError", usage)
  const isJson = /^application\/json\s*(;|$)/i.test(req.headers.get("content-type") ?? "")
  return isJson ? Effect.void : failWithCode("NotJsonError", "The Content-Type must be application/json.")
}

export const readBytes = Effect.fnUntraced(function* (request: HttpServerRequest, maxBytes: number) {
  const tooLarge = failWithCode("BodyTooLargeError", `The body is over the limit of ${maxBytes} bytes (maxBodyBytes).`)
  if (Number(request.headers["content-length"]) > maxBytes) return yield* tooLarge
  const chunks: Uint8Array[] = []
  let size = 0
  yield* request.stream.pipe(
    Stream.catch(() => Stream.fromEffect(rejectRequest("The body is missing, or is incomplete."))),
    Stream.runForEach((chunk) =>
      (size += chunk.length) > maxBytes ? tooLarge : Effect.sync(() => chunks.push(chunk)),
    ),
  )
  return concatBytes(chunks)
})

export const readJson = Effect.fnUntraced(function* (request: HttpServerRequest, maxBytes: number) {
  const text = new TextDecoder().decode(yield* readBytes(request, maxBytes))
  const yieldIfLarge = yieldIfHeavy(getJsonWeight(text.length))
  // `toStored` rejects deep nesting before any recursive code reads the value.
  const json = yield* Effect.try({
    try: () => JSON.parse(text) as unknown,
    catch: (thrown) => `The body is not JSON: ${getErrorMessage(thrown)}`,
  }).pipe(
    Effect.tap(yieldIfLarge),
    Effect.flatMap((parsed) => Effect.try({ try: () => toStored(parsed, "body"), catch: getErrorMessage })),
    Effect.tap(yieldIfLarge),
    Effect.catch(rejectRequest),
  )
  return { text, json }
})

/** After a body parser, the digits that were sent are lost, so every integer that it may have rounded is rejected. */
function describeParsedUnsafeInteger(body: object): string | undefined {
  const path = findPath(body, (value) => Number.isInteger(value) && !Number.isSafeInteger(value))
  return path && `${path} is an integer beyond 2^53, which the body parser may have rounded. Send it as a string.`
}

/** Reads a JSON object, and rejects one with an integer that parsing has rounded. */
export const readExactJson = Effect.fnUntraced(function* (request: HttpServerRequest, maxBytes = 8 * 1024 * 1024) {
  const { text, json } = yield* readJson(request, maxBytes)
  if (!isRecord(json))
    return yield* rejectRequest(`The body must be an object with method and params, not ${formatPreview(json)}.`)
  const unsafeInteger = request.headers[PARSED_BODY_HEADER]
    ? describeParsedUnsafeInteger(json)
    : describeUnsafeInteger(text)
  return unsafeInteger ? yield* rejectRequest(unsafeInteger) : json
})

/** The method's name and its unchecked params. */
export const readCall = Effect.fnUntraced(function* (request: HttpServerRequest, maxBytes?: number) {
  const runId = getStreamRunId(request.source as Request)
  if (runId !== null) return { name: "streamRun", params: { runId } }
  const { method: name, params, ...others } = yield* readExactJson(request, maxBytes)
  if (typeof name !== "string") return yield* rejectRequest(`method must be a string, not ${formatPreview(name)}.`)
  const [unknownKey] = Object.keys(others)
  if (unknownKey !== undefined)
    return yield* rejectRequest(
      `The body may contain only method and params. Put ${formatPreview(unknownKey)} into params.`,
    )
  return { name, params: params ?? {} }
})

const MAX_REPORTED_ISSUES = 20

/** Rejects an unknown param, so that a misspelt `revision` is not ignored. */
export function decodeParams(schema: Schema.Top, params: unknown): ReturnType<typeof rejectRequest> {
  if (!isRecord(params)) return rejectRequest(`params must be an object, not ${formatPreview(params)}.`)
  const decoded = decodeWithIssues(schema as Schema.Codec<never, unknown>, params, { prefix: "params", closed: true })
  if (Result.isSuccess(decoded)) return Effect.succeed(decoded.success)
  const messages = decoded.failure.slice(0, MAX_REPORTED_ISSUES).map(({ message }) => message)
  return rejectRequest(messages.join(" "))
}
