import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js"
import type { ReadRequest } from "./reader.ts"

/** Strict, so that a wrong charset is an error instead of damaged text. A byte order mark overrides `charset`. */
export function decodeText({ bytes, charset, createError }: ReadRequest): string {
  const encoding = getBOMEncoding(bytes) ?? charset
  try {
    return new TextDecoder(encoding, { fatal: true, ignoreBOM: false }).decode(bytes)
  } catch (cause) {
    const fix = `Save it as UTF-8, or name its encoding in mimeType, as in "text/plain; charset=windows-1252".`
    throw createError("unreadable", `the file is not valid ${encoding} text. ${fix}`, cause)
  }
}
