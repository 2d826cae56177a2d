import { assertOptions, hasHashMismatch, required, sha256 } from "#internal/core"
import { makeBlobRef, type WfBlobRef } from "weft-sdk/engine"
import { type Bucket, readObject } from "./bucket.ts"
import { checkSize, createErrorFactory, type CreateError } from "./shared/document-error.ts"
import { DOCUMENT_LIMITS } from "./shared/limits.ts"

const PREFIX = "extracted-text/"
const CONTENT_TYPE = "text/plain; charset=utf-8"
const PREVIEW = /^.{0,500}/su
/** Allows no separator, escape or leading dot, so no store can interpret the name as a path. */
const PLAIN_NAME = /^\w[\w.-]*$/

/** The text itself, or above `threshold` bytes a ref to it in the bucket, if there is one. Keyed by content, so a retry rewrites the same object. */
export async function spillIfLarge(
  text: string,
  threshold: number,
  getBucket: () => Bucket | undefined,
  createError: CreateError,
) {
  const bytes = new TextEncoder().encode(text)
  if (bytes.length <= threshold) return text
  checkSize("the extracted text", bytes.length, DOCUMENT_LIMITS.fileBytes, createError)
  const bucket = getBucket()
  if (!bucket) return text

  const key = `${PREFIX}${await sha256(bytes)}.txt`
  await bucket.put(key, bytes, { httpMetadata: { contentType: CONTENT_TYPE } })
  const preview = PREVIEW.exec(text)?.[0] ?? ""
  return makeBlobRef({ key, bytes: bytes.length, chars: text.length, contentType: CONTENT_TYPE, preview })
}

/** A `resolveBlobRef` for the text that `extract_text` spills. It reads nothing outside `extracted-text/`. */
export function createR2BlobResolver<TDeps>(options: { getBucket: (deps: TDeps) => Bucket }) {
  assertOptions("createR2BlobResolver", { getBucket: required.function }, options)
  return async ({ key }: WfBlobRef, deps: TDeps): Promise<string> => {
    const createError = createErrorFactory(key)
    if (!key.startsWith(PREFIX) || !PLAIN_NAME.test(key.slice(PREFIX.length))) {
      throw createError("forbidden", `this resolver reads only plain names directly under "${PREFIX}".`)
    }
    const { bytes } = await readObject(options.getBucket(deps), key, createError)
    if (await hasHashMismatch(key, bytes))
      throw createError("unreadable", "the content does not match the SHA-256 in the key.")
    return new TextDecoder().decode(bytes)
  }
}
