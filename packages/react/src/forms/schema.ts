import { formatPath } from "#internal/core/values"
import { isRecord } from "../kit/format.ts"

/** The part of JSON Schema that forms understand. */
export interface Schema {
  readonly type?: string | readonly string[]
  readonly description?: string
  readonly default?: unknown
  readonly enum?: readonly unknown[]
  readonly properties?: Readonly<Record<string, Schema>>
  readonly required?: readonly string[]
  readonly additionalProperties?: unknown
  readonly items?: Schema
  readonly anyOf?: readonly Schema[]
  readonly maxLength?: number
}

/** A schema without its "or null" and "or a blob ref", which an author cannot type, and with one type if it has just one. */
export function simplifySchema(schema: Schema = {}): Schema & { type?: string } {
  const options = schema.anyOf?.filter(({ type, properties }) => type !== "null" && !properties?.__wfBlobRef)
  if (options?.length === 1) return simplifySchema({ description: schema.description, ...options[0] })
  const types = [schema.type ?? []].flat().filter((type) => type !== "null")
  return { ...schema, type: types.length === 1 ? types[0] : undefined }
}

export const getJsonType = (value: unknown) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value)

const MAX_DEPTH = 4

/** The shape of a value that was seen. */
export function inferSchema(value: unknown, depth = 0): Schema {
  if (depth > MAX_DEPTH || value == null) return {}
  if (Array.isArray(value)) return { type: "array", items: inferSchema(value[0], depth + 1) }
  if (!isRecord(value)) return { type: getJsonType(value) }
  return {
    type: "object",
    properties: Object.fromEntries(
      Object.entries(value)
        .slice(0, 50)
        .map(([name, property]) => [name, inferSchema(property, depth + 1)]),
    ),
  }
}

/** Every path into a value of this shape, with the shape found there. */
export function listSchemaPaths(
  rawSchema: Schema | undefined,
  path: readonly string[] = [],
): { path: string; schema: Schema }[] {
  const schema = simplifySchema(rawSchema)
  const properties = schema.items ? { 0: schema.items } : (schema.properties ?? {})
  const inner =
    path.length < MAX_DEPTH
      ? Object.entries(properties).flatMap(([name, property]) => listSchemaPaths(property, [...path, name]))
      : []
  return [{ path: formatPath(path), schema }, ...inner]
}

/** Sets a property, or removes it if the value is undefined. */
export function withProperty<Value>(
  record: Readonly<Record<string, Value>> | undefined,
  name: string,
  value: Value | undefined,
) {
  return Object.fromEntries(
    Object.entries({ ...record, [name]: value }).filter(([, property]) => property !== undefined),
  ) as Record<string, Value>
}
