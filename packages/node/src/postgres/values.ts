import type { BoundValue, SqlValue } from "#internal/sql"

// `text` cannot contain NUL, so it is stored as U+FFFF and "0". That noncharacter itself is stored twice.
const ESCAPE = "\uffff"

const escapeText = (text: string) =>
  text.includes("\0") || text.includes(ESCAPE)
    ? text.replaceAll(ESCAPE, ESCAPE + ESCAPE).replaceAll("\0", `${ESCAPE}0`)
    : text

const unescapeText = (text: string) =>
  text.includes(ESCAPE) ? text.replace(/\uffff([0\uffff])/g, (_, code) => (code === "0" ? "\0" : ESCAPE)) : text

const encodeElement = (value: SqlValue) => (value === null ? "NULL" : `"${String(value).replace(/["\\]/g, "\\$&")}"`)

/** A parameter in PostgreSQL's text format. */
export function encodeValue(value: BoundValue): string | null {
  if (typeof value === "string") return escapeText(value)
  if (typeof value === "number") return String(value)
  return value && escapeText(`{${value.map(encodeElement).join(",")}}`)
}

const BOOLEAN_OID = 16
export const FLOAT_OID = 701
/** int8, int2, int4, float4, float8 and numeric. Weft stores no integer that a number cannot represent. */
const NUMBER_OIDS = new Set([20, 21, 23, 700, FLOAT_OID, 1700])

/** Decodes a column as SQLite would return it, whatever type parsers the host has set on `pg`. */
export function decodeValue(text: string | null, typeOid: number): SqlValue {
  if (text === null) return null
  if (typeOid === BOOLEAN_OID) return text === "t" ? 1 : 0
  return NUMBER_OIDS.has(typeOid) ? Number(text) : unescapeText(text)
}
