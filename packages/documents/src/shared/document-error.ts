import * as Schema from "effect/Schema"
import { DOCUMENT_LIMITS, MIB } from "./limits.ts"

const Reason = Schema.Literals([
  "missing",
  "too-large",
  "unsupported",
  "unreadable",
  "needs-ocr",
  "ocr-failed",
  "forbidden",
])
type Reason = typeof Reason.Type

/** A file that could not be read. Only `ocr-failed` can succeed on another attempt. */
export class DocumentError extends Schema.TaggedError<DocumentError>()("DocumentError", {
  file: Schema.String,
  reason: Reason,
  detail: Schema.String,
  cause: Schema.optionalKey(Schema.Defect()),
}) {
  override get message(): string {
    return `Cannot read "${this.file}": ${this.detail}`
  }
}

/** Creates an error for one file, so that readers do not need the file name. */
export type CreateError = (reason: Reason, detail: string, cause?: unknown) => DocumentError

export const createErrorFactory =
  (file: string): CreateError =>
  (reason, detail, cause) =>
    new DocumentError({ file, reason, detail, ...(cause !== undefined && { cause }) })

export function checkSize(subject: string, bytes: number, limit: number, createError: CreateError): void {
  if (bytes <= limit) return
  const formatSize = (size: number) => `${Math.ceil((size / MIB) * 10) / 10} MiB`
  throw createError("too-large", `${subject} is ${formatSize(bytes)}, and the limit is ${formatSize(limit)}.`)
}

/** Adds to the total of characters that a reader has generated, and throws once that exceeds the limit. */
export type CountChars = (charCount: number) => void

/** Merged cells, shared strings and links repeat text, so a small file can describe a very large result. */
export function createCharCounter(createError: CreateError): CountChars {
  let total = 0
  return (charCount) => {
    total += charCount
    if (total <= DOCUMENT_LIMITS.fileBytes) return
    throw createError("too-large", `the extracted text exceeds the limit of ${DOCUMENT_LIMITS.fileBytes / MIB} MiB.`)
  }
}
