// The bodies of HTTP requests and responses, between bytes and a run's values.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { HttpRequest } from "../graph/kinds/http-request.ts"
import * as Schema from "effect/Schema"
import type { RawResponse } from "../services/egress/exchange.ts"
import { isStoredFile } from "../services/FileStore.ts"
import type { RunBlobs } from "../services/RunBlobs.ts"
import { findUtf16Charset } from "../values/binary.ts"
import { isBlobRef, listBlobRefs, replaceBlobRefs } from "../values/blob-ref.ts"
import { NodeError, type RunError } from "../values/errors.ts"
import { formatPreview, isRecord } from "../values/json.ts"
import { toText } from "../values/template.ts"
import { parseJsonWithIntegerStrings } from "../values/unsafe-integer.ts"

interface EncodedBody {
  readonly content: string | Uint8Array<ArrayBuffer>
  readonly contentType: string
}

const OCTET_STREAM = "application/octet-stream"

/** The fields of a query or a form. A list repeats its name, and a missing value is left out. */
export const listFields = (fields: Readonly<Record<string, unknown>> = {}) =>
  Object.entries(fields).flatMap(([name, value]) =>
    [value].flat().flatMap((item) => (item === undefined || item === null ? [] : [[name, item] as const])),
  )

export const encodeFields = (fields: Readonly<Record<string, unknown>> | undefined) =>
  new URLSearchParams(listFields(fields).map(([name, value]) => [name, toText(value)])).toString()

/** A file as a webhook receives it, or as a workflow builds it from text. */
const InlineFile = Schema.Union([
  Schema.Struct({ filename: Schema.String, contentType: Schema.optional(Schema.String), base64: Schema.String }),
  Schema.Struct({ filename: Schema.String, contentType: Schema.optional(Schema.String), text: Schema.String }),
])
const isInlineFile = Schema.is(InlineFile)

const readInlineFile = (name: string, file: typeof InlineFile.Type) =>
  Effect.try({
    try: () => ("text" in file ? new TextEncoder().encode(file.text) : Uint8Array.fromBase64(file.base64)),
    catch: () => new NodeError({ message: `The file in the body's field "${name}" is not valid base64.` }),
  })

/** Replaces each file that the run has received with its base64. Its ref would mean nothing to the server. */
const inlineFiles = Effect.fnUntraced(function* (body: unknown, blobs: RunBlobs) {
  const keys = blobs.listAuthorizedKeys(body)
  if (keys.length === 0) return body
  const contents = new Map<string, string>()
  for (const ref of listBlobRefs(body))
    if (isStoredFile(ref) && keys.includes(ref.key)) contents.set(ref.key, (yield* blobs.readFile(ref)).toBase64())
  return replaceBlobRefs(body, contents)
})

export const encodeBody = Effect.fnUntraced(function* (
  body: unknown,
  bodyType: HttpRequest["bodyType"],
  blobs: RunBlobs,
): Effect.fn.Return<EncodedBody, RunError> {
  if (isBlobRef(body) && isStoredFile(body))
    return { content: yield* blobs.readFile(body), contentType: body.contentType ?? OCTET_STREAM }
  if (bodyType !== "multipart") body = yield* inlineFiles(body, blobs)
  if (bodyType === "json") return { content: JSON.stringify(body), contentType: "application/json" }
  if (bodyType === "text") return { content: toText(body), contentType: "text/plain; charset=utf-8" }
  const formType = "application/x-www-form-urlencoded"
  if (bodyType === "form" && typeof body === "string") return { content: body, contentType: formType }
  if (!isRecord(body))
    return yield* new NodeError({
      message: `body must be an object for bodyType "${bodyType}", not ${formatPreview(body)}.`,
    })
  if (bodyType === "form") return { content: encodeFields(body), contentType: formType }

  const form = new FormData()
  for (const [name, value] of listFields(body)) {
    if (!isBlobRef(value) && !isInlineFile(value)) form.append(name, toText(value))
    else {
      const content = yield* isBlobRef(value) ? blobs.readFile(value) : readInlineFile(name, value)
      form.append(name, new File([content], value.filename ?? name, { type: value.contentType || OCTET_STREAM }))
    }
  }
  const encoded = new Response(form)
  const contentType = encoded.headers.get("content-type")!
  return { content: new Uint8Array(yield* Effect.promise(() => encoded.arrayBuffer())), contentType }
})

const TEXT_TYPE = /^text\/|[/+](json|xml|yaml|x-yaml|x-ndjson|javascript|x-www-form-urlencoded)\s*(;|$)/i

/** A response's body as JSON or as text, or `undefined` if it is binary. An empty one is `null`. */
export function decodeTextBody({ headers, body, redact }: RawResponse): { readonly value: unknown } | undefined {
  if (body.length === 0) return { value: null }
  const contentType = headers["content-type"]
  if (contentType && !TEXT_TYPE.test(contentType)) return undefined
  const declaredCharset = /charset="?([\w-]+)/i.exec(contentType ?? "")?.[1]
  const charset = findUtf16Charset(body) ?? declaredCharset
  const decode = (label: string, fatal: boolean) =>
    Result.getOrUndefined(Result.try(() => new TextDecoder(label, { fatal, ignoreBOM: false }).decode(body)))
  // Text that declares no charset and is not UTF-8 is read as a browser reads it.
  const decoded = charset
    ? decode(charset, false)
    : (decode("utf-8", true) ?? (contentType && decode("windows-1252", false)))
  if (decoded === undefined) return undefined
  const text = redact(decoded)
  if (contentType && !/[/+]json\s*(;|$)/i.test(contentType)) return { value: text }
  try {
    return { value: parseJsonWithIntegerStrings(text) }
  } catch {
    return { value: text }
  }
}

/** The bytes of a binary body, without any secret that the server echoed in it. */
export function redactBytes({ body, redact, hasSecrets }: RawResponse): Uint8Array<ArrayBuffer> {
  if (!hasSecrets) return body
  const binary = atob(body.toBase64())
  const redacted = redact(binary)
  return redacted === binary ? body : Uint8Array.fromBase64(btoa(redacted))
}
