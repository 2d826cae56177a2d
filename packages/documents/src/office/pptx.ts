import { type CountChars, createCharCounter } from "../shared/document-error.ts"
import type { Extraction, ReadRequest } from "../shared/reader.ts"
import { buildTable, createCell, formatMarkdownTable, joinBlocks, parseSpan } from "../shared/table.ts"
import { formatEquation } from "./equation.ts"
import { OfficePackage, type Relationship, type XmlLimit } from "./OfficePackage.ts"
import { Omissions } from "./Omissions.ts"
import { findChild, findElements, getAttribute, getRelationshipId, isTrue, type XmlElement } from "./xml.ts"

const TITLE_PLACEHOLDERS = new Set(["title", "ctrTitle"])
const GENERATED_PLACEHOLDERS = new Set(["sldNum", "sldImg"])

interface SlideContext {
  readonly relationships: ReadonlyMap<string, Relationship>
  readonly countChars: CountChars
}

export function readPptx(request: ReadRequest, limit: XmlLimit): Extraction {
  const archive = new OfficePackage(request, limit)
  const mainPath = archive.getMainPath("ppt/presentation.xml")
  const mainRelationships = archive.readRelationships(mainPath)
  const countChars = createCharCounter(request.createError)
  const omissions = new Omissions()
  const parsePart = (path: string) =>
    archive.parsePart(path, ({ name }) => {
      omissions.addElement(name)
      return undefined
    })

  function readSlide(path: string, slideNumber: number): string {
    const slide = parsePart(path)
    const context = { relationships: archive.readRelationships(path), countChars }
    const shapes = findElements(slide, "sp", "tbl")
    const titleShape = shapes.find((shape) => TITLE_PLACEHOLDERS.has(getPlaceholderType(shape)))
    const title = titleShape ? formatShape(titleShape, context).replaceAll("\n", " ") : ""
    const visibility = isTrue(getAttribute(slide, "show") ?? "1") ? "" : " (hidden)"

    const speakerNotes = archive.filterTargets(context.relationships, "notesSlide").flatMap((notesPath) => {
      const notesContext = { relationships: archive.readRelationships(notesPath), countChars }
      return findElements(parsePart(notesPath), "sp", "tbl")
        .filter((shape) => !["hdr", "ftr", "dt"].includes(getPlaceholderType(shape)))
        .map((shape) => formatShape(shape, notesContext))
    })
    const comments = archive
      .filterTargets(context.relationships, "comments")
      .flatMap((commentsPath) => findElements(parsePart(commentsPath), "text", "txBody"))
      .map((comment) => `Comment: ${comment.name === "text" ? comment.text : formatTextBody(comment, context)}`)
    return joinBlocks([
      `## Slide ${slideNumber}${visibility}${title && `: ${title}`}`,
      ...shapes.map((shape) => (shape === titleShape ? "" : formatShape(shape, context))),
      speakerNotes.some(Boolean) ? `Speaker notes: ${joinBlocks(speakerNotes)}` : "",
      ...comments,
    ])
  }

  // The parts' names keep the order of creation, and only this list has the order of presentation.
  const slides = findElements(findChild(archive.parsePart(mainPath), "sldIdLst"), "sldId").map((slideId, index) => {
    const path = mainRelationships.get(getRelationshipId(slideId))?.target
    if (!path) throw new Error(`slide ${index + 1} has no part`)
    return readSlide(path, index + 1)
  })
  return { text: joinBlocks(slides), mode: "markdown", pages: slides.length, notes: omissions.toNotes() }
}

function getPlaceholderType(shape: XmlElement): string {
  const placeholder = findChild(shape, "nvSpPr", "nvPr", "ph")
  return placeholder ? (getAttribute(placeholder, "type") ?? "obj") : ""
}

function formatShape(shape: XmlElement, context: SlideContext): string {
  if (shape.name === "tbl") return formatTable(shape, context)
  const placeholderType = getPlaceholderType(shape)
  if (GENERATED_PLACEHOLDERS.has(placeholderType)) return ""
  // A content placeholder inherits bullets from the slide master.
  return formatTextBody(findChild(shape, "txBody"), context, placeholderType === "obj")
}

function formatTable(table: XmlElement, context: SlideContext): string {
  const rows = findElements(table, "tr").map((row) =>
    findElements(row, "tc")
      .filter(({ attributes }) => !isTrue(attributes.hMerge) && !isTrue(attributes.vMerge))
      .map((cell) => {
        const { gridSpan, rowSpan } = cell.attributes
        return createCell(formatTextBody(cell, context), parseSpan(gridSpan), parseSpan(rowSpan))
      }),
  )
  return formatMarkdownTable(buildTable(rows, context.countChars))
}

function formatTextBody(body: XmlElement | undefined, context: SlideContext, hasDefaultBullets = false): string {
  const lines = findElements(body, "p").flatMap((paragraph) => {
    const text = findElements(paragraph, "r", "fld", "br", "oMath")
      .map((run) => formatRun(run, context))
      .join("")
      .trim()
    if (!text) return []
    const properties = findChild(paragraph, "pPr")
    const isNumbered = findChild(properties, "buAutoNum") !== undefined
    const hasBullet = findChild(properties, "buChar") ?? (hasDefaultBullets && !findChild(properties, "buNone"))
    if (!isNumbered && !hasBullet) return { text, level: 0, isNumbered }
    return {
      text: isNumbered ? text : `- ${text}`,
      level: Number(/^\d$/.exec(getAttribute(properties, "lvl") ?? "")),
      isNumbered,
    }
  })
  const counters: number[] = []
  return lines
    .map(({ text, level, isNumbered }) => {
      counters.length = level + 1
      counters[level] = isNumbered ? (counters[level] ?? 0) + 1 : 0
      return "    ".repeat(level) + (isNumbered ? `${counters[level]}. ` : "") + text
    })
    .join("\n")
}

function formatRun(run: XmlElement, { relationships, countChars }: SlideContext): string {
  if (run.name === "br") return "\n"
  if (run.name === "oMath") return formatEquation(run)
  const text = findChild(run, "t")?.text ?? ""
  const link = relationships.get(getRelationshipId(findChild(run, "rPr", "hlinkClick")))
  if (link?.type !== "hyperlink") return text
  countChars(link.target.length)
  return `[${text}](${link.target})`
}
