import { strFromU8, strToU8, zipSync } from "fflate"
import { type Cell, readXlsx as readWorkbook, type Sheet } from "hucre/xlsx"
import { type CountChars, createCharCounter } from "../shared/document-error.ts"
import type { Extraction, ReadRequest } from "../shared/reader.ts"
import { joinBlocks } from "../shared/table.ts"
import { OfficePackage, type XmlLimit } from "./OfficePackage.ts"
import { Omissions } from "./Omissions.ts"
import { formatSheetValues } from "./xlsx-table.ts"
import { createNumberFormatter } from "./xlsx-value.ts"
import { findElements, getRelationshipId } from "./xml.ts"

const UNCALCULATED_FORMULAS = "Formulas with no stored result are shown as written"
const LONG_INTEGER_CELL = /<c ([^<>]*)>(?=<v>-?\d{16,}<\/v>)/g
/** East Asian dates and times, and accounting formats, each with the closest built-in format of every locale. */
const FORMAT_ID_SUBSTITUTES = new Map([
  ...[27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58].map((id) => [id, 14] as const),
  ...([
    [32, 20],
    [33, 21],
    [41, 37],
    [42, 5],
    [43, 39],
    [44, 7],
  ] as const),
])

export async function readXlsx(request: ReadRequest, limit: XmlLimit): Promise<Extraction> {
  const omissions = new Omissions()
  const { sheets, dateSystem } = await readWorkbook(repackWorkbook(request, limit, omissions), {
    sparse: true,
    readStyles: true,
    dates: "serial",
    onWarning: () => omissions.add("Invalid references in the workbook were skipped"),
  })
  const formatters = new Map<string, (value: number) => string>()
  const createFormatter = (pattern: string) => createNumberFormatter(pattern, dateSystem === "1904")

  function formatCell({ value, formula, style }: Cell): string {
    if (typeof value === "number")
      return formatters.getOrInsertComputed(style?.numFmt ?? "General", createFormatter)(value)
    if (typeof value === "boolean") return value ? "TRUE" : "FALSE"
    if (value !== null || formula === undefined) return String(value ?? "").trim()
    omissions.add(UNCALCULATED_FORMULAS)
    return `=${formula}`
  }

  const countChars = createCharCounter(request.createError)
  const text = joinBlocks(sheets.map((sheet) => formatSheet(sheet, formatCell, countChars)))
  return { text, mode: "markdown", notes: omissions.toNotes() }
}

/** An uncompressed archive of only the XML, so that the library inflates nothing beyond `limit`. */
function repackWorkbook(request: ReadRequest, limit: XmlLimit, omissions: Omissions): Uint8Array {
  const archive = new OfficePackage(request, limit)
  const mainPath = archive.getMainPath("xl/workbook.xml")
  const relationships = archive.readRelationships(mainPath)
  for (const sheet of findElements(archive.parsePart(mainPath), "sheet")) {
    const path = relationships.get(getRelationshipId(sheet))?.target ?? ""
    archive.countRead(path)
    for (const { target } of archive.readRelationships(path).values()) archive.countRead(target)
    if (archive.parts.has(path)) archive.parts.set(path, retypeLongIntegers(archive.parts.get(path)!))
  }
  for (const path of archive.filterTargets(relationships, "styles"))
    archive.parts.set(path, replaceLocaleFormats(archive.parts.get(path)!))
  for (const path of archive.entryPaths) {
    if (/\/media\/[^/]+$/.test(path)) omissions.addElement("blip")
    if (/\/charts\/chart[^/]+$/.test(path)) omissions.addElement("chart")
    if (/\/diagrams\/data[^/]+$/.test(path)) omissions.addElement("relIds")
    if (/\/embeddings\/[^/]+$/.test(path)) omissions.addElement("oleObj")
  }
  return zipSync(Object.fromEntries(archive.parts), { level: 0 })
}

/** Makes a string cell of each integer that may not fit a double, such as an id that a database exported. */
function retypeLongIntegers(sheet: Uint8Array): Uint8Array {
  const xml = strFromU8(sheet)
  if (!/<v>-?\d{16}/.test(xml)) return sheet
  return strToU8(
    xml.replaceAll(LONG_INTEGER_CELL, (_, attributes: string) => `<c ${attributes.replace(/\bt="\w+"/, "")} t="str">`),
  )
}

/** A file need not declare the built-in formats that depend on the locale, and the library has no pattern for them. */
function replaceLocaleFormats(styles: Uint8Array): Uint8Array {
  const xml = strFromU8(styles)
  const declaredIds = new Set(Array.from(xml.matchAll(/<numFmt [^<>]*numFmtId="(\d+)"/g), ([, id]) => id))
  return strToU8(
    xml.replaceAll(/(?<=numFmtId=")\d+/g, (id) =>
      declaredIds.has(id) ? id : String(FORMAT_ID_SUBSTITUTES.get(Number(id)) ?? id),
    ),
  )
}

function formatSheet(sheet: Sheet, formatCell: (cell: Cell) => string, countChars: CountChars): string {
  const values = new Map<number, [number, string][]>()
  const comments: string[] = []
  for (const [key, cell] of sheet.cells ?? []) {
    const separatorIndex = key.indexOf(",")
    const text = formatCell(cell)
    if (text)
      values.getOrInsert(Number(key.slice(0, separatorIndex)), []).push([Number(key.slice(separatorIndex + 1)), text])
    if (!cell.comment) continue
    countChars(text.length)
    comments.push(`Comment${text && ` on "${text}"`}: ${cell.comment.text.trim()}`)
  }
  sheet.cells?.clear()
  return joinBlocks([
    `## ${sheet.name}${sheet.hidden || sheet.veryHidden ? " (hidden)" : ""}`,
    formatSheetValues(values, sheet.merges ?? [], countChars),
    ...(sheet.textBoxes ?? []).map(({ text }) => text),
    ...comments,
  ])
}
