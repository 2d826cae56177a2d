import { format, getFormatDateInfo } from "numfmt"

const DAYS_FROM_1900_TO_1904 = 1462
/** Excel keeps 15 significant digits. The rest of a stored fraction is binary rounding error. */
const SIGNIFICANT_DIGITS = 15

/** Unlike Excel's General format, this writes a long integer in full. */
const formatGeneral = (value: number) =>
  String(Number.isInteger(value) ? value : Number(value.toPrecision(SIGNIFICANT_DIGITS)))

/** A function that formats numbers as Excel displays them with `pattern`, except that full dates are ISO 8601. */
export function createNumberFormatter(pattern: string, isDate1904: boolean): (value: number) => string {
  if (/^(general|@)$/i.test(pattern)) return formatGeneral
  let dateInfo
  try {
    dateInfo = getFormatDateInfo(pattern)
  } catch {
    return formatGeneral
  }
  const { year, month, day, hours, seconds } = dateInfo
  // 03/04/2025 is ambiguous, and the display of Excel's default date format depends on the reader's locale.
  if (year && month && day) pattern = `yyyy-mm-dd${hours ? " hh:mm" : ""}${hours && seconds ? ":ss" : ""}`
  // In `[$€-407]`, the locale identifies the currency. Excel does not take the separators from it.
  pattern = pattern.replaceAll(/\[\$([^\]-]+)-[^\]]*\]/g, "[$$$1]")
  const offset = isDate1904 && (year || month || day) ? DAYS_FROM_1900_TO_1904 : 0
  return (value) => {
    const text = format(pattern, value + offset, { throws: false, invalid: "", overflow: "" })
    // Accounting formats align their symbols with spaces.
    return text.trim().replaceAll(/ {2,}/g, " ") || formatGeneral(value)
  }
}
