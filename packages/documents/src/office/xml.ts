import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js"
import { Parser } from "htmlparser2"
import type { CreateError } from "../shared/document-error.ts"

/** `name` has no namespace prefix, since a producer may choose any. */
export interface XmlElement {
  readonly name: string
  readonly attributes: Readonly<Record<string, string>>
  children: XmlElement[]
  text: string
}

/**
 * Called at each end tag. If it returns a string, that becomes the element's `text` and the children are released, so
 * memory holds the converted text instead of the tree.
 */
export type ConvertElement = (element: XmlElement, ancestors: readonly XmlElement[]) => string | undefined

const CHUNK_BYTES = 64 * 1024
const MAX_DEPTH = 256
const MAX_RETAINED_ELEMENTS = 300_000

const removePrefix = (name: string) => name.slice(name.indexOf(":") + 1)

/** Returns the root element. `mc:Fallback` is omitted, because it repeats the content of `mc:Choice`. */
export function parseXml(
  path: string,
  bytes: Uint8Array,
  createError: CreateError,
  convert?: ConvertElement,
): XmlElement {
  const document: XmlElement = { name: "", attributes: {}, children: [], text: "" }
  const ancestors = [document]
  const retainedCounts: number[] = []
  let retainedCount = 0
  let fallbackDepth = 0
  let isAtEnd = false

  const parser = new Parser(
    {
      onopentag(qualifiedName, attributes) {
        const element = { name: removePrefix(qualifiedName), attributes, children: [], text: "" }
        if (element.name === "Fallback") fallbackDepth++
        if (fallbackDepth === 0) ancestors.at(-1)!.children.push(element)
        ancestors.push(element)
        retainedCounts.push(++retainedCount)
        if (ancestors.length > MAX_DEPTH || retainedCount > MAX_RETAINED_ELEMENTS) {
          const limits = `${MAX_RETAINED_ELEMENTS} elements or ${MAX_DEPTH} levels`
          throw createError("too-large", `the structure of ${path} exceeds ${limits}.`)
        }
      },
      ontext(text) {
        ancestors.at(-1)!.text += text
      },
      onclosetag() {
        if (isAtEnd) throw new Error(`${path} is truncated`)
        const element = ancestors.pop()!
        const countAtStart = retainedCounts.pop()!
        const text = fallbackDepth > 0 ? "" : convert?.(element, ancestors)
        if (element.name === "Fallback") fallbackDepth--
        if (text === undefined) return
        element.text = text
        element.children = []
        retainedCount = countAtStart
      },
    },
    { xmlMode: true },
  )
  const decoder = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true, ignoreBOM: false })
  for (let offset = 0; offset < bytes.length; offset += CHUNK_BYTES)
    parser.write(decoder.decode(bytes.subarray(offset, offset + CHUNK_BYTES), { stream: true }))
  isAtEnd = true
  parser.end()
  if (!document.children[0]) throw new Error(`${path} is not XML`)
  return document.children[0]
}

/** The value of the attribute `name`, whatever its prefix. */
export function getAttribute(element: XmlElement | undefined, name: string): string | undefined {
  for (const key in element?.attributes) if (removePrefix(key) === name) return element.attributes[key]
  return undefined
}

/** The value of `r:id`. An element may also have an `id` with no prefix. */
export const getRelationshipId = (element: XmlElement | undefined) =>
  Object.entries(element?.attributes ?? {}).find(([key]) => key.endsWith(":id"))?.[1] ?? ""

/** The first element at a path of child names. */
export function findChild(element: XmlElement | undefined, ...path: string[]): XmlElement | undefined {
  for (const name of path) element = element?.children.find((child) => child.name === name)
  return element
}

/** The `val` attribute of the element at `path`. */
export const getValue = (element: XmlElement | undefined, ...path: string[]) =>
  getAttribute(findChild(element, ...path), "val")

/** The outermost descendants with one of `names`, in document order. */
export function findElements(element: XmlElement | undefined, ...names: string[]): XmlElement[] {
  const found: XmlElement[] = []
  const visit = (child: XmlElement) => (names.includes(child.name) ? found.push(child) : child.children.forEach(visit))
  element?.children.forEach(visit)
  return found
}

export const isTrue = (value: string | undefined) => value === "1" || value === "true" || value === "on"

/** Whether a toggle property, such as `<w:b/>`, is present and not switched off. */
export const isEnabled = (element: XmlElement | undefined) =>
  element !== undefined && isTrue(getAttribute(element, "val") ?? "1")
