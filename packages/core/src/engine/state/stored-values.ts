// Structural operations for parsing a stored value again, possibly with a newer schema.
import { isObjectOrArray } from "effect/Predicate"
import { getJsonType, isJsonEqual, isPlainObject, isRecord, mapChildren } from "../../values/json.ts"
import { readKey } from "../../values/path.ts"

/** Whether the children of two values correspond by key. Those of arrays do only if the lengths are equal. */
const areAligned = (a: unknown, b: unknown) =>
  Array.isArray(a) && Array.isArray(b) ? a.length === b.length : isRecord(a) && isRecord(b)

/** `value`, plus each property that only `source` has, at any depth. */
export function addMissingKeys(value: unknown, source: unknown): unknown {
  if (!areAligned(value, source)) return value
  const merged = mapChildren(value, (child, key) => addMissingKeys(child, readKey(source, key)))
  return isRecord(source) ? { ...source, ...(merged as object) } : merged
}

/** Whether `a` and `b` have values of different types at some path. */
export function hasTypeConflict(a: unknown, b: unknown): boolean {
  if (a == null || b == null) return false
  if (getJsonType(a) !== getJsonType(b)) return true
  return isObjectOrArray(a) && Object.entries(a).some(([key, child]) => hasTypeConflict(child, readKey(b, key)))
}

/** `parsed`, but with the `stored` value wherever `input` has none: there, a transform may have been applied twice. */
export function mergeParsed(parsed: unknown, stored: unknown, input: unknown): unknown {
  if (areAligned(parsed, stored)) {
    return mapChildren(parsed, (child, key) => mergeParsed(child, readKey(stored, key), readKey(input, key)))
  }
  return input === undefined && getJsonType(parsed) === getJsonType(stored) ? stored : parsed
}

/** `next`, with each part that equals the same part of `output` replaced by the `input` that it was parsed from. */
export function restoreUnchangedInput(next: unknown, output: unknown, input: unknown): unknown {
  if (input === undefined || input === output) return next
  if (isPlainObject(next) && isRecord(output) && isRecord(input)) {
    return mapChildren(next, (child, key) => restoreUnchangedInput(child, readKey(output, key), readKey(input, key)))
  }
  return !isJsonEqual(input, output) && isJsonEqual(next, output) ? input : next
}

/** Whether `parsed` has every value of `input`, unchanged and at the same path. */
export function containsInput(parsed: unknown, input: unknown): boolean {
  if (input === undefined || input === parsed) return true
  if (!areAligned(parsed, input) || input instanceof Date) return false
  return Object.entries(input as object).every(([key, child]) => containsInput(readKey(parsed, key), child))
}
