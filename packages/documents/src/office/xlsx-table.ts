import type { MergeRange } from "hucre/xlsx"
import type { CountChars } from "../shared/document-error.ts"
import {
  CELL_OVERHEAD_CHARS,
  type CellGrid,
  createCell,
  formatMarkdownTable,
  joinBlocks,
  toTextTable,
} from "../shared/table.ts"

/** The text of a sheet's non-empty cells, by row index and then by column index. */
export type SheetValues = ReadonlyMap<number, readonly (readonly [column: number, text: string])[]>

const MAX_PREAMBLE_ROWS = 10

const sortIndexes = (indexes: Iterable<number>) => [...new Set(indexes)].sort((a, b) => a - b)
const mapToPositions = (indexes: readonly number[]) => new Map(indexes.map((index, position) => [index, position]))

/** The rows above the header: single values such as a title, and narrow rows that an empty row separates from it. */
function countPreambleRows(rowIndexes: readonly number[], values: SheetValues): number {
  const firstColumn = rowIndexes.reduce((minimum, row) => Math.min(minimum, values.get(row)![0]![0]), Infinity)
  let preambleCount = 0
  let maxValueCount = 0
  for (const [position, row] of rowIndexes.entries()) {
    const cells = values.get(row)!
    const followsEmptyRow = position > 0 && row > rowIndexes[position - 1]! + 1
    if (followsEmptyRow && cells.length >= 2 * maxValueCount && position - preambleCount <= MAX_PREAMBLE_ROWS)
      return position
    maxValueCount = Math.max(maxValueCount, cells.length)
    if (position === preambleCount && cells.length === 1 && cells[0]![0] === firstColumn) preambleCount++
  }
  return preambleCount < rowIndexes.length ? preambleCount : 0
}

/** Omits empty rows and columns, so the size does not depend on the sheet's declared range. */
export function formatSheetValues(values: SheetValues, merges: readonly MergeRange[], countChars: CountChars): string {
  const allRows = sortIndexes(values.keys())
  const preambleCount = countPreambleRows(allRows, values)
  const preamble = allRows.slice(0, preambleCount).map((row) =>
    values
      .get(row)!
      .map(([, text]) => text)
      .join(" "),
  )
  for (const line of preamble) countChars(line.length)
  const rows = allRows.slice(preambleCount)
  const columns = sortIndexes(rows.values().flatMap((row) => values.get(row)!.map(([column]) => column)))
  countChars(rows.length * columns.length * CELL_OVERHEAD_CHARS)

  const rowPositions = mapToPositions(rows)
  const columnPositions = mapToPositions(columns)
  const emptyRow: CellGrid[number] = columns.map(() => undefined)
  const grid: CellGrid = rows.map((row) => {
    const cells = emptyRow.slice()
    for (const [column, text] of values.get(row)!) cells[columnPositions.get(column)!] = createCell(text)
    return cells
  })
  for (const { startRow, startCol, endRow, endCol } of merges) {
    const left = columnPositions.get(startCol) ?? -1
    // A merge that starts above the header may extend into it.
    const isAbove = startRow < rows[0]!
    const top = isAbove ? 0 : (rowPositions.get(startRow) ?? -1)
    const textAbove = isAbove && values.get(startRow)?.find(([column]) => column === startCol)?.[1]
    const cell = isAbove ? textAbove && createCell(textAbove) : grid[top]?.[left]
    for (let row = top; cell && rows[row]! <= endRow; row++) {
      for (let column = left; columns[column]! <= endCol; column++) {
        countChars(1)
        grid[row]![column] ??= cell
      }
    }
  }
  return joinBlocks([...preamble, formatMarkdownTable(toTextTable(grid, countChars))])
}
