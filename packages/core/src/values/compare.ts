import { isObjectOrArray } from "effect/Predicate"
import { NodeError } from "./errors.ts"
import { MAX_VALUE_SIZE } from "./limits.ts"
import { compareDecimals } from "./decimal.ts"
import { canonicalJson, isRecord, formatPreview } from "./json.ts"
import { estimateSize } from "./json-size.ts"

export const OPERATORS = [
  "is_empty",
  "is_not_empty",
  "equals",
  "not_equals",
  "contains",
  "greater_than",
  "less_than",
] as const
export type Operator = (typeof OPERATORS)[number]

/** A branch's comparison. JavaScript truthiness plays no part. */
export function compare(subject: unknown, operator: Operator, value: unknown): boolean {
  switch (operator) {
    case "is_empty":
      return isEmpty(subject)
    case "is_not_empty":
      return !isEmpty(subject)
    case "equals":
      return equals(subject, value)
    case "not_equals":
      return !equals(subject, value)
    case "contains":
      if (!Array.isArray(subject)) return toText(subject, JSON.stringify).includes(toText(value, JSON.stringify))
      checkSize(subject)
      return subject.some((element) => equals(element, value))
    case "greater_than":
      return compareOrder(subject, value) > 0
    case "less_than":
      return compareOrder(subject, value) < 0
  }
}

/** Decimal text is read as a number only when the other side is a number, so two ids are never rounded into one. */
export function equals(a: unknown, b: unknown): boolean {
  if (typeof a === "number" || typeof b === "number") return compareDecimals(a, b) === 0
  // Otherwise a large value would be written out once for each case of a switch.
  if (isObjectOrArray(a) !== isObjectOrArray(b) && !mayEqualAsText(a, b) && !mayEqualAsText(b, a)) return false
  // Against a string, an object's text has its keys as they were written.
  const toJson = typeof a === "string" || typeof b === "string" ? JSON.stringify : canonicalJson
  return toText(a, toJson) === toText(b, toJson)
}

function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0
  if (isRecord(value)) return Object.keys(value).length === 0
  return value === undefined || value === null || value === ""
}

/** A value's JSON takes at least one character for each 4 of its estimated size. */
const mayEqualAsText = (json: unknown, value: unknown) =>
  typeof json === "string" && json.length * 4 >= estimateSize(value)

/** Joins and passthroughs copy nothing, so a few dozen can build a value whose text would fill the memory. */
function checkSize(value: unknown): void {
  if (estimateSize(value) <= MAX_VALUE_SIZE) return
  throw new NodeError({ message: `Cannot compare a value that is larger than ${MAX_VALUE_SIZE / 2 ** 20} MiB.` })
}

function toText(value: unknown, toJson: (value: unknown) => string): string {
  if (typeof value === "string") return value
  checkSize(value)
  return value === undefined ? "" : toJson(value)
}

/** Describes a value without reading all of it: a decision on a huge value must stay cheap. */
export function summarizeValue(value: unknown): string {
  if (Array.isArray(value)) return `an array of ${value.length}`
  if (isObjectOrArray(value)) return "an object"
  return formatPreview(typeof value === "string" ? value.slice(0, 100) : value)
}

const formatOperand = (value: unknown) => (estimateSize(value) > 1000 ? summarizeValue(value) : formatPreview(value))

/** Whether `value` can be an operand of `greater_than` and `less_than`. */
export const isOrderable = (value: unknown) =>
  compareDecimals(value, 0) !== undefined || !Number.isNaN(parseInstant(value))

function compareOrder(a: unknown, b: unknown): number {
  const difference = compareDecimals(a, b) ?? parseInstant(a) - parseInstant(b)
  if (!Number.isNaN(difference)) return difference
  throw new NodeError({
    message: `Cannot compare ${formatOperand(a)} with ${formatOperand(b)}: both must be decimal numbers, or both ISO 8601 dates.`,
  })
}

const ISO_8601 = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d(?::?\d\d)?)?)?$/i

/** Epoch milliseconds of an ISO 8601 date, or NaN. A time without a zone is UTC, so every machine agrees. */
export function parseInstant(value: unknown): number {
  const [, day, time = "00:00", zone = "Z"] = (typeof value === "string" && ISO_8601.exec(value.trim())) || []
  // Date.parse would turn 30 February into a day in March.
  if (!day || new Date(day).toJSON()?.slice(0, 10) !== day) return Number.NaN
  return Date.parse(`${day}T${time}${zone.length === 3 ? `${zone}:00` : zone.toUpperCase()}`)
}
