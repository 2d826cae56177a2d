import { Tokenizer } from "htmlparser2"
import type { CountChars } from "../shared/document-error.ts"
import { buildTable, createCell, formatHtmlTable, parseSpan, type TableCell } from "../shared/table.ts"

interface RowGroup {
  readonly name: string
  readonly rows: TableCell[][]
}

/** A table whose end tag has not been read. */
class OpenTable {
  readonly #startTag: string
  readonly #groups: RowGroup[] = []
  /** The caption, and other content outside the cells, which browsers show before the table. */
  #prefix = ""
  #group: RowGroup | undefined
  #row: TableCell[] | undefined
  #cell: TableCell | undefined

  constructor(startTag: string) {
    this.#startTag = startTag
  }

  append(html: string): void {
    if (this.#cell) this.#cell.text += html
    else this.#prefix += html
  }

  /** End tags and parent elements are optional in HTML. */
  openElement(name: string, { colspan, rowspan, hidden, style = "" }: Record<string, string>): void {
    this.closeElement(name)
    if (name === "caption") return
    // A hidden element collects its content as usual, but is not attached to its parent.
    const isHidden = hidden !== undefined || /display\s*:\s*none/i.test(style)
    if (!this.#group) {
      this.#group = { name, rows: [] }
      if (!isHidden || !isRowGroup(name)) this.#groups.push(this.#group)
    }
    if (isRowGroup(name)) return
    if (!this.#row) {
      this.#row = []
      if (!isHidden || name !== "tr") this.#group.rows.push(this.#row)
    }
    if (name === "tr") return
    this.#cell = createCell("", parseSpan(colspan), rowspan === "0" ? Infinity : parseSpan(rowspan))
    if (!isHidden) this.#row.push(this.#cell)
  }

  closeElement(name: string): void {
    this.#cell = undefined
    if (name !== "td" && name !== "th") this.#row = undefined
    if (isRowGroup(name)) this.#group = undefined
  }

  toHtml(countChars: CountChars): string {
    const getRank = ({ name }: RowGroup) => Number(name === "tfoot")
    const rows = this.#groups
      .toSorted((a, b) => getRank(a) - getRank(b))
      .flatMap((group) => group.rows.map(clampRowSpans))
    return `<div>${this.#prefix}</div>${formatHtmlTable(buildTable(rows, countChars), this.#startTag)}`
  }
}

const isRowGroup = (name: string) => name === "thead" || name === "tbody" || name === "tfoot"
const TABLE_ELEMENTS = new Set(["table", "caption", "thead", "tbody", "tfoot", "tr", "td", "th"])

/** A `rowspan` ends with its row group. */
function clampRowSpans(row: TableCell[], rowIndex: number, rows: TableCell[][]): TableCell[] {
  for (const cell of row) cell.rowSpan = Math.min(cell.rowSpan, rows.length - rowIndex)
  return row
}

const ignoreToken = () => {}

/** Rewrites each table as a rectangular one with no spans, which is all that Markdown can express. */
export function normalizeTables(html: string, countChars: CountChars): string {
  const tables: OpenTable[] = []
  let output = ""
  let copiedLength = 0
  let tag = { name: "", start: 0, attributes: {} as Record<string, string> }
  let attributeName = ""

  function append(fragment: string) {
    if (tables.length > 0) tables.at(-1)!.append(fragment)
    else output += fragment
  }
  const isTableTag = (name: string) => name === "table" || (tables.length > 0 && TABLE_ELEMENTS.has(name))
  function skipTag(start: number, end: number) {
    append(html.slice(copiedLength, start))
    copiedLength = end + 1
  }
  const closeTable = () => append(tables.pop()?.toHtml(countChars) ?? "")
  function finishStartTag(end: number) {
    if (!isTableTag(tag.name)) return
    skipTag(tag.start, end)
    if (tag.name === "table") tables.push(new OpenTable(html.slice(tag.start, end + 1)))
    else tables.at(-1)!.openElement(tag.name, tag.attributes)
  }

  const tokenizer = new Tokenizer(
    { decodeEntities: false },
    {
      onopentagname: (start, end) =>
        (tag = { name: html.slice(start, end).toLowerCase(), start: start - 1, attributes: {} }),
      onattribname: (start, end) => (attributeName = html.slice(start, end).toLowerCase()),
      onattribdata: (start, end) => (tag.attributes[attributeName] ??= html.slice(start, end)),
      onattribend: () => (tag.attributes[attributeName] ??= ""),
      onopentagend: finishStartTag,
      onselfclosingtag: finishStartTag,
      onclosetag(start, end) {
        const name = html.slice(start, end).toLowerCase()
        if (!isTableTag(name)) return
        skipTag(html.lastIndexOf("<", start), Math.max(end, html.indexOf(">", end)))
        if (name === "table") closeTable()
        else tables.at(-1)!.closeElement(name)
      },
      onattribentity: ignoreToken,
      oncdata: ignoreToken,
      oncomment: ignoreToken,
      ondeclaration: ignoreToken,
      onend: ignoreToken,
      onprocessinginstruction: ignoreToken,
      ontext: ignoreToken,
      ontextentity: ignoreToken,
    },
  )
  tokenizer.write(html)
  tokenizer.end()
  append(html.slice(copiedLength))
  while (tables.length > 0) closeTable()
  return output
}
