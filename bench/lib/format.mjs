import { median } from "./engines.mjs"

export const formatNumber = (value, digits = 3) => value.toLocaleString("en-US", { maximumSignificantDigits: digits })

/** The median of `values`, with their range if there are several. */
export function formatRange(values, digits) {
  const [middle, min, max] = [median(values), Math.min(...values), Math.max(...values)].map((value) =>
    formatNumber(value, digits),
  )
  return values.length > 1 ? `${middle} (${min}-${max})` : middle
}

/** A Markdown table whose first `labelCount` columns are aligned left. */
export function formatTable(header, rows, labelCount = 1) {
  const formatRow = (cells) => `| ${cells.join(" | ")} |`
  const rule = `|${header.map((_, index) => (index < labelCount ? "---" : "--:")).join("|")}|`
  return [formatRow(header), rule, ...rows.map(formatRow)].join("\n")
}
