// Values travel as JSON, so a schema that expects a `Date` is given an ISO 8601 string.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec"
import { hasProperty } from "effect/Predicate"
import { parseInstant } from "./compare.ts"

export const DATE_SCHEMA = { type: "string", format: "date-time" } as const

/** A copy of `value` with a `Date` for each ISO 8601 string at which an issue expects one, or `undefined` if none does. */
export function reviveDates(value: unknown, issues: readonly StandardSchemaV1.Issue[]): unknown {
  let root: { value: unknown } | undefined
  for (const { path = [] } of issues.filter(expectsDate)) {
    const keys = ["value", ...path.map((segment) => (typeof segment === "object" ? segment.key : segment))]
    const instant = parseInstant(keys.reduce(readKey, { value }))
    if (Number.isNaN(instant)) continue
    root ??= structuredClone({ value })
    Reflect.set(keys.slice(0, -1).reduce(readKey, root) as object, keys.at(-1)!, new Date(instant))
  }
  return root?.value
}

const readKey = (parent: unknown, key: PropertyKey): unknown => (hasProperty(parent, key) ? parent[key] : undefined)

const expectsDate = (issue: StandardSchemaV1.Issue) =>
  hasProperty(issue, "expected") && typeof issue.expected === "string"
    ? /\bdate\b/i.test(issue.expected)
    : /(expected|must be) (a )?(valid )?Date\b/i.test(issue.message)

/** A zod schema whose JSON Schema has a string for each date. Any other type that JSON lacks stays an error. */
export function describeZodDates({ "~standard": standard }: StandardJSONSchemaV1): StandardJSONSchemaV1 {
  const input = (options: StandardJSONSchemaV1.Options) =>
    standard.jsonSchema.input({ ...options, libraryOptions: { unrepresentable: "any", override } })
  return { "~standard": { ...standard, vendor: "weft", jsonSchema: { ...standard.jsonSchema, input } } }
}

function override({ zodSchema, jsonSchema, path }: ZodConversion): void {
  const { type } = zodSchema._zod.def
  if (type === "date") Object.assign(jsonSchema, DATE_SCHEMA)
  else if (NOT_JSON.has(type)) throw new Error(`${path.join(".")} has the type ${type}, which JSON lacks.`)
}

interface ZodConversion {
  readonly zodSchema: { readonly _zod: { readonly def: { readonly type: string } } }
  readonly jsonSchema: object
  readonly path: readonly (string | number)[]
}

const NOT_JSON = new Set(["bigint", "symbol", "nan", "map", "set", "function", "custom"])
