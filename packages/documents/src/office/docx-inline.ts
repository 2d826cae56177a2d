// The runs of one DOCX paragraph, as Markdown.
import dingbats from "dingbat-to-unicode"
import type { CountChars } from "../shared/document-error.ts"
import type { DocxStyles } from "./DocxStyles.ts"
import { formatEquation } from "./equation.ts"
import type { Relationship } from "./OfficePackage.ts"
import { findChild, getAttribute, getRelationshipId, getValue, isEnabled, type XmlElement } from "./xml.ts"

export interface InlineContext {
  readonly styles: DocxStyles
  readonly relationships: ReadonlyMap<string, Relationship>
  readonly countChars: CountChars
}

/** Text with the markup that goes before and after it. */
interface Span {
  text: string
  readonly prefix: string
  readonly suffix: string
}

const TEXT_BY_ELEMENT = new Map([
  ["tab", "\t"],
  ["ptab", "\t"],
  ["br", "\n"],
  ["cr", "\n"],
  ["noBreakHyphen", "-"],
])
const MARKER_BY_PROPERTY = Object.entries({ b: "**", i: "*", strike: "~~", dstrike: "~~" })
const TAG_BY_ALIGNMENT = new Map([
  ["superscript", "sup"],
  ["subscript", "sub"],
])

/** The Markdown footnote label of a footnote, an endnote or a comment. */
export const formatNoteLabel = (kind: string, element: XmlElement) => `[^${kind}-${getAttribute(element, "id")}]`

const parseFieldUrl = (instruction = "") => /^\s*HYPERLINK\s+"([^"]+)"/.exec(instruction)?.[1]

/** The text of an element inside a run, or `undefined` if it only contains other elements. */
function getLeafText(element: XmlElement): string | undefined {
  switch (element.name) {
    case "t":
      return element.text
    case "pPr":
    case "rPr":
    case "sdtPr":
    case "txbxContent":
      return ""
    case "oMath":
      return formatEquation(element)
    case "footnoteReference":
    case "endnoteReference":
    case "commentReference":
      return formatNoteLabel(element.name.replace("Reference", ""), element)
    case "checkBox":
      return isEnabled(findChild(element, "checked") ?? findChild(element, "default")) ? "☒" : "☐"
    case "sym":
    case "symEx": {
      const codePoint = Number.parseInt(getAttribute(element, "char") ?? "", 16) || 0xfffd
      // Symbol fonts are mapped into the private use area at U+F000.
      const dingbat = dingbats.codePoint(getAttribute(element, "font") ?? "", codePoint % 0xf000)
      return dingbat?.string ?? String.fromCodePoint(codePoint)
    }
    default:
      return TEXT_BY_ELEMENT.get(element.name)
  }
}

function getMarkup(properties: XmlElement | undefined, styles: DocxStyles): Omit<Span, "text"> {
  const tag = TAG_BY_ALIGNMENT.get(getValue(properties, "vertAlign") ?? "")
  let [prefix, suffix] = tag ? [`<${tag}>`, `</${tag}>`] : ["", ""]
  for (const [name, marker] of MARKER_BY_PROPERTY) {
    if (isEnabled(styles.findProperty(properties, name))) [prefix, suffix] = [marker + prefix, suffix + marker]
  }
  return { prefix, suffix }
}

/** Markdown allows no whitespace just inside a marker. */
function formatSpan({ text, prefix, suffix }: Span): string {
  const content = prefix && text.trim()
  if (!content) return text
  const start = text.length - text.trimStart().length
  return text.slice(0, start) + prefix + content + suffix + text.slice(start + content.length)
}

const NO_MARKUP = { prefix: "", suffix: "" }

export function formatInline(paragraph: XmlElement, { styles, relationships, countChars }: InlineContext): string {
  const spans: Span[] = []
  /** The complex fields that have begun and not ended. */
  const fields: { instruction: string; start: number }[] = []

  /** Word splits runs at each edit, so adjacent runs with equal markup are joined. */
  let joinableIndex = 0
  function append(text: string, markup: Omit<Span, "text">) {
    const last = spans.length > joinableIndex ? spans.at(-1) : undefined
    if (last?.prefix === markup.prefix) last.text += text
    else spans.push({ text, ...markup })
  }
  const beginLink = () => (joinableIndex = spans.length)
  function endLink(start: number, url: string | undefined) {
    if (!url || spans.length <= start) return
    countChars(url.length)
    spans.push({ text: `[${spans.splice(start).map(formatSpan).join("")}](${url})`, ...NO_MARKUP })
  }

  function visit(element: XmlElement, inheritedMarkup: Omit<Span, "text">) {
    const { name } = element
    const text = getLeafText(element)
    if (text !== undefined) return text && append(text, name === "t" ? inheritedMarkup : NO_MARKUP)
    const markup = name === "r" ? getMarkup(findChild(element, "rPr"), styles) : inheritedMarkup
    const start = name === "hyperlink" || name === "fldSimple" ? beginLink() : 0
    for (const child of element.children) visit(child, markup)

    if (name === "hyperlink") {
      const url = relationships.get(getRelationshipId(element))?.target
      const anchor = getAttribute(element, "anchor")
      endLink(start, url && anchor ? `${url}#${anchor}` : url)
    } else if (name === "fldSimple") endLink(start, parseFieldUrl(getAttribute(element, "instr")))
    else if (name === "instrText" && fields.length > 0) fields.at(-1)!.instruction += element.text
    else if (name === "fldChar") {
      const type = getAttribute(element, "fldCharType")
      if (type === "begin") fields.push({ instruction: "", start: beginLink() })
      const field = type === "end" && fields.pop()
      if (field) endLink(field.start, parseFieldUrl(field.instruction))
    }
  }

  visit(paragraph, NO_MARKUP)
  return spans.map(formatSpan).join("").trim()
}
