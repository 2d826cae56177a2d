import type { SchemaObject } from "@cfworker/json-schema"
import { isRecord } from "./json.ts"

/** Keywords whose value maps names to schemas. */
const MAP_KEYWORDS = new Set([
  "properties",
  "patternProperties",
  "$defs",
  "definitions",
  "dependentSchemas",
  "dependencies",
])
const ARRAY_KEYWORDS = new Set(["allOf", "anyOf", "oneOf", "items", "prefixItems"])
/** Keywords whose value is data. A `$ref` can point into any other keyword. */
const DATA_KEYWORDS = new Set(["const", "enum", "default", "examples", "dependentRequired"])

/** Every schema object in a JSON Schema, the root first. It omits each one that `isExcluded` selects, and its contents. */
export function listSubschemas(root: object, isExcluded?: (schema: SchemaObject) => boolean): SchemaObject[] {
  const found = new Set([root as SchemaObject])
  for (const schema of found) {
    for (const [keyword, value] of Object.entries(schema)) {
      if (DATA_KEYWORDS.has(keyword)) continue
      const isMap = MAP_KEYWORDS.has(keyword) && isRecord(value)
      const children = isMap ? Object.values(value) : ARRAY_KEYWORDS.has(keyword) ? [value].flat() : [value]
      for (const child of children) if (isRecord(child) && !isExcluded?.(child)) found.add(child)
    }
  }
  return [...found]
}
