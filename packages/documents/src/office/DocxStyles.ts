import { findChild, findElements, getAttribute, getValue, type XmlElement } from "./xml.ts"

const MAX_STYLE_DEPTH = 16
const MAX_LIST_LEVEL = 8
const ROMAN_DIGITS = Object.entries({
  m: 1000,
  cm: 900,
  d: 500,
  cd: 400,
  c: 100,
  xc: 90,
  l: 50,
  xl: 40,
  x: 10,
  ix: 9,
  v: 5,
  iv: 4,
  i: 1,
})

function formatCounter(counter: number, format = "decimal"): string {
  if (format === "decimalZero") return String(counter).padStart(2, "0")
  if (!/^(lower|upper)(Letter|Roman)$/.test(format) || !(counter >= 1 && counter < 4000)) return String(counter)
  let label = ""
  if (format.endsWith("Letter")) label = String.fromCodePoint(97 + ((counter - 1) % 26)).repeat(Math.ceil(counter / 26))
  else for (const [digit, value] of ROMAN_DIGITS) for (; counter >= value; counter -= value) label += digit
  return format.startsWith("upper") ? label.toUpperCase() : label
}

const indexElements = (parent: XmlElement | undefined, name: string, key: string) =>
  new Map(findElements(parent, name).map((element) => [getAttribute(element, key), element]))

const findLevel = (parent: XmlElement | undefined, level: number) =>
  parent?.children.find((child) => getAttribute(child, "ilvl") === String(level))

/** A document's styles and lists. Word stores no list numbers, so they are counted here, in document order. */
export class DocxStyles {
  readonly #styles: Map<string | undefined, XmlElement>
  readonly #lists: Map<string | undefined, XmlElement>
  readonly #abstractLists: Map<string | undefined, XmlElement>
  /** Lists with the same abstract list continue each other's numbers, unless they override the start. */
  readonly #counters = new Map<XmlElement, number[]>()
  readonly #appliedOverrides = new Set<XmlElement>()

  constructor(styles: XmlElement | undefined, numbering: XmlElement | undefined) {
    this.#styles = indexElements(styles, "style", "styleId")
    this.#lists = indexElements(numbering, "num", "numId")
    this.#abstractLists = indexElements(numbering, "abstractNum", "abstractNumId")
  }

  /** The property at `path` in a `pPr` or an `rPr`, or else in its style or that style's ancestors. */
  findProperty(properties: XmlElement | undefined, ...path: string[]): XmlElement | undefined {
    if (!properties) return undefined
    let property = findChild(properties, ...path)
    let styleId = getValue(properties, properties.name === "pPr" ? "pStyle" : "rStyle")
    for (let depth = 0; !property && styleId !== undefined && depth < MAX_STYLE_DEPTH; depth++) {
      const style = this.#styles.get(styleId)
      property = findChild(style, properties.name, ...path)
      styleId = getValue(style, "basedOn")
    }
    return property
  }

  /** From 1 to 6, or 0 for a paragraph that is not a heading. */
  getHeadingLevel(properties: XmlElement | undefined): number {
    const styleId = getValue(properties, "pStyle") ?? ""
    const styleName = getValue(this.#styles.get(styleId), "name") ?? styleId
    if (styleName === "Title") return 1
    const outlineLevel = Number(getValue(this.findProperty(properties, "outlineLvl"))) + 1
    const level = Number(/^heading ?(\d)$/i.exec(styleName)?.[1] ?? outlineLevel)
    return level >= 1 && level <= 9 ? Math.min(level, 6) : 0
  }

  /** Advances the paragraph's list, if it has one, and returns the label that Word shows, such as "2.1". */
  takeListItem(properties: XmlElement | undefined): { level: number; label: string } | undefined {
    const list = this.#lists.get(getValue(this.findProperty(properties, "numPr", "numId")) ?? "")
    const abstractList = this.#findAbstractList(list)
    const level = Number(getValue(this.findProperty(properties, "numPr", "ilvl")) ?? 0)
    if (!abstractList || !(level >= 0 && level <= MAX_LIST_LEVEL)) return undefined

    const findDefinition = (index: number) => findChild(findLevel(list, index), "lvl") ?? findLevel(abstractList, index)
    const getStart = (index: number) =>
      Number(getValue(findLevel(list, index), "startOverride") ?? getValue(findDefinition(index), "start") ?? 1)
    const counters = this.#counters.getOrInsert(abstractList, [])
    const override = findChild(findLevel(list, level), "startOverride")
    const isRestarted = override !== undefined && !this.#appliedOverrides.has(override)
    if (override) this.#appliedOverrides.add(override)
    for (let index = 0; index < level; index++) counters[index] ??= getStart(index)
    counters[level] = isRestarted || counters[level] === undefined ? getStart(level) : counters[level] + 1
    counters.length = level + 1

    const definition = findDefinition(level)
    if (getValue(definition, "numFmt") === "bullet") return { level, label: "-" }
    const label = (getValue(definition, "lvlText") ?? `%${level + 1}.`).replaceAll(/%(\d)/g, (_, digit: string) => {
      const index = Number(digit) - 1
      const format = findChild(definition, "isLgl") ? "decimal" : getValue(findDefinition(index), "numFmt")
      return format === "none" ? "" : formatCounter(counters[index] ?? getStart(index), format)
    })
    return label ? { level, label } : undefined
  }

  #findAbstractList(list: XmlElement | undefined): XmlElement | undefined {
    const findDeclared = (element: XmlElement | undefined) =>
      this.#abstractLists.get(getValue(element, "abstractNumId") ?? "")
    const declared = findDeclared(list)
    const linkedStyle = this.#styles.get(getValue(declared, "numStyleLink") ?? "")
    return linkedStyle ? findDeclared(this.#lists.get(getValue(linkedStyle, "pPr", "numPr", "numId"))) : declared
  }
}
