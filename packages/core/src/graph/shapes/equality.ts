import { equals } from "../../values/compare.ts"
import { compareDecimals } from "../../values/decimal.ts"
import { isScalar, type Shape, type Variant } from "./shape.ts"

function listValues(variant: Variant): readonly unknown[] | undefined {
  if (variant.type === "null") return [null]
  if (variant.type === "undefined") return [undefined]
  if (isScalar(variant) && variant.values && !variant.isLiteral) return variant.values
  return variant.type === "boolean" ? [true, false] : undefined
}

/** Whether a Branch or a Switch can find a value of `shape` equal to `value`. */
export const canEqual = (shape: Shape, value: unknown) =>
  shape.some(
    (variant) =>
      listValues(variant)?.some((candidate) => equals(candidate, value)) ??
      (variant.type !== "number" || compareDecimals(value, 0) !== undefined),
  )

const normalizeText = (value: unknown) => (typeof value === "string" ? value.trim().toLowerCase() : undefined)

/** The value of an enum that differs from `value` only in case or in surrounding whitespace. */
export function findMisspelledValue(shape: Shape, value: unknown): unknown {
  const text = normalizeText(value)
  const values = shape.flatMap((variant) => listValues(variant) ?? [])
  return text === undefined ? undefined : values.find((candidate) => normalizeText(candidate) === text)
}
