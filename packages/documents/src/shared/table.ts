// Tables of every format, as rectangular grids in which each value is in its header's column.
import type { CountChars } from "./document-error.ts"

export interface TableCell {
  text: string
  columnSpan: number
  rowSpan: number
}

/** Rows of equal length. A merged cell is the same object at each index that it covers. */
export type CellGrid = (TableCell | undefined)[][]

export interface TextTable {
  /** The text of the leading rows that are merged across the whole table. */
  readonly titles: readonly string[]
  readonly rows: readonly (readonly string[])[]
}

/** The characters that Markdown adds to each cell. */
export const CELL_OVERHEAD_CHARS = 3
/** HTML's limit for `colspan`. */
const MAX_COLUMN_SPAN = 1000

export const createCell = (text: string, columnSpan = 1, rowSpan = 1): TableCell => ({ text, columnSpan, rowSpan })

/** The value of a span attribute, or 1 if it is absent or invalid. */
export const parseSpan = (attribute = "") => Math.max(1, Number.parseInt(attribute) || 1)

/** Assigns columns as HTML does: `rows` has no entry for an index that an earlier cell covers. */
export function layOutCells(rows: readonly (readonly TableCell[])[], countChars: CountChars): CellGrid {
  const grid: CellGrid = rows.map(() => [])
  let columnCount = 0
  for (const [rowIndex, cells] of rows.entries()) {
    let column = 0
    for (const cell of cells) {
      while (grid[rowIndex]![column]) column++
      const end = column + Math.min(cell.columnSpan, MAX_COLUMN_SPAN)
      for (const row of grid.slice(rowIndex, rowIndex + cell.rowSpan)) {
        countChars(Math.max(end - row.length, end - column) * CELL_OVERHEAD_CHARS)
        row.length = Math.max(row.length, end)
        row.fill(cell, column, end)
      }
      column = end
    }
    columnCount = Math.max(columnCount, grid[rowIndex]!.length)
  }
  return grid.map((row) => {
    countChars((columnCount - row.length) * CELL_OVERHEAD_CHARS)
    row.length = columnCount
    return [...row]
  })
}

/** Repeats a merged cell's text at each index that it covers, except in a row that it fills alone. */
export function toTextTable(grid: CellGrid, countChars: CountChars): TextTable {
  const isFullWidth = (row: CellGrid[number]) => row.length > 1 && row[0] !== undefined && row[0] === row.at(-1)
  const headerIndex = grid.findIndex((row) => !isFullWidth(row))
  const titleCells = new Set(grid.slice(0, Math.max(headerIndex, 0)).map((row) => row[0]!))
  const rows = grid.slice(Math.max(headerIndex, 0)).map((row) =>
    row.map((cell, column) => {
      const text = column > 0 && isFullWidth(row) ? "" : (cell?.text ?? "")
      countChars(text.length)
      return text
    }),
  )
  return { titles: Array.from(titleCells, ({ text }) => text), rows }
}

export const buildTable = (rows: readonly (readonly TableCell[])[], countChars: CountChars) =>
  toTextTable(layOutCells(rows, countChars), countChars)

/** Joins Markdown blocks, without the empty ones. */
export const joinBlocks = (blocks: readonly string[]) => blocks.filter(Boolean).join("\n\n")

const escapeCell = (text: string) =>
  /[|\r\n]/.test(text) ? text.replaceAll(/[\\|]/g, "\\$&").replaceAll(/[\r\n]+/g, "<br>") : text

export function formatMarkdownTable({ titles, rows }: TextTable): string {
  if (!rows.some((row) => row.some(Boolean))) return joinBlocks(titles)
  const lines = rows.map((row) => `| ${row.map(escapeCell).join(" | ")} |`)
  lines.splice(1, 0, `|${" --- |".repeat(rows[0]!.length)}`)
  return joinBlocks([...titles, lines.join("\n")])
}

/** Markdown has no syntax for a table inside a cell, so that one is HTML. */
export const formatHtmlTable = ({ titles, rows }: TextTable, startTag = "<table>") =>
  titles.map((title) => `<p>${title}</p>`).join("") +
  `${startTag}${rows.map((row) => `<tr><td>${row.join("</td><td>")}</td></tr>`).join("")}</table>`
