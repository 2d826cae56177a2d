/** The keywords that `createSample` reads. */
export interface JsonSchema {
  readonly $ref?: string
  readonly type?: string | readonly string[]
  readonly const?: unknown
  readonly default?: unknown
  readonly examples?: readonly unknown[]
  readonly enum?: readonly unknown[]
  readonly anyOf?: readonly JsonSchema[]
  readonly oneOf?: readonly JsonSchema[]
  readonly allOf?: readonly JsonSchema[]
  readonly properties?: Readonly<Record<string, JsonSchema>>
  readonly required?: readonly string[]
  readonly items?: JsonSchema
  readonly prefixItems?: readonly JsonSchema[]
  readonly minItems?: number
  readonly maxItems?: number
  readonly format?: string
  readonly minLength?: number
  readonly maxLength?: number
  readonly minimum?: number
  readonly maximum?: number
  readonly exclusiveMinimum?: number
  readonly exclusiveMaximum?: number
  readonly multipleOf?: number
}

const FORMATS = new Map([
  ["date", "2030-01-01"],
  ["date-time", "2030-01-01T09:00:00Z"],
  ["time", "09:00:00Z"],
  ["duration", "P1D"],
  ["email", "scripted@example.com"],
  ["hostname", "example.com"],
  ["uri", "https://example.com/scripted"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
])

/** Below this depth, a sample has only what its schema requires, so that a recursive schema ends. */
const MAX_OPTIONAL_DEPTH = 4

/**
 * A value that satisfies `root`. Its strings are `text`, and of an enum it takes the first value that `hint` contains.
 * A string with a `pattern` needs a `default` or `examples`.
 */
export function createSample(root: JsonSchema, text: string, hint: string): unknown {
  /** `index` is the position in the enclosing array, whose elements then differ. */
  function createValue(schema: JsonSchema, depth: number, index = 0): unknown {
    const { $ref, allOf, anyOf, oneOf, ...own } = schema
    const isDeep = depth > MAX_OPTIONAL_DEPTH
    const variants = anyOf ?? oneOf
    const variant = variants?.find(({ type }) => (type === "null") === isDeep) ?? variants?.[0]
    const parts = [...($ref ? [resolveRef(root, $ref)] : []), ...(allOf ?? []), ...(variant ? [variant] : [])]
    if (parts.length > 0) return createValue(parts.reduce(mergeSchemas, own), depth, index)
    if ("const" in schema) return schema.const
    if (schema.enum) {
      const hinted = schema.enum.findIndex((value) => hint.toLowerCase().includes(String(value).toLowerCase()))
      return schema.enum[(Math.max(hinted, 0) + index) % schema.enum.length]
    }
    const given = schema.default ?? schema.examples?.[0]
    if (given !== undefined) return given
    const types = [schema.type ?? (schema.properties ? "object" : "string")].flat()
    const type = types.find((name) => (name === "null") === isDeep) ?? types[0]
    if (type === "null") return null
    if (type === "boolean") return index % 2 === 0
    if (type === "number" || type === "integer") return createNumber(schema, type === "integer", index)
    if (type === "array") {
      const { prefixItems = [], items = {}, minItems = 0, maxItems = Infinity } = schema
      const length = Math.min(Math.max(minItems, prefixItems.length, isDeep ? 0 : 1), maxItems)
      return Array.from({ length }, (_, i) => createValue(prefixItems[i] ?? items, depth + 1, i))
    }
    if (type === "object") {
      const names = new Set([...Object.keys((!isDeep && schema.properties) || {}), ...(schema.required ?? [])])
      return Object.fromEntries(
        [...names].map((name) => [name, createValue(schema.properties?.[name] ?? {}, depth + 1, index)]),
      )
    }
    const numbered = index > 0 ? `${index + 1}. ${text}` : text
    return FORMATS.get(schema.format ?? "") ?? numbered.slice(0, schema.maxLength).padEnd(schema.minLength ?? 0, ".")
  }
  return createValue(root, 0)
}

const resolveRef = (root: JsonSchema, ref: string) =>
  ref
    .split("/")
    .slice(1)
    .reduce((parent, key) => (parent as Record<string, JsonSchema>)[key] ?? {}, root)

const mergeSchemas = (left: JsonSchema, right: JsonSchema): JsonSchema => ({
  ...left,
  ...right,
  ...((left.properties ?? right.properties) && { properties: { ...left.properties, ...right.properties } }),
  required: [...(left.required ?? []), ...(right.required ?? [])],
})

function createNumber(schema: JsonSchema, isInteger: boolean, index: number): number {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = schema
  const step = schema.multipleOf ?? 1
  const lowest = Math.max(Math.ceil(minimum / step), Math.floor(exclusiveMinimum / step) + 1)
  const highest = Math.min(Math.floor(maximum / step), Math.ceil(exclusiveMaximum / step) - 1)
  if (lowest > highest && !isInteger)
    return (Math.max(minimum, exclusiveMinimum) + Math.min(maximum, exclusiveMaximum)) / 2
  return Math.min(Math.max(lowest, 0) + index, highest) * step
}
