import { MaxEvaluationsError, type OutputUnit, type SchemaObject, Validator } from "@cfworker/json-schema"
import { getErrorMessage } from "./errors.ts"
import { canonicalJson, isRecord } from "./json.ts"
import { listSubschemas } from "./subschemas.ts"

/** A few nested references can require exponential work, so evaluations are limited in proportion to the value. */
const BASE_EVALUATIONS = 100_000
const EVALUATIONS_PER_ELEMENT = 100
/** For `uniqueItems`, the validator compares every pair of elements. */
const MAX_PAIRS = 2000 ** 2

export type Matches = (pattern: string, text: string) => boolean
type ValidatorOptions = NonNullable<ConstructorParameters<typeof Validator>[1]>

const DRAFT_URI = /^https?:\/\/json-schema\.org\/(?:draft-0([467])|draft\/(2019-09|2020-12))\/schema#?$/

type Draft = NonNullable<ValidatorOptions["defaultDraft"]> | "6"

function parseDraft(uri: unknown): Draft | undefined {
  const match = typeof uri === "string" ? DRAFT_URI.exec(uri) : null
  return (match?.[1] ?? match?.[2]) as Draft | undefined
}

/** The draft that `$schema` declares. Otherwise 2020-12, or 2019-09 if the schema uses what 2020-12 removed. */
function detectDraft(root: SchemaObject): Draft {
  const isRemoved = ({ items, $recursiveRef }: SchemaObject) => Array.isArray(items) || $recursiveRef !== undefined
  return parseDraft(root.$schema) ?? (listSubschemas(root).some(isRemoved) ? "2019-09" : "2020-12")
}

/** A copy of `schema` for the validator, and the draft under which to read it. */
function prepareSchema(schema: SchemaObject) {
  // `structuredClone` would keep shared subschemas shared, which the validator rejects under two base URIs.
  const root = JSON.parse(JSON.stringify(schema)) as SchemaObject
  const draft = detectDraft(root)
  const subschemas = listSubschemas(root)
  for (const subschema of subschemas) {
    delete subschema.$schema
    // The validator has no draft 6, which is draft 7 without conditionals.
    if (draft === "6") delete subschema.if
  }
  return { root, subschemas, defaultDraft: draft === "6" ? "7" : draft }
}

/** A validator for `schema` under its own draft. */
export function createValidator(schema: SchemaObject, options: ValidatorOptions = {}): Validator {
  const { root, defaultDraft } = prepareSchema(schema)
  return new Validator(root, { defaultDraft, ...options })
}

/** Why `schema` cannot be validated as written. Each string is a predicate whose subject is the schema. */
export function listSchemaProblems(schema: SchemaObject): string[] {
  const draft = detectDraft(schema)
  const draftProblems = listSubschemas(schema).flatMap(({ $schema }) => {
    if ($schema === undefined || parseDraft($schema) === draft) return []
    const expected = parseDraft($schema) ? `draft ${draft}, as at its root` : "draft 4, 6, 7, 2019-09 or 2020-12"
    return [`has ${JSON.stringify($schema)} for "$schema", which must be the URI of ${expected}`]
  })
  try {
    const { root, defaultDraft } = prepareSchema(schema)
    const validator = new Validator(root, { defaultDraft })
    const references = listSubschemas(root).flatMap((subschema) =>
      [subschema.$ref, subschema.$dynamicRef].flatMap((uri) => (uri === undefined ? [] : [{ uri, subschema }])),
    )
    const unresolved = references.filter(({ uri, subschema }) => validator.resolve(uri, subschema) === undefined)
    return [...draftProblems, ...unresolved.map(({ uri }) => `refers to "${uri}", which is not part of it`)]
  } catch (thrown) {
    return [...draftProblems, `is not valid JSON Schema: ${getErrorMessage(thrown)}`]
  }
}

/** The property names that `schema` declares for its value, or `undefined` if it lists none or explicitly allows others. */
export function listDeclaredProperties(schema: SchemaObject): ReadonlySet<string> | undefined {
  const { root, defaultDraft } = prepareSchema(schema)
  const validator = new Validator(root, { defaultDraft })
  // The subschemas that apply to the value itself, as opposed to its children.
  const applicable = new Set([root])
  for (const subschema of applicable) {
    const { allOf, anyOf, oneOf, dependentSchemas = {}, $ref, $dynamicRef } = subschema
    const targets = [$ref, $dynamicRef].map((uri) => uri && validator.resolve(uri, subschema))
    const children = [allOf, anyOf, oneOf, subschema.then, subschema.else, Object.values(dependentSchemas), targets]
    for (const child of children.flat()) if (isRecord(child)) applicable.add(child)
  }
  const subschemas = [...applicable]
  const isOpen = (part: SchemaObject) =>
    part.additionalProperties || part.unevaluatedProperties || part.patternProperties
  if (subschemas.some(isOpen) || !subschemas.some(({ properties }) => properties)) return undefined
  return new Set(subschemas.flatMap(({ properties = {}, required = [] }) => [...Object.keys(properties), ...required]))
}

/**
 * Compiles a schema whose author is not trusted. The returned function delegates every pattern to
 * `matches`. It returns the errors of a value, and throws if the value cannot be checked within the limits.
 */
export function compileGuardedCheck(schema: SchemaObject, { shortCircuit }: { readonly shortCircuit: boolean }) {
  const { root, subschemas, defaultDraft } = prepareSchema(schema)
  const withUniqueItems = subschemas.filter(({ uniqueItems }) => uniqueItems)
  // The validator's "url" is not a standard format, and its expression backtracks.
  for (const subschema of subschemas) if (subschema.format === "url") subschema.format = "uri"

  return (value: unknown, matches: Matches): OutputUnit[] => {
    const comparesPairs = withUniqueItems.length > 0 && mustComparePairs(value)
    for (const subschema of withUniqueItems) subschema.uniqueItems = comparesPairs
    const maxEvaluations = BASE_EVALUATIONS + EVALUATIONS_PER_ELEMENT * countElements(value)
    const regExp = (pattern: string) => ({ test: (text: string) => matches(pattern, text) })
    try {
      return new Validator(root, { defaultDraft, shortCircuit, maxEvaluations, regExp }).validate(value).errors
    } catch (thrown) {
      throw thrown instanceof MaxEvaluationsError ? new Error("the schema follows too many references") : thrown
    }
  }
}

const countElements = (value: unknown): number =>
  Array.isArray(value) || isRecord(value)
    ? Object.values(value).reduce((count: number, element) => count + countElements(element), 1)
    : 1

/** False if no array in `value` has a duplicate, which is quick to check. Throws if there are over `MAX_PAIRS` pairs. */
function mustComparePairs(value: unknown): boolean {
  const arrays = listArrays(value)
  if (arrays.every((array) => new Set(array.map(canonicalJson)).size === array.length)) return false
  if (arrays.reduce((pairCount, { length }) => pairCount + length ** 2, 0) <= MAX_PAIRS) return true
  throw new Error('the value has an array with duplicates, and is too long to be checked for "uniqueItems"')
}

function listArrays(value: unknown): unknown[][] {
  if (typeof value !== "object" || value === null) return []
  return [...(Array.isArray(value) ? [value] : []), ...Object.values(value).flatMap(listArrays)]
}
