/** A horizontal range on a page. */
export interface Extent {
  left: number
  right: number
}

interface PositionedText extends Extent {
  readonly text: string
}

interface Column extends Extent {
  readonly cells: { readonly rowIndex: number; readonly segment: PositionedText }[]
}

type Lines = readonly (readonly PositionedText[])[]

const MAX_COLUMN_COUNT = 100

const overlaps = (a: Extent, b: Extent) => a.left < b.right && b.left < a.right

function extendColumn(column: Extent, { left, right }: Extent): void {
  column.left = Math.min(column.left, left)
  column.right = Math.max(column.right, right)
}

/** Whether each segment is in one of `columns`, and no other segment of its line is in the same one. */
const fitsColumns = (lines: Lines, columns: readonly Extent[]) =>
  lines.every((line) => {
    const matches = line.map((segment) => columns.filter((column) => overlaps(column, segment)))
    return matches.every((match) => match.length === 1) && new Set(matches.flat()).size === line.length
  })

/** Joins values to a header that they do not overlap, such as right-aligned numbers under a left-aligned header. */
function joinDetachedHeaders(columns: readonly Column[], headerIndex: number): Column[] {
  const isHeaderOnly = (column: Column | undefined) =>
    column?.cells[0]?.rowIndex === headerIndex && column.cells.every(({ rowIndex }) => rowIndex <= headerIndex)
  return columns.filter((column, index) => {
    if (column.cells.some(({ rowIndex }) => rowIndex === headerIndex)) return true
    const neighbours = [columns[index - 1], columns[index + 1]]
    const isNumeric = column.cells.every(({ segment }) => /\d/.test(segment.text))
    const header = (isNumeric ? neighbours : neighbours.reverse()).find(isHeaderOnly)
    if (!header) return true
    extendColumn(header, column)
    for (const cell of column.cells) header.cells.push(cell)
    return false
  })
}

/**
 * Groups the segments of `lines` into columns, or returns `undefined` if they do not form a table. `previousColumns`,
 * from the previous page, are kept if the lines fit them, since a column may be empty on a whole page.
 */
export function assignColumns(lines: Lines, previousColumns: readonly Extent[]) {
  const isContinued = previousColumns.length > 0 && fitsColumns(lines, previousColumns)
  if (lines.length < 2 && !isContinued) return undefined
  let columns: Column[] = isContinued ? previousColumns.map(({ left, right }) => ({ left, right, cells: [] })) : []
  const spanningRows = new Set<number>()

  // The fullest lines come first, so that a cell which spans columns cannot join them into one.
  const sortedLines = [...lines.entries()].sort(([, a], [, b]) => b.length - a.length)
  for (const [rowIndex, line] of sortedLines) {
    for (const segment of line) {
      const matches = columns.filter((column) => overlaps(column, segment))
      if (matches.length === 0) {
        matches.push({ left: segment.left, right: segment.right, cells: [] })
        columns = [...columns, ...matches].sort((a, b) => a.left - b.left)
        if (columns.length > MAX_COLUMN_COUNT) return undefined
      }
      if (matches.length === 1) extendColumn(matches[0]!, segment)
      else spanningRows.add(rowIndex)
      matches[0]!.cells.push({ rowIndex, segment })
    }
  }
  // Gaps in justified or monospaced text do not line up.
  if (spanningRows.size * 2 >= lines.length) return undefined
  if (!isContinued) columns = joinDetachedHeaders(columns, sortedLines[0]![0])

  function getRows(): string[][] {
    const rows = lines.map(() => columns.map(() => ""))
    for (const [columnIndex, { cells }] of columns.entries()) {
      for (const { rowIndex, segment } of cells)
        rows[rowIndex]![columnIndex] = `${rows[rowIndex]![columnIndex]} ${segment.text}`.trim()
    }
    return rows
  }
  return { columns, getRows }
}
