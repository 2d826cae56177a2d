import { mapChildren } from "./json.ts"

/** Binary data as base64. Any other value is returned as it is. */
export function encodeBinary(value: unknown): unknown {
  if (value instanceof ArrayBuffer) return new Uint8Array(value).toBase64()
  return ArrayBuffer.isView(value) ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength).toBase64() : value
}

/** A copy of `value` with base64 in place of the binary data at any depth. */
export const encodeNestedBinary = (value: unknown): unknown => mapChildren(encodeBinary(value), encodeNestedBinary)

const CHARSET_BY_BYTE_ORDER_MARK: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" }

/** The charset that a UTF-16 byte order mark declares. Importing `getBOMEncoding` of @exodus/bytes would slow each start. */
export const findUtf16Charset = (bytes: Uint8Array) => CHARSET_BY_BYTE_ORDER_MARK[bytes.subarray(0, 2).toHex()]
