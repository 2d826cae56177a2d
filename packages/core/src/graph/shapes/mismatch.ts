import { isClosed, readVariantKey } from "./read.ts"
import { addFlags, isNullish, isScalar, type ObjectVariant, type Shape, UNDEFINED, type Variant } from "./shape.ts"

/** A part of a value that does not have the expected shape. */
export interface Mismatch {
  readonly keys: readonly string[]
  readonly actual: Variant
  /** `undefined` for a key that is not accepted. */
  readonly expected: Shape | undefined
  /** Whether every run has it. */
  readonly isCertain: boolean
  /** Whether the value has other variants, which match. */
  readonly isPartial: boolean
}

/** Shapes share their parts, so a comparison of small ones can have exponentially many steps. */
const MAX_COMPARISONS = 10_000

const hasType = (shape: Shape, type: Variant["type"]) => shape.some((variant) => variant.type === type)

export function listMismatches(actualRoot: Shape, expectedRoot: Shape): Mismatch[] {
  let comparisonCount = 0

  function compareShapes(actual: Shape, expected: Shape, keys: readonly string[]): Mismatch[] {
    if (hasType(expected, "unknown") || ++comparisonCount > MAX_COMPARISONS) return []
    const results = actual.map((variant) => compareVariant(variant, expected, keys))
    const hasMatch = results.some(({ length }) => length === 0)
    const reported = results.find(({ length }, index) => length > 0 && !(hasMatch && actual[index]!.isUnlikely)) ?? []
    if (actual.length === 1) return reported
    return reported.map((mismatch) => ({ ...mismatch, isCertain: false, isPartial: mismatch.isPartial || hasMatch }))
  }

  function compareVariant(actual: Variant, expected: Shape, keys: readonly string[]): Mismatch[] {
    if (actual.type === "unknown") return []
    if (isScalar(actual) && expected.some((it) => isScalar(it) && it.type === actual.type && !it.values)) return []
    // A blob ref is replaced by its text, and an object that may have other keys may be one.
    const mayBecomeText = actual.type === "object" && hasType(expected, "string")
    if (mayBecomeText && actual.fields.has("__wfBlobRef")) return []
    const isCertain =
      !actual.isAssumed &&
      !expected.some(({ isAssumed }) => isAssumed) &&
      expected.filter((variant) => !isNullish(variant)).length <= 1 &&
      !(mayBecomeText && !isClosed(actual))
    const mismatch: Mismatch = { keys, actual, expected, isCertain, isPartial: false }
    const results = expected
      .filter(({ type }) => type === actual.type)
      .map((candidate) => compareContents(actual, candidate, mismatch))
    const [nearest = [mismatch]] = results.toSorted((left, right) => left.length - right.length)
    return isCertain ? nearest : nearest.map((found) => ({ ...found, isCertain }))
  }

  /** `actual` and `expected` have the same type. */
  function compareContents(actual: Variant, expected: Variant, mismatch: Mismatch): Mismatch[] {
    if (actual.type === "object" && expected.type === "object") return compareObjects(actual, expected, mismatch.keys)
    if (actual.type === "array" && expected.type === "array") {
      const compareElement = (shape: Shape, index: number) =>
        compareShapes(shape, expected.items, [...mismatch.keys, String(index)])
      if (actual.elements) return actual.elements.flatMap(compareElement).slice(0, 1)
      // An empty array matches.
      return compareElement(actual.items, 0).map((found) => ({ ...found, isCertain: false }))
    }
    if (!isScalar(actual) || !isScalar(expected) || !actual.values || !expected.values) return []
    const values = [...new Set(actual.values).difference(new Set(expected.values))]
    const isPartial = values.length < actual.values.length
    if (values.length === 0 || (isPartial && actual.isUnlikely)) return []
    return [{ ...mismatch, actual: { ...actual, values }, isCertain: !isPartial, isPartial }]
  }

  function compareObjects(actual: ObjectVariant, expected: ObjectVariant, keys: readonly string[]): Mismatch[] {
    const absent = addFlags(UNDEFINED, { isAssumed: !isClosed(actual) })
    const mismatches = [...expected.fields].flatMap(([key, shape]) => {
      const field = readVariantKey(actual, key) ?? absent
      // A required key of unknown shape accepts any value, but needs one.
      if (!hasType(shape, "unknown") || !expected.requiredKeys?.includes(key))
        return compareShapes(field, shape, [...keys, key])
      const unset = field.find(({ type, isUnlikely }) => type === "undefined" && !isUnlikely)
      const isPartial = field.length > 1
      const isCertain = !isPartial && !unset?.isAssumed && !shape[0]!.isAssumed
      return unset ? [{ keys: [...keys, key], actual: unset, expected: shape, isCertain, isPartial }] : []
    })
    for (const [key, shape] of expected.otherKeys === "none" ? actual.fields : []) {
      if (expected.fields.has(key) || hasType(shape, "undefined")) continue
      const isCertain = !hasType(shape, "unknown")
      mismatches.push({ keys: [...keys, key], actual: shape[0]!, expected: undefined, isCertain, isPartial: false })
    }
    return mismatches
  }

  return compareShapes(actualRoot, expectedRoot, [])
}
