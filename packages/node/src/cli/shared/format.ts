// `weft --help` imports this module, so it imports nothing.

/** Aligns the cells of `rows`, and returns one line for each row. */
export function formatColumns(rows: readonly (readonly string[])[]): string[] {
  const widths = rows.reduce<number[]>((widths, row) => row.map((cell, i) => Math.max(cell.length, widths[i] ?? 0)), [])
  return rows.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i]!))
      .join("  ")
      .trimEnd(),
  )
}

/** Collapses the whitespace in `text`, and truncates it to `maxLength` characters. */
export function truncateToLine(text: string, maxLength = 100): string {
  const line = text.slice(0, 4 * maxLength).replace(/\s+/g, " ")
  return line.length > maxLength ? `${line.slice(0, maxLength - 3).toWellFormed()}...` : line
}

export const formatDuration = (ms: number) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`)

export const formatTimestamp = (ms: number) => `${new Date(ms).toISOString().slice(0, 19)}Z`
