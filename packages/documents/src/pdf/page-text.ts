// A PDF stores positioned text and no table cells, so tables are inferred from the positions.
import type { CountChars } from "../shared/document-error.ts"
import { formatMarkdownTable } from "../shared/table.ts"
import { assignColumns, type Extent } from "./table-columns.ts"

/** The part of a PDF.js text item that has its text and position. */
export interface TextItem {
  readonly str: string
  readonly transform: readonly number[]
  readonly width: number
  readonly hasEOL: boolean
}

/** Text on one baseline with no wide gap. `y` increases down the page. */
interface Segment extends Extent {
  text: string
  readonly y: number
  readonly fontSize: number
}

type Line = Segment[]

// Distances, as multiples of the font size.
const MIN_COLUMN_GAP = 0.8
const MAX_BASELINE_OFFSET = 0.5
const MAX_ROW_DISTANCE = 4
const AVERAGE_CHAR_WIDTH = 0.45

const MAX_LINE_CHARS = 300
const MIN_PROSE_LINE_CHARS = 25
const MIN_PROSE_LINE_COUNT = 6
const LIST_MARKER = /^([-–—*·•‣⁃◦▪▫■□●○o\p{Private_Use}]|\(?(\d+(\.\d+)*|[a-z]|[ivx]+)[.)])$/iu

const isSameLine = (a: Segment, b: Segment) =>
  Math.abs(a.y - b.y) <= MAX_BASELINE_OFFSET * Math.max(a.fontSize, b.fontSize)

/** In content order. Coordinates are along the text's own direction, so a rotated page needs no special case. */
function buildSegments(items: readonly TextItem[]): Segment[] {
  const segments: Segment[] = []
  for (const { str, transform, width, hasEOL } of items) {
    const [a = 1, b = 0, c = 0, d = 1, e = 0, f = 0] = transform
    const scale = Math.hypot(a, b) || 1
    const left = (e * a + f * b) / scale
    const text = hasEOL ? `${str}\n` : str
    const segment = { text, left, right: left + width, y: (e * b - f * a) / scale, fontSize: Math.hypot(c, d) }
    const last = segments.at(-1)
    const gap = last ? Math.max(left - last.right, last.left - segment.right) : Infinity
    if (last && !str.trim()) last.text += text
    else if (last && isSameLine(last, segment) && gap < MIN_COLUMN_GAP * Math.max(last.fontSize, segment.fontSize)) {
      last.text += text
      last.left = Math.min(last.left, left)
      last.right = Math.max(last.right, segment.right)
    } else if (str.trim()) segments.push(segment)
  }
  return segments
}

/** Running text: many long lines in sequence. Beside another column of it, it would resemble a table. */
function findProse(segments: readonly Segment[]): Set<Segment> {
  const prose = new Set<Segment>()
  let longLineIndexes: number[] = []
  for (const [index, segment] of segments.entries()) {
    const next = segments[index + 1]
    const isCell = [segments[index - 1], next].some((other) => other && isSameLine(other, segment))
    if (!isCell && segment.text.length >= MIN_PROSE_LINE_CHARS) longLineIndexes.push(index)
    if (next && next.y > segment.y && !isCell) continue
    if (longLineIndexes.length >= MIN_PROSE_LINE_COUNT)
      for (const line of segments.slice(longLineIndexes[0], longLineIndexes.at(-1)! + 1)) prose.add(line)
    longLineIndexes = []
  }
  return prose
}

function groupLines(segments: readonly Segment[]): Line[] {
  const lines: Line[] = []
  for (const segment of segments.toSorted((a, b) => a.y - b.y)) {
    const line = lines.at(-1)
    if (line && isSameLine(line[0]!, segment)) line.push(segment)
    else lines.push([segment])
  }
  return lines.map((line) => line.sort((a, b) => a.left - b.left))
}

const isListItem = (line: Line) => line.length === 2 && LIST_MARKER.test(line[0]!.text.trim())

/** Sequences of nearby lines that start with several segments, and that no line of ordinary text interrupts. */
function findCandidates(lines: readonly Line[]): Line[][] {
  const candidates: Line[][] = []
  let rows: Line[] | undefined
  for (const line of lines) {
    const first = line[0]!
    const isNear = rows && first.y - rows.at(-1)![0]!.y <= MAX_ROW_DISTANCE * first.fontSize
    const isText =
      line.length === 1 && rows?.[0]!.filter(({ left, right }) => left < first.right && right > first.left)[1]
    if (rows && isNear && !isText) rows.push(line)
    else if (line.length > 1 && !isListItem(line)) candidates.push((rows = [line]))
    else rows = undefined
  }
  // A last line with only a first column reads the same as text, which it usually is.
  return candidates.map((lines) => {
    const firstColumnEnd = lines.reduce((end, line) => Math.min(end, line[0]!.right), Infinity)
    return lines.slice(0, lines.findLastIndex((line) => line.at(-1)!.left > firstColumnEnd) + 1)
  })
}

/** For a table whose columns are too close to separate: each segment is padded to its position. */
function formatFixedWidth(lines: readonly Line[]): string {
  const margin = lines.reduce((minimum, line) => Math.min(minimum, line[0]!.left), Infinity)
  const charWidth = AVERAGE_CHAR_WIDTH * lines[0]![0]!.fontSize
  const appendSegment = (row: string, { text, left }: Segment) =>
    (row && `${row}  `).padEnd(Math.min((left - margin) / charWidth, MAX_LINE_CHARS)) + text.trim()
  return ["```", ...lines.map((line) => line.reduce(appendSegment, "")), "```"].join("\n")
}

/** Returns a function that takes a document's pages in order, since a table may continue on the next page. */
export function createPageFormatter(countChars: CountChars): (items: readonly TextItem[]) => string {
  let previousColumns: readonly Extent[] = []
  return (items) => {
    const segments = buildSegments(items)
    const prose = findProse(segments)
    const tableBySegment = new Map<Segment, { markdown: string }>()
    let continuedColumns = previousColumns
    previousColumns = []
    for (const lines of findCandidates(groupLines(segments.filter((segment) => !prose.has(segment))))) {
      const layout = assignColumns(lines, continuedColumns)
      if (!layout && (lines.length < 3 || lines[0]!.length < 3)) continue
      continuedColumns = []
      previousColumns = layout?.columns ?? []
      const table = {
        markdown: layout ? formatMarkdownTable({ titles: [], rows: layout.getRows() }) : formatFixedWidth(lines),
      }
      countChars(table.markdown.length)
      for (const segment of lines.flat()) tableBySegment.set(segment, table)
    }

    // A table takes the position of its first segment in the content order.
    const blocks = [""]
    for (const segment of segments) {
      const table = tableBySegment.get(segment)
      if (!table) blocks[blocks.length - 1] += segment.text
      else if (table.markdown) blocks.push(table.markdown, "")
      if (table) table.markdown = ""
    }
    return blocks
      .map((block) => block.trim())
      .filter(Boolean)
      .join("\n\n")
  }
}
