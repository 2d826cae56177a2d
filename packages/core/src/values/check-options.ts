// Checks the arguments of public functions. A misspelt option must not be dropped: it may be the one that confines
// a deletion or demands an approval.
import { hasProperty } from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { isOptional } from "effect/SchemaAST"
import { formatProblemList, Problem } from "./errors.ts"
import { decodeWithIssues } from "./schema-issues.ts"
import { MAX_NAME_LENGTH } from "./limits.ts"
import { isPlainObject, isRecord } from "./json.ts"
import { suggestName } from "./suggest.ts"

/** A config, or the options of a function, has missing, unknown or invalid properties. */
export class ConfigError extends Schema.TaggedError<ConfigError>()("ConfigError", {
  message: Schema.String,
  problems: Schema.Array(Problem),
}) {}

type Field = Schema.Codec<unknown, unknown>

/** The schema of each option. `OptionFields<T>` must list every property of `T`, so a table cannot fall behind. */
export type OptionFields<Options = Record<string, unknown>> = { readonly [Name in keyof Options]-?: Field }

/** A function's parameters in order, by name: a schema, or the fields of an options object. */
export type ParameterFields = Readonly<Record<string, Field | OptionFields>>

/** A schema for the values that `test` accepts. `expected` completes "must be ...". */
export const createPredicateSchema = (expected: string, test: (value: unknown) => boolean): Field =>
  Schema.Unknown.check(Schema.makeFilter(test, { expected }))

const { optional } = Schema
const isNumber = (value: unknown, minimum: number): value is number => typeof value === "number" && value >= minimum

/** Schemas for required values. */
export const required = {
  anything: createPredicateSchema("defined", (value) => value !== undefined),
  string: Schema.String,
  name: Schema.NonEmptyString.check(Schema.isMaxLength(MAX_NAME_LENGTH)),
  function: createPredicateSchema("a function", (value) => typeof value === "function"),
  object: createPredicateSchema("an object", isRecord),
  nonNegative: createPredicateSchema("a finite number, 0 or more", (value) => isNumber(value, 0) && value < Infinity),
  nonNegativeOrInfinite: createPredicateSchema("a number, 0 or more", (value) => isNumber(value, 0)),
  /** `Infinity` lifts the limit. */
  limit: createPredicateSchema("an integer, 1 or more", (value) => isNumber(value, 1) && Math.floor(value) === value),
}

/** Schemas for options that may be left out. They are shared, so a table of options costs nothing to load. */
export const option = {
  anything: optional(Schema.Unknown),
  string: optional(Schema.String),
  strings: optional(Schema.Array(Schema.String)),
  name: optional(required.name),
  boolean: optional(Schema.Boolean),
  function: optional(required.function),
  object: optional(required.object),
  array: optional(createPredicateSchema("an array", Array.isArray)),
  nonNegative: optional(required.nonNegative),
  positive: optional(
    createPredicateSchema("a finite number above 0", (value) => isNumber(value, Number.MIN_VALUE) && value < Infinity),
  ),
  limit: optional(required.limit),
  signal: optional(createPredicateSchema("an AbortSignal", (value) => hasProperty(value, "aborted"))),
}

/** Options can contain credentials, so only a number, a boolean or `null` is quoted in a message. */
const QUOTED_VALUE = /, not ["{[].*$/s

function findValueProblems(schema: Field, value: unknown, field: string): { field: string; message: string }[] {
  if (value === undefined) return isOptional(schema.ast) ? [] : [{ field, message: `${field} is missing.` }]
  if (schema === option.anything) return []
  const decoded = decodeWithIssues(schema, value, { prefix: field, closed: true })
  if (Result.isSuccess(decoded)) return []
  return decoded.failure.map(({ field, message }) => ({ field, message: message.replace(QUOTED_VALUE, ".") }))
}

/** The properties of `options` that are unknown, missing or invalid. Their names are prefixed with `path`. */
export function findOptionProblems(fields: OptionFields, options: unknown = {}, path?: string): Problem[] {
  if (!isRecord(options) || options instanceof Map)
    return [{ field: path, message: `${path ?? "options"} must be an object.` }]
  const prefix = path ? `${path}.` : ""
  const problems: Problem[] = []
  for (const name of Object.keys(options)) {
    if (Object.hasOwn(fields, name)) continue
    const field = prefix + name.slice(0, 100)
    problems.push({ field, message: `${field} is not an option.${suggestName(name, Object.keys(fields))}` })
  }
  for (const name in fields) {
    const [schema, value] = [fields[name]!, options[name]]
    if (value === undefined && isOptional(schema.ast)) continue
    for (const { field, message } of findValueProblems(schema, value, name)) {
      problems.push({ field: prefix + field, message: prefix + message })
    }
  }
  return problems
}

/** The problems in a call's arguments, including options that are passed to a function that has none. */
export function findArgumentProblems(parameters: ParameterFields, args: readonly unknown[]): Problem[] {
  const declared = Object.entries(parameters)
  const problems = declared.flatMap(([name, fields], index) =>
    Schema.isSchema(fields)
      ? findValueProblems(fields as Field, args[index], name)
      : findOptionProblems(fields, args[index]),
  )
  // `ids.map(get)` and event listeners pass extra arguments, none of which is a plain object.
  const extraOptions = args.slice(declared.length).filter(isPlainObject)
  return problems.concat(extraOptions.flatMap((extra) => findOptionProblems({}, extra)))
}

export const describeProblems = (functionName: string, problems: readonly Problem[]) =>
  formatProblemList(`Invalid options for ${functionName}:`, problems)

/** Throws a `ConfigError` that lists `problems`, if there are any. */
export function assertNoProblems(functionName: string, problems: readonly Problem[]): void {
  if (problems.length > 0) throw new ConfigError({ problems, message: describeProblems(functionName, problems) })
}

/** Throws a `ConfigError` unless `options` matches `fields`. */
export const assertOptions = (functionName: string, fields: OptionFields, options: unknown): void =>
  assertNoProblems(functionName, findOptionProblems(fields, options))
