import { findValue, formatPath } from "./path.ts"

/** 2^53 has 16 digits. */
const LONG_DIGIT_RUN = /[\d.]{16}/
const NUMBER_LITERAL = /^(-?\d+)(?:\.(\d*))?(?:e\+?(\d+))?$/i

/** The digits of a literal that spells out every digit of an integer, as `12`, `12.0` and `1.2e1` do. */
function parseIntegerDigits(literal: string): string | undefined {
  const [, whole, fraction = "", exponentText = "0"] = NUMBER_LITERAL.exec(literal) ?? []
  const exponent = Number(exponentText)
  const isInteger = whole !== undefined && fraction.length >= exponent && !/[1-9]/.test(fraction.slice(exponent))
  return isInteger ? (whole + fraction.slice(0, exponent)).replace(/^(-?)0+/, "$1") : undefined
}

class RoundedInteger {
  readonly digits: string
  constructor(digits: string) {
    this.digits = digits
  }
}

const parseWithUnsafeIntegers = (text: string, replace: (digits: string) => unknown): unknown =>
  JSON.parse(text, (_key, value: unknown, context?: { source?: string }) => {
    if (typeof value !== "number" || Number.isSafeInteger(value)) return value
    const digits = parseIntegerDigits(context!.source!)
    const isExact = digits === undefined || (String(value) === digits && BigInt(value) === BigInt(digits))
    return isExact ? value : replace(digits)
  })

/** Parses JSON. An integer that a number would round keeps its digits, as a string. */
export const parseJsonWithIntegerStrings = (text: string): unknown =>
  LONG_DIGIT_RUN.test(text) ? parseWithUnsafeIntegers(text, (digits) => digits) : JSON.parse(text)

/**
 * Describes the first integer in the valid JSON `text` that `JSON.parse` would round, or returns `undefined`.
 * The description names its path, which starts with `rootName` unless that is empty.
 */
export function describeUnsafeInteger(text: string, rootName = ""): string | undefined {
  if (!LONG_DIGIT_RUN.test(text)) return undefined
  const parsed = parseWithUnsafeIntegers(text, (digits) => new RoundedInteger(digits))
  const found = findValue(parsed, (value) => value instanceof RoundedInteger)
  if (!found) return undefined
  const path = formatPath(rootName ? [rootName, ...found.path] : found.path) || "The value"
  const digits = found.value.digits.replace(/^(.{40}).+/, "$1...")
  return `${path} is the integer ${digits}, which is beyond 2^53 and would be rounded. Send it as a string.`
}

/** `describeUnsafeInteger` for a caller that leaves invalid JSON to its own parser. */
export function tryDescribeUnsafeInteger(text: string, rootName?: string): string | undefined {
  try {
    return describeUnsafeInteger(text, rootName)
  } catch {
    return undefined
  }
}
