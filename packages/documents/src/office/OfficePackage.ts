import { unzipSync } from "fflate"
import { checkSize, type CreateError } from "../shared/document-error.ts"
import type { ReadRequest } from "../shared/reader.ts"
import { type ConvertElement, parseXml, type XmlElement } from "./xml.ts"

export interface Relationship {
  /** The last segment of the type's URI, which is the same in transitional and strict files. */
  readonly type: string
  /** A part's path, or the URL of an external target. */
  readonly target: string
}

/** The limit on a package's XML, and the name of the option that sets it. */
export interface XmlLimit {
  readonly option: string
  readonly bytes: number
}

/** Parts that can be large, and that no reader uses. */
const UNUSED_PART =
  /(^|\/)(calcChain\.xml|(charts|customXml|diagrams|glossary|slideLayouts|slideMasters|theme)\/|pivotCacheRecords)/

/** The XML parts of a DOCX, XLSX or PPTX file. */
export class OfficePackage {
  readonly parts = new Map<string, Uint8Array>()
  /** The path of each entry of the archive, including those that were not inflated. */
  readonly entryPaths: string[] = []
  readonly #limit: XmlLimit
  readonly #createError: CreateError
  #readBytes = 0

  constructor({ bytes, createError }: ReadRequest, limit: XmlLimit) {
    this.#limit = limit
    this.#createError = createError
    const isUsed = (name: string) => /\.(xml|rels)$/i.test(name) && !UNUSED_PART.test(name)
    // The first pass inflates nothing. In the second, fflate stops at each entry's declared size.
    let declaredBytes = 0
    unzipSync(bytes, {
      filter: ({ name, size, originalSize }) => {
        this.entryPaths.push(name)
        if (isUsed(name)) declaredBytes += Math.max(size, originalSize)
        return false
      },
    })
    this.#checkSize(declaredBytes)
    for (const [name, part] of Object.entries(unzipSync(bytes, { filter: ({ name }) => isUsed(name) })))
      this.parts.set(name.replaceAll("\\", "/"), part)
  }

  /** The path of the document, workbook or presentation. */
  getMainPath(defaultPath: string): string {
    const path = this.listTargets("", "officeDocument")[0] ?? defaultPath
    if (!this.parts.has(path)) throw new Error(`the archive has no main document part, ${path}`)
    return path
  }

  parsePart(path: string, convert?: ConvertElement): XmlElement {
    const bytes = this.parts.get(path)
    if (!bytes) throw new Error(`the part ${path} is missing`)
    this.countRead(path)
    return parseXml(path, bytes, this.#createError, convert)
  }

  /** A part counts toward the limit each time that it is read, since any number of references may name it. */
  countRead(path: string): void {
    this.#readBytes += this.parts.get(path)?.length ?? 0
    this.#checkSize(this.#readBytes)
  }

  /** The relationships of the part at `path`, by id. */
  readRelationships(path: string): Map<string, Relationship> {
    const relationshipsPath = path.replace(/[^/]*$/, "_rels/$&.rels")
    const elements = this.parts.has(relationshipsPath) ? this.parsePart(relationshipsPath).children : []
    return new Map(
      elements.map(({ attributes: { Id = "", Type = "", Target = "", TargetMode } }) => {
        const target =
          TargetMode === "External" ? Target : (URL.parse(Target, `file:///${path}`)?.pathname.slice(1) ?? "")
        return [Id, { type: Type.slice(Type.lastIndexOf("/") + 1), target }]
      }),
    )
  }

  /** The paths of the parts that the part at `path` refers to with the relationship `type`. */
  listTargets(path: string, type: string): string[] {
    return this.filterTargets(this.readRelationships(path), type)
  }

  filterTargets(relationships: ReadonlyMap<string, Relationship>, type: string): string[] {
    return [...relationships.values()].flatMap((entry) =>
      entry.type === type && this.parts.has(entry.target) ? entry.target : [],
    )
  }

  #checkSize(bytes: number): void {
    checkSize(`the unpacked XML (${this.#limit.option})`, bytes, this.#limit.bytes, this.#createError)
  }
}
