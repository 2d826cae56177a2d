// The bytes that a call's arguments refer to: an object in the bucket, a file of the run, or text.
import { isTagged } from "effect/Predicate"
import { isStoredFile } from "#internal/core"
import type { ToolCall, WfBlobRef } from "weft-sdk/engine"
import { type Bucket, readObject } from "./bucket.ts"
import { checkSize, type CreateError } from "./shared/document-error.ts"
import { DOCUMENT_LIMITS } from "./shared/limits.ts"
import { detectMediaType, detectTextType, findCharset, findDeclaredType, getFormat } from "./media-type.ts"

export interface SourceArguments {
  readonly source?: string | WfBlobRef
  readonly content?: string | WfBlobRef
  readonly mimeType?: string
  readonly filename?: string
}

interface SourceContext {
  readonly getBucket: () => Bucket | undefined
  readonly readFile: ToolCall["readFile"]
  readonly createError: CreateError
}

/** The longest key that R2 allows. */
const MAX_KEY_LENGTH = 1024

const isKey = (source: string) => source.length <= MAX_KEY_LENGTH && !source.includes("\n")

/** The file's name for errors and for its extension. */
export function getSourceName({ source, content }: SourceArguments): string {
  const file = source ?? content
  if (typeof file === "object") return file.filename ?? file.key
  return typeof source === "string" ? (isKey(source) ? source : "source") : "content"
}

export async function loadSource(input: SourceArguments, context: SourceContext) {
  const { source, content, mimeType = "", filename = "" } = input
  const { createError } = context
  if ((source === undefined) === (content === undefined))
    throw createError("missing", "exactly one of the arguments source and content is required.")

  if (typeof content === "string") {
    const bytes = new TextEncoder().encode(content)
    checkSize("content", bytes.length, DOCUMENT_LIMITS.fileBytes, createError)
    const mediaType = findDeclaredType([mimeType], [filename]) ?? ""
    const isText = ["text", "html"].includes(getFormat(mediaType) ?? "")
    return { bytes, charset: "utf-8", detectType: async () => (isText ? mediaType : detectTextType(bytes)) }
  }
  const { bytes, contentType = "" } = await readBytes(source ?? content!, context)
  const declaredType = findDeclaredType([mimeType, contentType], [filename, getSourceName(input)])
  return {
    bytes,
    charset: findCharset([mimeType, contentType]),
    detectType: () => detectMediaType(bytes, declaredType),
  }
}

async function readBytes(source: string | WfBlobRef, { getBucket, readFile, createError }: SourceContext) {
  // A model often passes only the key of a ref.
  const ref: WfBlobRef = typeof source === "string" ? { __wfBlobRef: true, key: source } : source
  if (typeof source === "string" && !isStoredFile(ref)) {
    if (!isKey(source)) throw createError("missing", "source is text, not a key. Pass text as the argument content.")
    const bucket = getBucket()
    if (bucket) return readObject(bucket, source, createError)
    throw createError(
      "missing",
      "source is a key, and the option getBucket is not set. Pass text as the argument content.",
    )
  }

  if (!readFile) throw createError("forbidden", "a blob ref can be read only in the run that received the file.")
  checkSize("the file", ref.bytes ?? 0, DOCUMENT_LIMITS.fileBytes, createError)
  const bytes = await readFile(ref).catch((cause: unknown) => {
    // Any other failure is the storage's, and may be retried.
    if (!isTagged(cause, "NodeError")) throw cause
    throw createError("forbidden", "the blob ref is not that of a file which this run has received.", cause)
  })
  checkSize("the file", bytes.length, DOCUMENT_LIMITS.fileBytes, createError)
  // PDF.js detaches the buffer that it receives, and the in-memory store returns its own.
  return { bytes: bytes.slice(), contentType: ref.contentType }
}
