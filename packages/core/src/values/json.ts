import { ValueError } from "./errors.ts"
import { MAX_VALUE_DEPTH, MAX_VALUE_SIZE } from "./limits.ts"
import { formatPath } from "./path.ts"
import { getStoredSize, isOversized, OVERSIZED, storedSizes } from "./json-size.ts"

/**
 * A deep copy that equals what storage will return, so a step sees the same value first time and on replay.
 * It rejects what JSON would silently change (NaN, a Map, a function) and names the path, starting from `name`.
 */
export function toStored(value: unknown, name: string): unknown {
  size = 0
  root = value
  limit = getStoredSize(value) > 0 ? MAX_VALUE_SIZE : MEASURE_THRESHOLD
  try {
    return copyValue(value, 0)
  } catch (thrown) {
    if (!(thrown instanceof InvalidValue)) throw thrown
    const shown = thrown.path.toReversed().slice(0, 12)
    throw new ValueError({ message: `${formatPath([name, ...shown])} cannot be stored: ${thrown.reason}.` })
  } finally {
    root = undefined
  }
}

class InvalidValue {
  readonly path: (string | number)[] = []
  readonly reason: string
  constructor(reason: string) {
    this.reason = reason
  }
}

/** A value that references one part many times is small until it is copied, so a copy of this size first measures the whole. */
const MEASURE_THRESHOLD = 2 ** 21

/** Below this, the size of a copy is not worth an entry in `storedSizes`. */
const MIN_RECORDED_SIZE = 2 ** 16

let root: unknown
let size = 0
let limit = 0

function checkSize(): void {
  limit = MAX_VALUE_SIZE
  if (size > limit || isOversized(root)) throw new InvalidValue(OVERSIZED)
}

function copyValue(value: unknown, depth: number): unknown {
  size += typeof value === "string" ? value.length + 3 : 4
  if (size > limit) checkSize()
  switch (typeof value) {
    case "string":
    case "boolean":
    case "undefined":
      return value
    case "number":
      if (!Number.isFinite(value)) throw new InvalidValue(`${value} is not a JSON number`)
      return value === 0 ? 0 : value
    case "object": {
      if (value === null) return null
      const sizeBefore = size
      const copy = copyObject(value, depth)
      if (size - sizeBefore > MIN_RECORDED_SIZE && typeof copy === "object") storedSizes.set(copy!, size - sizeBefore)
      return copy
    }
    default:
      throw new InvalidValue(`the value is a ${typeof value}`)
  }
}

function copyObject(value: object, depth: number): unknown {
  if (depth >= MAX_VALUE_DEPTH)
    throw new InvalidValue(`the value is circular, or nested more than ${MAX_VALUE_DEPTH} deep`)
  let at: string | number = 0
  const isArray = Array.isArray(value)
  if (!isArray && Object.getPrototypeOf(value) !== Object.prototype) rejectOpaqueObject(value)
  if (hasToJson(value)) return copyValue(value.toJSON(), depth + 1)
  try {
    if (isArray) {
      const array: unknown[] = []
      for (at = 0; at < value.length; at++) array.push(copyValue(value[at], depth + 1) ?? null)
      return array
    }
    const record: Record<string, unknown> = {}
    for (at of Object.keys(value)) {
      size += at.length
      setProperty(record, at, copyValue((value as Record<string, unknown>)[at], depth + 1))
    }
    return record
  } catch (thrown) {
    if (thrown instanceof InvalidValue) thrown.path.push(at)
    throw thrown
  }
}

const hasToJson = (value: object): value is { toJSON(): unknown } =>
  typeof (value as { toJSON?: unknown }).toJSON === "function"

/** Built-ins keep their content out of sight of JSON, which would store `{}` for them. */
function rejectOpaqueObject(value: object): void {
  const type = Object.prototype.toString.call(value).slice(8, -1)
  if (value instanceof Date && Number.isNaN(value.getTime())) throw new InvalidValue("the value is an invalid Date")
  if (ArrayBuffer.isView(value))
    throw new InvalidValue("the value is binary data; encode it as text or return a blob ref")
  if (type !== "Object" && !("toJSON" in value))
    throw new InvalidValue(`the value is of type ${type}, which JSON cannot represent`)
}

/** Sets a property as JSON.parse would: `undefined` is dropped and `__proto__` is an ordinary key. */
export function setProperty(record: Record<string, unknown>, key: string, value: unknown): void {
  if (value === undefined) return
  if (key !== "__proto__") record[key] = value
  else Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true })
}

/** Whether a value is an object other than an array. */
export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value)

/** JSON with sorted keys: equal values have equal text. */
export const canonicalJson = (value: unknown): string =>
  JSON.stringify(value, (_key, child: unknown) =>
    isRecord(child) ? Object.fromEntries(Object.entries(child).toSorted(([a], [b]) => (a < b ? -1 : 1))) : child,
  )

export const isJsonEqual = (a: unknown, b: unknown) => a === b || canonicalJson(a) === canonicalJson(b)

/** A value as an error message shows it. */
export function formatPreview(value: unknown, length = 80): string {
  const text = formatValue(value)
  return text.length > length ? `${text.slice(0, length).toWellFormed()}...` : text
}

function formatValue(value: unknown): string {
  if (typeof value === "number") return String(value)
  if (typeof value === "function") return "a function"
  try {
    return JSON.stringify(value) ?? "nothing"
  } catch {
    return "a value that is not JSON"
  }
}

export const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  isRecord(value) && Object.getPrototypeOf(value) === Object.prototype

/** Copies an array or a plain object with `map` applied to each child. Any other value is returned as it is. */
export function mapChildren(value: unknown, map: (child: unknown, key: string) => unknown): unknown {
  if (Array.isArray(value)) return value.map((child, index) => map(child, String(index)))
  if (!isPlainObject(value)) return value
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, map(child, key)]))
}

export const getJsonType = (value: unknown) => (Array.isArray(value) ? "array" : value === null ? "null" : typeof value)
