import { createCharCounter } from "../shared/document-error.ts"
import type { Extraction, ReadRequest } from "../shared/reader.ts"
import {
  buildTable,
  createCell,
  formatHtmlTable,
  formatMarkdownTable,
  joinBlocks,
  parseSpan,
  type TableCell,
} from "../shared/table.ts"
import { formatInline, formatNoteLabel, type InlineContext } from "./docx-inline.ts"
import { DocxStyles } from "./DocxStyles.ts"
import { OfficePackage, type XmlLimit } from "./OfficePackage.ts"
import { Omissions } from "./Omissions.ts"
import { findChild, findElements, getAttribute, getValue, type XmlElement } from "./xml.ts"

const TRACKED_DELETIONS = "Tracked changes were accepted, so deleted passages were not read"

export function readDocx(request: ReadRequest, limit: XmlLimit): Extraction {
  const archive = new OfficePackage(request, limit)
  const mainPath = archive.getMainPath("word/document.xml")
  const mainRelationships = archive.readRelationships(mainPath)
  function listParts(type: string): string[] {
    const paths = archive.filterTargets(mainRelationships, type)
    const defaultPath = new RegExp(`^word/${type}\\d*\\.xml$`)
    return paths.length > 0 ? paths : [...archive.parts.keys()].filter((path) => defaultPath.test(path))
  }
  const parseOptionalPart = (type: string) =>
    listParts(type)
      .slice(0, 1)
      .map((path) => archive.parsePart(path))[0]
  const styles = new DocxStyles(parseOptionalPart("styles"), parseOptionalPart("numbering"))
  const countChars = createCharCounter(request.createError)
  const omissions = new Omissions()

  function convertPart(path: string) {
    const relationships = path === mainPath ? mainRelationships : archive.readRelationships(path)
    const converter = new BlockConverter({ styles, relationships, countChars }, omissions)
    return { converter, root: archive.parsePart(path, (element, ancestors) => converter.convert(element, ancestors)) }
  }
  function readPart(path: string): string {
    const { converter, root } = convertPart(path)
    return converter.joinChildren(root)
  }
  const readMargins = (type: string, label: string) =>
    Array.from(
      new Set(listParts(type).map(readPart)),
      (text) => text && `${label}:${text.includes("\n") ? "\n\n" : " "}${text}`,
    )
  const readNotes = (kind: string) =>
    listParts(`${kind}s`).flatMap((path) => {
      const { converter, root } = convertPart(path)
      return findElements(root, kind).map((note) => {
        const text = converter.joinChildren(note).replaceAll(/\n(?=.)/g, "\n    ")
        const author = getAttribute(note, "author")
        return text && `${formatNoteLabel(kind, note)}: ${author ? `${author}: ` : ""}${text}`
      })
    })

  const body = readPart(mainPath)
  const notes = ["footnote", "endnote", "comment"].flatMap(readNotes)
  const text = joinBlocks([
    ...readMargins("header", "Page header"),
    body,
    ...readMargins("footer", "Page footer"),
    ...notes,
  ])
  return { text, mode: "markdown", notes: omissions.toNotes() }
}

/** A `w:tc`. Word stores one for each row of a vertical merge, and older files also for each column of a horizontal one. */
interface StoredCell {
  readonly cell: TableCell
  readonly continues: "above" | "left" | undefined
}

/** Converts each paragraph and table to Markdown as soon as its end tag is parsed. */
class BlockConverter {
  readonly #context: InlineContext
  readonly #omissions: Omissions
  readonly #listItems = new WeakSet<XmlElement>()
  readonly #rows = new WeakMap<XmlElement, StoredCell[]>()

  constructor(context: InlineContext, omissions: Omissions) {
    this.#context = context
    this.#omissions = omissions
  }

