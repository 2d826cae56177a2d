/** `sign` times `0.<digits>` times ten to the `exponent`. `digits` has no leading or trailing zero. */
interface Decimal {
  readonly sign: number
  readonly digits: string
  readonly exponent: number
}

/** The exponent is bounded so that its arithmetic is exact. */
const DECIMAL_TEXT = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,9}))?$/i

/** Parses a finite number, or a string in base 10. A number counts as the digits that JSON writes for it. */
function parseDecimal(value: unknown): Decimal | undefined {
  const match = (typeof value === "string" || typeof value === "number") && DECIMAL_TEXT.exec(String(value).trim())
  if (!match) return undefined
  const [, sign, integer = "", fraction = "", exponent = "0"] = match
  const allDigits = integer + fraction
  const start = allDigits.search(/[1-9]/)
  if (start < 0) return { sign: 0, digits: "", exponent: 0 }
  let end = allDigits.length
  while (allDigits[end - 1] === "0") end--
  return {
    sign: sign === "-" ? -1 : 1,
    digits: allDigits.slice(start, end),
    exponent: integer.length - start + Number(exponent),
  }
}

/** Negative, zero or positive as `a` is below, equal to or above `b`, with no rounding. `undefined` unless both are decimal. */
export function compareDecimals(a: unknown, b: unknown): number | undefined {
  if (typeof a === "number" && typeof b === "number") return a - b
  const [x, y] = [parseDecimal(a), parseDecimal(b)]
  if (!x || !y) return undefined
  if (x.sign !== y.sign) return x.sign - y.sign
  return x.sign * (x.exponent - y.exponent || Number(x.digits > y.digits) - Number(x.digits < y.digits))
}
