// An OpenAPI schema as a JSON Schema that needs no other part of its document.
import * as Record from "effect/Record"
import type { JsonSchema } from "../values/host-schema.ts"
import { isRecord } from "../values/json.ts"
import { parsePointer } from "../values/path.ts"

export type Fields = Readonly<Record<string, unknown>>

const MAX_REF_CHAIN = 20
const MAX_DEPTH = 8
/** Large APIs link most of their types to one another. */
const MAX_SUBSCHEMAS = 400
const MAX_DESCRIPTION_LENGTH = 500

/** Follows `$ref`s within `document`. Throws for one that leads elsewhere. */
export function resolveRef(document: Fields, value: unknown, chainLength = 0): Fields {
  if (!isRecord(value)) return {}
  const { $ref: ref, ...siblings } = value
  if (typeof ref !== "string") return value
  if (!ref.startsWith("#")) throw new Error(`it refers to another file, ${ref}. Bundle the document into one file`)
  const target = parsePointer(ref).reduce<unknown>((parent, key) => (parent as Fields | undefined)?.[key], document)
  if (target === undefined || chainLength > MAX_REF_CHAIN) throw new Error(`its $ref ${ref} cannot be resolved`)
  return { ...resolveRef(document, target, chainLength + 1), ...siblings }
}

const COPIED_KEYWORDS =
  "type title enum const default format pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems".split(
    " ",
  )

export const truncateDescription = (text: string, maxLength = MAX_DESCRIPTION_LENGTH) =>
  text.length > maxLength ? `${text.slice(0, maxLength).toWellFormed()}...` : text

/** A schema with its `allOf` merged in, so that a form can list its fields. */
function mergeAllOf(document: Fields, value: unknown, depth = 0): Fields {
  const { allOf, ...schema } = resolveRef(document, value)
  if (!Array.isArray(allOf) || depth > MAX_DEPTH) return schema
  const parts = [...allOf.map((part) => mergeAllOf(document, part, depth + 1)), schema]
  const properties = Object.assign({}, ...parts.map((part) => part.properties)) as Fields
  const required = [...new Set(parts.flatMap((part) => (Array.isArray(part.required) ? part.required : [])))]
  return Object.assign({}, ...parts, Object.keys(properties).length > 0 && { properties }, { required }) as Fields
}

/** Converts as many levels as fit in `MAX_SUBSCHEMAS`. Deeper ones accept anything. `omitted` marks the fields to leave out. */
export function convertSchema(document: Fields, root: unknown, omitted: "readOnly" | "writeOnly"): JsonSchema {
  let subschemaCount = 0

  function convert(value: unknown, levelsLeft: number): JsonSchema {
    const schema = mergeAllOf(document, value)
    const result: JsonSchema = Record.filter(schema, (_, keyword) => COPIED_KEYWORDS.includes(keyword))
    if (typeof schema.description === "string") result.description = truncateDescription(schema.description)
    // OpenAPI 3.0 has its own forms of these.
    if (schema.nullable === true && typeof schema.type === "string") result.type = [schema.type, "null"]
    if (schema.nullable === true && Array.isArray(schema.enum)) result.enum = [...new Set([...schema.enum, null])]
    for (const [flag, bound] of [
      ["exclusiveMinimum", "minimum"],
      ["exclusiveMaximum", "maximum"],
    ] as const) {
      if (schema[flag] === true) result[flag] = schema[bound]
      else if (schema[flag] === false) delete result[flag]
    }
    // A file is a blob ref, and a 64-bit integer that Weft has read is a string.
    if (schema.format === "binary" || schema.contentMediaType) return { description: result.description ?? "A file" }
    if (schema.format === "int64" && omitted === "readOnly") result.type = [result.type ?? "integer", "string"].flat()
    subschemaCount++
    if (levelsLeft === 0 || subschemaCount > MAX_SUBSCHEMAS) return result

    const convertChild = (child: unknown) => convert(child, levelsLeft - 1)
    if (isRecord(schema.properties)) {
      const kept = Record.filter(schema.properties, (field) => resolveRef(document, field)[omitted] !== true)
      result.type ??= "object"
      result.properties = Record.map(kept, convertChild)
      const required = Array.isArray(schema.required) ? schema.required.filter((name) => Object.hasOwn(kept, name)) : []
      if (required.length > 0) result.required = required
    }
    if (schema.items) result.items = convertChild(schema.items)
    const { additionalProperties: additional, oneOf, anyOf = oneOf } = schema
    if (additional !== undefined)
      result.additionalProperties = isRecord(additional) ? convertChild(additional) : additional
    // Once they are cut short, the alternatives of a `oneOf` may overlap.
    if (Array.isArray(anyOf))
      result.anyOf = [...anyOf.map(convertChild), ...(schema.nullable ? [{ type: "null" }] : [])]
    return result
  }

  let converted = convert(root, 1)
  for (let depth = 2, previousCount = 0; depth <= MAX_DEPTH && subschemaCount > previousCount; depth++) {
    previousCount = subschemaCount
    subschemaCount = 0
    const deeper = convert(root, depth)
    if (subschemaCount > MAX_SUBSCHEMAS) break
    converted = deeper
  }
  return converted
}
