// Providers take a schema only if its root is an object.
import type { JsonSchema } from "../values/host-schema.ts"
import { setProperty } from "../values/json.ts"
import { listSubschemas } from "../values/subschemas.ts"

/** Whether a schema describes one kind of object, and can be sent as it is. */
export const hasObjectRoot = (schema: JsonSchema) =>
  schema.type
    ? schema.type === "object"
    : !["anyOf", "oneOf", "allOf", "enum", "const", "$ref", "$dynamicRef"].some((key) => key in schema)

/** The schema of an object whose only property is `name`, with `schema`. References keep their targets. */
export function wrapInObjectSchema(name: string, schema: JsonSchema): JsonSchema {
  const { $schema, $id, $defs, definitions, ...property } = structuredClone(schema)
  // Definitions stay at the root, where providers look for them. Everything else moves.
  const root = { type: "object", properties: { [name]: property }, required: [name], additionalProperties: false }
  Object.entries({ $schema, $id, $defs, definitions }).forEach(([keyword, value]) => setProperty(root, keyword, value))

  const rebase = (uri: string) =>
    (typeof $id === "string" && uri.split("#")[0] === $id ? `#${uri.split("#")[1] ?? ""}` : uri).replace(
      /^#(?=$|\/(?!\$defs\/|definitions\/))/,
      `#/properties/${name}`,
    )
  // The references inside a subschema with its own `$id` are relative to that subschema.
  for (const subschema of listSubschemas(root, ({ $id }) => typeof $id === "string" && !$id.startsWith("#"))) {
    if (subschema.$ref) subschema.$ref = rebase(subschema.$ref)
    if (subschema.$dynamicRef) subschema.$dynamicRef = rebase(subschema.$dynamicRef)
    if (subschema.$recursiveRef && !subschema.$ref) subschema.$ref = rebase("#")
    delete subschema.$recursiveRef
  }
  return root
}
