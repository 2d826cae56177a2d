// Parses a request's body by its Content-Type.
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { getErrorMessage, parseJsonWithIntegerStrings } from "#internal/core"
import { PARSED_BODY_HEADER } from "../options/schema.ts"
import { WebhookRejection } from "./rejection.ts"

const JSON_TYPE = /^(application|text)\/([\w.+-]+\+)?json$/

const rejectAsUnsupported = (message: string) => new WebhookRejection({ code: "UnsupportedBodyError", message })

/** A name that occurs several times has an array of its values. */
export function groupFields<Value>(fields: Iterable<readonly [string, Value]>): Record<string, Value | Value[]> {
  const groups = Map.groupBy(fields, ([name]) => name)
  return Object.fromEntries(
    groups
      .entries()
      .map(([name, group]) => [name, group.length === 1 ? group[0]![1] : group.map(([, value]) => value)]),
  )
}

function decodeText(bytes: Uint8Array, charset: string): string {
  const encoding = getBOMEncoding(bytes) ?? charset
  try {
    return new TextDecoder(encoding, { fatal: true, ignoreBOM: false }).decode(bytes)
  } catch {
    throw rejectAsUnsupported(`The body is not text in the charset "${encoding}". Send a file as multipart/form-data.`)
  }
}

/** `URLSearchParams` reads every escape as UTF-8, so those of another charset are converted first. */
function parseForm(text: string, charset: string) {
  const convertEscapes = (escapes: string) =>
    encodeURIComponent(new TextDecoder(charset).decode(Uint8Array.fromHex(escapes.replaceAll("%", ""))))
  return groupFields(new URLSearchParams(charset === "utf-8" ? text : text.replace(/(%[\da-f]{2})+/gi, convertEscapes)))
}

async function parseMultipart(bytes: Uint8Array<ArrayBuffer>, contentType: string) {
  const form = await new Response(bytes, { headers: { "content-type": contentType } }).formData()
  const fields: [string, unknown][] = []
  for (const [name, value] of form) {
    if (typeof value === "string") fields.push([name, value])
    else
      fields.push([name, { filename: value.name, contentType: value.type, base64: (await value.bytes()).toBase64() }])
  }
  return groupFields(fields)
}

/** An empty body is `null`. With `jsonField`, a form that has that field stands for the JSON in it. */
export function parseBody(bytes: Uint8Array<ArrayBuffer>, headers: Headers, jsonField?: string) {
  if (bytes.length === 0) return Effect.succeed(null)
  // `toNodeListener` has serialized what a body parser read.
  const isParsed = headers.has(PARSED_BODY_HEADER)
  const contentEncoding = headers.get("content-encoding")?.toLowerCase() ?? "identity"
  if (contentEncoding !== "identity" && !isParsed)
    return rejectAsUnsupported(
      `The Content-Encoding "${contentEncoding}" is not supported. Send the body uncompressed.`,
    )

  const contentType = isParsed ? "application/json" : (headers.get("content-type") ?? "")
  const mediaType = contentType.split(";")[0]!.trim().toLowerCase()
  const charset = /;\s*charset="?([^";\s]+)/i.exec(contentType)?.[1]?.toLowerCase() ?? "utf-8"
  const toRejection = (thrown: unknown) =>
    thrown instanceof WebhookRejection
      ? thrown
      : new WebhookRejection({
          code: "InvalidRequestError",
          message: `The body is not valid ${mediaType}: ${getErrorMessage(thrown)}`,
        })
  if (mediaType === "multipart/form-data")
    return Effect.tryPromise({ try: (): Promise<unknown> => parseMultipart(bytes, contentType), catch: toRejection })
  return Effect.try({
    try(): unknown {
      const text = decodeText(bytes, charset)
      if (JSON_TYPE.test(mediaType)) return parseJsonWithIntegerStrings(text)
      if (mediaType !== "application/x-www-form-urlencoded") return text
      // `curl -d` declares a form, whatever it sends.
      const undeclared = /^\s*[{[]/.test(text) && Result.try(() => parseJsonWithIntegerStrings(text))
      if (undeclared && Result.isSuccess(undeclared)) return undeclared.success
      const form = parseForm(text, charset)
      const json = jsonField && form[jsonField]
      return typeof json === "string" ? parseJsonWithIntegerStrings(json) : form
    },
    catch: toRejection,
  })
}
