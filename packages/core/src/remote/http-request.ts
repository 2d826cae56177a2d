// Sends the request of an `http` node or of an OpenAPI operation, and reads its response.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { HttpArguments } from "../graph/http-arguments.ts"
import { type HttpRequest, isHttpRead } from "../graph/kinds/http-request.ts"
import type { RawResponse } from "../services/egress/exchange.ts"
import type { Network } from "../tools/ToolCaller.ts"
import { isRecord } from "../values/json.ts"
import { isGatewayStatus } from "../values/lost-response.ts"
import { toText } from "../values/template.ts"
import { decodeTextBody, encodeBody, encodeFields, redactBytes } from "./http-body.ts"

/** The output of an `http` node. With `isFile`, `body` is a blob ref. */
export interface HttpOutput {
  readonly status: number
  readonly headers: Readonly<Record<string, string>>
  readonly body: unknown
  readonly isFile?: true
}

/** A response whose status is not 2xx. It is the `reason` of a `ToolError`. */
class HttpError extends Schema.TaggedError<HttpError>()("HttpError", {
  message: Schema.String,
  status: Schema.Int,
  headers: Schema.Record(Schema.String, Schema.String),
  body: Schema.Unknown,
}) {
  get mayHaveRun() {
    return isGatewayStatus(this.status)
  }
}

const MAX_ERROR_BODY_LENGTH = 64 * 1024
export const USER_AGENT = "workflow-http/1"
const MAX_QUOTED_LENGTH = 300

export const isRetryableHttpError = (error: unknown) =>
  error instanceof HttpError ? error.status === 429 || error.status >= 500 : undefined

/** All of a request but its `HttpArguments`. */
export interface HttpSettings extends Pick<HttpRequest, "bodyType" | "credential" | "idempotencyHeader"> {
  readonly toolId: string
  readonly timeoutMs?: number | undefined
}

/** A fixture, or the output that an operator reconciled, may be only a body. */
export const toHttpOutput = (value: unknown): HttpOutput =>
  isRecord(value) && typeof value.status === "number" && "body" in value
    ? { status: value.status, headers: (value.headers ?? {}) as HttpOutput["headers"], body: value.body }
    : { status: 200, headers: {}, body: value ?? null }

export const sendHttpRequest = Effect.fnUntraced(function* (
  network: Network,
  { toolId, bodyType, credential: credentialName, idempotencyHeader, timeoutMs }: HttpSettings,
  args: HttpArguments,
  idempotencyKey: string,
) {
  const body = args.body === undefined ? undefined : yield* encodeBody(args.body, bodyType, network.blobs)
  const headers: Record<string, string> = { accept: "application/json, */*;q=0.8", "user-agent": USER_AGENT }
  if (body) headers["content-type"] = body.contentType
  for (const [name, value] of Object.entries(args.headers ?? {}))
    if (value !== undefined && value !== null) headers[name.toLowerCase()] = toText(value)
  // The boundary of a multipart body is in its content type.
  if (body && bodyType === "multipart") headers["content-type"] = body.contentType
  if (idempotencyHeader) headers[idempotencyHeader.toLowerCase()] = idempotencyKey

  const response = yield* network.egress.request(
    { tool: toolId, credentialName, timeoutMs, lookUpCredential: network.lookUpCredential, isWrite: !isHttpRead(args) },
    { method: args.method, url: appendQuery(args.url, encodeFields(args.query)), headers, body: body?.content },
  )
  return yield* readResponse(network, toolId, response)
})

function appendQuery(url: string, query: string): string {
  const base = url.replace(/#.*/s, "")
  return query === "" ? base : `${base}${base.includes("?") ? "&" : "?"}${query}`
}

function readResponse(network: Network, toolId: string, response: RawResponse): Effect.Effect<HttpOutput, unknown> {
  const { status, headers } = response
  if (status < 200 || status > 299) {
    const decoded = decodeTextBody(response)?.value ?? null
    // It is cut after its redaction, or part of a secret could remain.
    const body =
      response.body.length > MAX_ERROR_BODY_LENGTH
        ? toText(decoded).slice(0, MAX_ERROR_BODY_LENGTH).toWellFormed()
        : decoded
    const reason = toText(body).replaceAll(/\s+/g, " ").slice(0, MAX_QUOTED_LENGTH).toWellFormed().trim()
    return new HttpError({
      message: `${toolId} returned the status ${status}${reason && !reason.startsWith("<") ? `: ${reason}` : "."}`,
      status,
      headers,
      body,
    })
  }
  const text = decodeTextBody(response)
  if (text) return Effect.succeed({ status, headers, body: text.value })
  const contentType = headers["content-type"]?.split(";")[0] ?? "application/octet-stream"
  const filename = getFilename(response)
  return Effect.map(network.blobs.storeFile(network.runId, redactBytes(response), contentType), (ref) => ({
    status,
    headers,
    body: { ...ref, filename },
    isFile: true,
  }))
}

/** From Content-Disposition, whose `filename*` has priority, or else from the URL. */
function getFilename({ headers, url }: RawResponse): string | undefined {
  const disposition = headers["content-disposition"] ?? ""
  const decode = (text: string | undefined) =>
    text && new URLSearchParams(`name=${text.replace(/[+&]/g, encodeURIComponent)}`).get("name")!
  const [, quoted, unquoted] = /\bfilename=(?:"([^"]+)"|([^";]+))/i.exec(disposition) ?? []
  return (
    decode(/\bfilename\*="?utf-8'[^']*'([^";]+)/i.exec(disposition)?.[1]) ??
    quoted ??
    unquoted ??
    decode(/[^/]+\.\w+$/.exec(new URL(url).pathname)?.[0])
  )
}
