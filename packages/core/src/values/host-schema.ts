import type { OutputUnit } from "@cfworker/json-schema"
import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import { hasProperty, isPromiseLike } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { getErrorMessage } from "./errors.ts"
import { withHostTimeout } from "./host-call.ts"
import { DATE_SCHEMA, describeZodDates, reviveDates } from "./dates.ts"
import { formatPath, parsePointer } from "./path.ts"

/** A schema from the host: any Standard Schema (zod, valibot, arktype), or an Effect Schema. */
export type HostSchema<Output = unknown> = StandardSchemaV1<unknown, Output> | Schema.Codec<Output, unknown>

/** What a host's schema parses to. */
export type SchemaOutput<S> = S extends Schema.Top
  ? S["Type"]
  : S extends StandardSchemaV1
    ? StandardSchemaV1.InferOutput<S>
    : unknown

/** A JSON Schema, as plain data. */
export type JsonSchema = Record<string, unknown>

export const isHostSchema = (value: unknown): value is HostSchema =>
  Schema.isSchema(value) || hasProperty(value, "~standard")

function getStandardProps(schema: HostSchema): StandardSchemaV1.Props {
  if ("~standard" in schema && "validate" in schema["~standard"]) return schema["~standard"]
  return Schema.toStandardSchemaV1(schema as Schema.Codec<unknown, unknown>)["~standard"]
}

/** Parses a value. It fails with the schema's issues in one line, each naming its field. */
export function parseWith(schema: HostSchema, value: unknown): Effect.Effect<unknown, string> {
  const finish = (result: StandardSchemaV1.Result<unknown>) => {
    if (!result.issues) return Effect.succeed(result.value)
    const revived = reviveDates(value, result.issues)
    return revived === undefined ? Effect.fail(describeIssues(result.issues)) : parseWith(schema, revived)
  }
  try {
    const result = getStandardProps(schema).validate(value)
    if (!isPromiseLike(result)) return finish(result)
    const validated = withHostTimeout(
      "The schema's validate function",
      Effect.tryPromise({ try: () => result, catch: getErrorMessage }),
    )
    return Effect.flatMap(Effect.mapError(validated, getErrorMessage), finish)
  } catch (thrown) {
    return Effect.fail(getErrorMessage(thrown))
  }
}

/** The path of each value that a schema rejects. */
export const listIssuePaths = (schema: HostSchema, value: unknown): Effect.Effect<PropertyKey[][]> =>
  Effect.match(
    Effect.tryPromise(async () => getStandardProps(schema).validate(value)),
    {
      onSuccess: ({ issues = [] }) => issues.map(getIssuePath),
      onFailure: () => [],
    },
  )

const getIssuePath = ({ path = [] }: StandardSchemaV1.Issue) =>
  path.map((segment) => (typeof segment === "object" ? segment.key : segment))

const MAX_REPORTED_ISSUES = 20

function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  const shown = issues.slice(0, MAX_REPORTED_ISSUES).map((issue) => {
    const field = formatPath(getIssuePath(issue))
    return field ? `${field}: ${issue.message}` : issue.message
  })
  return (
    shown.join("; ") + (issues.length > MAX_REPORTED_ISSUES ? `; and ${issues.length - MAX_REPORTED_ISSUES} more` : "")
  )
}

const jsonSchemas = new WeakMap<HostSchema, Promise<JsonSchema>>()

/** The JSON Schema of what a host's schema accepts, for a model or a form. */
export function getJsonSchema(schema: HostSchema): Promise<JsonSchema> {
  return jsonSchemas.getOrInsertComputed(schema, convertToJsonSchema)
}

async function convertToJsonSchema(schema: HostSchema): Promise<JsonSchema> {
  if (Schema.isSchema(schema)) {
    return Schema.toStandardJSONSchemaV1(schema)["~standard"].jsonSchema.input({ target: "draft-07" })
  }
  if (getStandardProps(schema).vendor === "valibot") {
    const { toJsonSchema } = await import("@valibot/to-json-schema")
    const overrideSchema = ({ valibotSchema }: { valibotSchema: { type: string } }) =>
      valibotSchema.type === "date" ? DATE_SCHEMA : undefined
    return { ...toJsonSchema(schema as never, { typeMode: "input", errorMode: "ignore", overrideSchema }) }
  }
  const { asSchema } = await import("./ai-functions.ts")
  const describe = async (described: unknown) => ({ ...(await asSchema(described as never).jsonSchema) })
  // The AI SDK's own conversion throws for a date of zod 4.
  if (!("_zod" in schema && "jsonSchema" in schema["~standard"])) return describe(schema)
  return describe(schema).catch(() => describe(describeZodDates(schema as never)))
}

type Validate = (value: unknown) => Promise<StandardSchemaV1.Result<unknown>>

/** A JSON Schema as a host schema. It is checked by `validate`, or else by a validator that loads on first use. */
export function fromJsonSchema(
  json: JsonSchema,
  validate: Validate = (value) => validateWithJsonSchema(json, value),
): HostSchema {
  const schema: HostSchema = { "~standard": { version: 1, vendor: "weft", validate } }
  jsonSchemas.set(schema, Promise.resolve(json))
  return schema
}

async function validateWithJsonSchema(json: JsonSchema, value: unknown): ReturnType<Validate> {
  const { createValidator } = await import("./json-schema.ts")
  return toValidationResult(value, createValidator(json, { shortCircuit: false }).validate(value ?? null).errors)
}

/** The keywords whose errors state only that a subschema failed. */
const APPLICATORS = new Set([
  "properties",
  "patternProperties",
  "items",
  "prefixItems",
  "allOf",
  "false",
  "$ref",
  "$dynamicRef",
  "$recursiveRef",
])

/** A JSON Schema validator's errors, as a Standard Schema would return them. */
export function toValidationResult(value: unknown, errors: readonly OutputUnit[]): StandardSchemaV1.Result<unknown> {
  if (errors.length === 0) return { value }
  const issues = errors
    .filter(({ keyword }) => !APPLICATORS.has(keyword))
    .map(({ instanceLocation, error }) => ({ path: parsePointer(instanceLocation), message: error }))
  return { issues: issues.length > 0 ? issues : [{ message: errors[0]!.error }] }
}
