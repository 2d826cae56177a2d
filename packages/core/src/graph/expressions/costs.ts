// What JSONata's work costs on V8, roughly. A step is what one small subexpression takes.
import { isObjectOrArray } from "effect/Predicate"

/** How much of each kind of work counts as one step. */
export const PER_STEP = {
  characters: 128,
  elements: 16,
  /** Elements that are only compared by identity. */
  compared: 64,
  copied: 256,
  keys: 4,
  /** Characters of JSON, in a value that is read to its depths. */
  jsonCharacters: 32,
}

export const BYTES = {
  element: 8,
  array: 64,
  /** A sliced string. */
  slice: 32,
  object: 128,
  key: 48,
  /** A function, with the variables that it sees. */
  closure: 768,
  /** A subexpression that has begun and not ended. */
  pendingExpression: 768,
}

export const isFunction = (value: object & { apply?: unknown; implementation?: unknown }) =>
  typeof (value.apply ?? value.implementation) === "function"

/** The memory of a value without that of its children. */
export function estimateBytes(value: unknown): number {
  if (typeof value === "string") return 2 * value.length
  if (Array.isArray(value)) return BYTES.array + BYTES.element * value.length
  return isObjectOrArray(value) ? BYTES.object + BYTES.key * Object.keys(value).length : 0
}

/** The memory of a whole value, counted no further than `maxBytes`. A function may reference anything. */
export function estimateFootprint(value: unknown, maxBytes: number): number {
  if (typeof value === "function" || (isObjectOrArray(value) && isFunction(value))) return maxBytes
  let bytes = estimateBytes(value)
  for (const child of isObjectOrArray(value) ? Object.values(value) : []) {
    if (bytes >= maxBytes) break
    bytes += estimateFootprint(child, maxBytes - bytes)
  }
  return Math.min(bytes, maxBytes)
}

/** The number of elements and keys in an array, its nested arrays and their objects. Truth tests and `*` go through all these. */
export function getBreadth(value: unknown): number {
  if (!Array.isArray(value)) return isObjectOrArray(value) ? Object.keys(value).length : 0
  let breadth = value.length
  for (const child of value) breadth += getBreadth(child)
  return breadth
}
