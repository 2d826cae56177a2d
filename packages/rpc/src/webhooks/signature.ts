// Verifies a request's HMAC over its raw body.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { InternalError, type WebhookSignature } from "#internal/core"
import { concatBytes } from "../values/bytes.ts"
import { WebhookRejection } from "./rejection.ts"

type Bytes = Uint8Array<ArrayBuffer>

const TOLERANCE_SECONDS = 300
/** Each signature costs one HMAC of the body. */
const MAX_SIGNATURE_COUNT = 8
const HASHES = { sha1: "SHA-1", sha256: "SHA-256", sha512: "SHA-512" }

/** What a request's headers state about its signature. */
interface SignatureClaim {
  /** The header that has the signatures. */
  readonly header: string
  readonly signatures: readonly (Bytes | undefined)[]
  /** The signed text that precedes the body. */
  readonly prefix?: string
  /** In seconds. It is absent only if the scheme has none. */
  readonly timestamp?: string
}

const encodeText = (text: string) => new TextEncoder().encode(text)
const decodeHex = (text: string) => Result.getOrUndefined(Result.try(() => Uint8Array.fromHex(text)))
const decodeBase64 = (text: string) =>
  Result.getOrUndefined(Result.try(() => Uint8Array.fromBase64(text.replaceAll("-", "+").replaceAll("_", "/"))))

/** The elements of a header's list that start with `label`, without it. */
const listLabelled = (value: string | null, separator: string, label: string) =>
  (value ?? "")
    .split(separator)
    .map((element) => element.trim())
    .flatMap((element) => (element.startsWith(label) ? element.slice(label.length) : []))

/** Svix sends the headers of Standard Webhooks under its own prefix. */
export const getStandardHeader = (headers: Headers, name: "id" | "timestamp" | "signature") =>
  headers.get(`${headers.has("webhook-signature") ? "webhook" : "svix"}-${name}`) ?? ""

export const getStripeTimestamp = (headers: Headers) =>
  listLabelled(headers.get("stripe-signature"), ",", "t=")[0] ?? ""

const SCHEMES: Record<WebhookSignature["scheme"], (headers: Headers, config: WebhookSignature) => SignatureClaim> = {
  "standard-webhooks"(headers) {
    const [id, timestamp] = [getStandardHeader(headers, "id"), getStandardHeader(headers, "timestamp")]
    const signatures = id ? listLabelled(getStandardHeader(headers, "signature"), " ", "v1,").map(decodeBase64) : []
    return { header: "webhook-signature", signatures, prefix: `${id}.${timestamp}.`, timestamp }
  },
  stripe(headers) {
    const header = "stripe-signature"
    const timestamp = getStripeTimestamp(headers)
    const signatures = listLabelled(headers.get(header), ",", "v1=").map(decodeHex)
    return { header, signatures, prefix: `${timestamp}.`, timestamp }
  },
  github(headers) {
    const header = "x-hub-signature-256"
    return { header, signatures: listLabelled(headers.get(header), ",", "sha256=").map(decodeHex) }
  },
  hmac(headers, { header = "x-signature" }) {
    const encoded = headers.get(header)?.split(/[\s,]+/) ?? []
    const digests = encoded.map((text) => text.replace(/^(sha\d+|v\d)=/i, ""))
    return { header, signatures: digests.map((text) => decodeHex(text) ?? decodeBase64(text)) }
  },
}

const reject = (message: string) => new WebhookRejection({ code: "InvalidSignatureError", message })

/** A signing credential. */
export interface SigningSecret {
  readonly name: string
  readonly secret: string
}

function decodeSecret({ scheme }: WebhookSignature, { name, secret }: SigningSecret) {
  const bytes = scheme === "standard-webhooks" ? decodeBase64(secret.replace(/^whsec_/, "")) : encodeText(secret)
  return bytes?.length
    ? Effect.succeed(bytes)
    : new InternalError({
        message: `The credential "${name}" must be "whsec_" followed by base64 for the scheme "${scheme}".`,
      })
}

/** `crypto.subtle.verify` compares in constant time. */
async function hasValidSignature(hash: string, secret: Bytes, signatures: readonly Bytes[], content: Bytes) {
  const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash }, false, ["verify"])
  for (const signature of signatures) if (await crypto.subtle.verify("HMAC", key, signature, content)) return true
  return false
}

/** Succeeds if one of the request's signatures was made with one of `secrets`, at about the time `nowMs`. */
export const verifySignature = Effect.fnUntraced(function* (
  config: WebhookSignature,
  secrets: readonly SigningSecret[],
  { headers, body }: { readonly headers: Headers; readonly body: Bytes },
  nowMs: number,
) {
  const { header, prefix, timestamp, ...claim } = SCHEMES[config.scheme](headers, config)
  const signatures = claim.signatures.filter((signature) => signature !== undefined).slice(0, MAX_SIGNATURE_COUNT)
  if (signatures.length === 0) return yield* reject(`The header ${header} is missing or malformed.`)
  if (
    timestamp !== undefined &&
    !(/^\d+$/.test(timestamp) && Math.abs(nowMs / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS)
  )
    return yield* reject(`The signature's timestamp is not within ${TOLERANCE_SECONDS} seconds of the current time.`)
  const content = prefix ? concatBytes([encodeText(prefix), body]) : body
  const hash = HASHES[config.algorithm ?? "sha256"]
  for (const secret of secrets) {
    const key = yield* decodeSecret(config, secret)
    if (yield* Effect.promise(() => hasValidSignature(hash, key, signatures, content))) return undefined
  }
  return yield* reject(`The signature in the header ${header} does not match the body.`)
})