  convert(element: XmlElement, ancestors: readonly XmlElement[]): string | undefined {
    const isInCell = () => ancestors.some(({ name }) => name === "tc")
    switch (element.name) {
      case "p":
        return this.#convertParagraph(element, isInCell())
      case "tr":
        return this.#convertRow(element)
      case "tbl":
        return this.#convertTable(element, isInCell())
      case "del":
        if (element.children.length > 0) this.#omissions.add(TRACKED_DELETIONS)
        return ""
      case "moveFrom":
        return ""
      default:
        this.#omissions.addElement(element.name)
        return undefined
    }
  }

  /** The text of the converted blocks inside `parent`. */
  joinChildren(parent: XmlElement): string {
    const blocks = findElements(parent, "p", "tbl").filter(({ text }) => text)
    return blocks
      .map((block, index) => {
        if (index === 0) return block.text
        return (this.#listItems.has(block) && this.#listItems.has(blocks[index - 1]!) ? "\n" : "\n\n") + block.text
      })
      .join("")
  }

  #convertParagraph(paragraph: XmlElement, isInCell: boolean): string {
    const { styles, countChars } = this.#context
    const properties = findChild(paragraph, "pPr")
    let text = formatInline(paragraph, this.#context)
    const isDeleted = !text && findChild(properties, "rPr", "del") !== undefined
    const listItem = isDeleted ? undefined : styles.takeListItem(properties)
    const headingLevel = isInCell ? 0 : styles.getHeadingLevel(properties)
    if (text && listItem) {
      countChars(listItem.label.length)
      text = `${"    ".repeat(headingLevel || isInCell ? 0 : listItem.level)}${listItem.label} ${text}`
      if (!headingLevel) this.#listItems.add(paragraph)
    }
    if (text && headingLevel) text = `${"#".repeat(headingLevel)} ${text.replaceAll("\n", " ")}`
    const textBoxes = findElements(paragraph, "txbxContent")
    return textBoxes.length > 0 ? joinBlocks([text, ...textBoxes.map((textBox) => this.joinChildren(textBox))]) : text
  }

  #convertRow(row: XmlElement): string {
    if (findChild(row, "trPr", "del")) return ""
    const cells = findElements(row, "tc").map((element): StoredCell => {
      const properties = findChild(element, "tcPr")
      const isContinued = (name: string) => findChild(properties, name) && getValue(properties, name) !== "restart"
      const cell = createCell(this.joinChildren(element), parseSpan(getValue(properties, "gridSpan")))
      return { cell, continues: isContinued("vMerge") ? "above" : isContinued("hMerge") ? "left" : undefined }
    })
    const skippedColumnCount = Number(getValue(row, "trPr", "gridBefore"))
    if (skippedColumnCount > 0) cells.unshift({ cell: createCell("", skippedColumnCount), continues: undefined })
    this.#rows.set(row, cells)
    return ""
  }

  #convertTable(table: XmlElement, isInCell: boolean): string {
    const storedRows = findElements(table, "tr").flatMap((row) => (this.#rows.has(row) ? [this.#rows.get(row)!] : []))
    const textTable = buildTable(mergeCells(storedRows), this.#context.countChars)
    return isInCell ? formatHtmlTable(textTable) : formatMarkdownTable(textTable)
  }
}

/** Replaces continuation cells with the spans of the cells that they continue. */
function mergeCells(rows: readonly StoredCell[][]): TableCell[][] {
  let previousRow = new Map<number, TableCell>()
  return rows.map((storedCells) => {
    const currentRow = new Map<number, TableCell>()
    const cells: TableCell[] = []
    let column = 0
    for (const { cell, continues } of storedCells) {
      const origin = continues === "above" ? previousRow.get(column) : continues && cells.at(-1)
      if (!origin) cells.push(cell)
      else if (continues === "above") origin.rowSpan++
      else origin.columnSpan += cell.columnSpan
      if (origin && cell.text && cell.text !== origin.text) origin.text = joinBlocks([origin.text, cell.text])
      if (!origin || continues === "above") currentRow.set(column, origin ?? cell)
      column += cell.columnSpan
    }
    previousRow = currentRow
    return cells
  })
}
