import { isRecord } from "../../values/json.ts"

const STRICT_KEYWORDS = new Set([
  "$schema",
  "type",
  "title",
  "description",
  "enum",
  "items",
  "properties",
  "required",
  "additionalProperties",
])

/** Whether a JSON Schema stays within what every provider's strict mode accepts: closed objects, nothing optional. */
export function isStrictSchema(schema: unknown): boolean {
  if (!isRecord(schema) || typeof schema.type !== "string") return false
  if (!Object.keys(schema).every((keyword) => STRICT_KEYWORDS.has(keyword))) return false
  if (schema.type === "array") return isStrictSchema(schema.items)
  if (schema.type !== "object") return true
  const { properties, required, additionalProperties } = schema
  if (additionalProperties !== false || !isRecord(properties) || !Array.isArray(required)) return false
  return Object.entries(properties).every(([name, property]) => required.includes(name) && isStrictSchema(property))
}
