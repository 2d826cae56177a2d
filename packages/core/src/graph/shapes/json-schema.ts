// Conversions between JSON Schema and shapes. A keyword that is ignored here only narrows a schema.
import type { JsonSchema } from "../../values/host-schema.ts"
import { isRecord } from "../../values/json.ts"
import { parsePointer, readKey } from "../../values/path.ts"
import {
  addFlags,
  getLiteralShape,
  isNullish,
  isScalar,
  MAX_SHAPE_DEPTH,
  NULL,
  type ObjectVariant,
  type Shape,
  UNDEFINED,
  UNKNOWN,
  uniteShapes,
  type Variant,
} from "./shape.ts"

interface ParseOptions {
  /** Set for a schema that only documents a value: whether that value is given to the host, or comes from it. */
  readonly assumed?: "input" | "output"
  readonly origin?: readonly string[]
}

/** Keywords that may declare properties outside `properties`. */
const COMPOSITION_KEYWORDS = ["allOf", "anyOf", "oneOf", "if", "dependentSchemas", "dependencies"]

/** A shape that includes every value that `root` accepts. */
export function parseJsonSchema(root: unknown, { assumed, origin: rootOrigin }: ParseOptions = {}): Shape {
  const isAssumed = assumed !== undefined
  const shapesByRef = new Map<string, Shape>()

  function parse(schema: unknown, depth: number, origin: readonly string[] | undefined): Shape {
    // A nested `$id` changes what the references inside it mean.
    if (!isRecord(schema) || depth > MAX_SHAPE_DEPTH || (schema !== root && schema.$id)) return UNKNOWN
    if (typeof schema.$ref === "string") return parseRef(schema.$ref, depth)
    const values = "const" in schema ? [schema.const] : schema.enum
    if (Array.isArray(values)) return addFlags(uniteShapes(values.map(parseEnumValue)), { isAssumed })
    const options = schema.anyOf ?? schema.oneOf
    const parseChild = (child: unknown, key?: string) =>
      parse(child, depth + 1, origin && key !== undefined ? [...origin, key] : origin)
    if (schema.type === undefined && Array.isArray(options)) return uniteShapes(options.map((it) => parseChild(it)))
    if (schema.type === undefined)
      return schema.properties ? addFlags([parseObject(schema, parseChild, origin)], { isAssumed: true }) : UNKNOWN

    const types: unknown[] = Array.isArray(schema.type) ? schema.type : [schema.type]
    const variants = types.map((type): Variant => {
      if (type === "object") return parseObject(schema, parseChild, origin)
      if (type === "array")
        return { type, isAssumed, items: schema.prefixItems ? UNKNOWN : parseChild(schema.items, "0") }
      if (type === "string" || type === "boolean" || type === "null") return { type, isAssumed }
      return { type: type === "number" || type === "integer" ? "number" : "unknown", isAssumed }
    })
    return uniteShapes([...variants.map((variant) => [variant]), ...(schema.nullable === true ? [NULL] : [])])
  }

  function parseRef(uri: string, depth: number): Shape {
    if (!uri.startsWith("#/")) return UNKNOWN
    if (!shapesByRef.has(uri)) {
      // Set first, so that a recursive schema ends here.
      shapesByRef.set(uri, UNKNOWN)
      shapesByRef.set(uri, parse(parsePointer(uri).reduce(readKey, root), depth + 1, undefined))
    }
    return shapesByRef.get(uri)!
  }

  function parseObject(
    schema: JsonSchema,
    parseChild: (child: unknown, key: string) => Shape,
    origin: readonly string[] | undefined,
  ): ObjectVariant {
    const required = new Set<unknown>(Array.isArray(schema.required) ? schema.required : [])
    const fields = new Map<string, Shape>()
    const requiredKeys: string[] = []
    for (const [key, property] of Object.entries(isRecord(schema.properties) ? schema.properties : {})) {
      // A host's schema fills its defaults in. The validator of a plain JSON Schema does not.
      const isRequired =
        assumed && readKey(property, "default") !== undefined ? assumed === "output" : required.has(key)
      const shape = parseChild(property, key)
      if (isRequired) requiredKeys.push(key)
      fields.set(
        key,
        isRequired || shape.some(({ type }) => type === "unknown") ? shape : uniteShapes([shape, UNDEFINED]),
      )
    }
    for (const key of required) {
      if (typeof key !== "string" || fields.has(key)) continue
      fields.set(key, UNKNOWN)
      requiredKeys.push(key)
    }
    return { type: "object", fields, otherKeys: getOtherKeys(schema, fields.size), requiredKeys, origin, isAssumed }
  }

  return parse(root, 0, rootOrigin)
}

function parseEnumValue(value: unknown): Shape {
  const variant = getLiteralShape(value)[0]!
  return isScalar(variant) ? [{ ...variant, isLiteral: false }] : value === null ? NULL : UNKNOWN
}

function getOtherKeys(schema: JsonSchema, fieldCount: number): ObjectVariant["otherKeys"] {
  if (schema.patternProperties) return "any"
  if (schema.additionalProperties === false) return "none"
  const isOpen =
    schema.additionalProperties || schema.unevaluatedProperties || COMPOSITION_KEYWORDS.some((key) => key in schema)
  return isOpen || fieldCount === 0 ? "any" : "undeclared"
}

const MAX_SCHEMA_DEPTH = 5
const MAX_SCHEMA_COUNT = 2000

/** What a form can offer of `root`. The objects of a union become one, with the fields of all. */
export function toJsonSchema(root: Shape): JsonSchema {
  let schemaCount = 0
  function convert(shape: Shape, depth: number): JsonSchema {
    const variants = shape.filter((variant) => !isNullish(variant) && variant.type !== "unknown")
    if (variants.length === 0 || depth > MAX_SCHEMA_DEPTH || ++schemaCount > MAX_SCHEMA_COUNT) return {}
    const objects = variants.filter((variant) => variant.type === "object")
    if (objects.length > 0) {
      const keys = new Set(objects.flatMap(({ fields }) => [...fields.keys()]))
      const getField = (key: string) => uniteShapes(objects.map(({ fields }) => fields.get(key) ?? UNDEFINED))
      const properties = [...keys].map((key) => [key, convert(getField(key), depth + 1)])
      return { type: "object", ...(keys.size > 0 && { properties: Object.fromEntries(properties) }) }
    }
    const arrays = variants.filter((variant) => variant.type === "array")
    if (arrays.length > 0)
      return { type: "array", items: convert(uniteShapes(arrays.map(({ items }) => items)), depth + 1) }
    const [variant] = variants as [Variant]
    if (variants.length > 1) return { type: variants.map(({ type }) => type) }
    const isEnum = isScalar(variant) && variant.values && !variant.isLiteral
    return {
      type: variant.type,
      ...(isEnum && !shape.some(({ type }) => type === "unknown") && { enum: variant.values }),
    }
  }
  return convert(root, 0)
}
