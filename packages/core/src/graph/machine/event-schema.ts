import * as Predicate from "effect/Predicate"
import { getErrorMessage } from "../../values/errors.ts"
import { listSchemaProblems } from "../../values/json-schema.ts"
import { listSubschemas } from "../../values/subschemas.ts"

const jsonTypes: readonly unknown[] = ["string", "number", "integer", "boolean", "object", "array", "null"]

const isSchema = (value: unknown) => Predicate.isObject(value) || Predicate.isBoolean(value)
const isArrayOf = (isItem: (item: unknown) => boolean) => (value: unknown) =>
  Array.isArray(value) && value.every(isItem)

/** Keywords that the validator would misread in silence if their value had the wrong shape. */
const keywordShapes: readonly [keywords: string[], expected: string, isValid: (value: unknown) => boolean][] = [
  [["type"], `one of ${jsonTypes.join(", ")}`, (value) => [value].flat().every((type) => jsonTypes.includes(type))],
  [["required"], "an array of names", isArrayOf(Predicate.isString)],
  [["enum"], "an array", Array.isArray],
  [["allOf", "anyOf", "oneOf", "prefixItems"], "an array of schemas", isArrayOf(isSchema)],
  [["items"], "a schema", (value) => [value].flat().every(isSchema)],
  [["additionalProperties", "not", "if", "then", "else"], "a schema", isSchema],
  [
    ["properties"],
    "an object of schemas",
    (value) => Predicate.isObject(value) && Object.values(value).every(isSchema),
  ],
  [["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"], "a number", Predicate.isNumber],
  [["pattern"], "a regular expression", isPattern],
  [
    ["patternProperties"],
    "an object of schemas whose keys are regular expressions",
    (value) =>
      Predicate.isObject(value) && Object.entries(value).every(([key, schema]) => isPattern(key) && isSchema(schema)),
  ],
]

/** What is wrong with an event's schema, each as the end of a sentence that starts with the schema. */
export function listEventSchemaProblems(text: string): string[] {
  try {
    const root: unknown = JSON.parse(text)
    if (!Predicate.isObject(root)) throw new Error("expected an object")
    const shapeProblems = listSubschemas(root).flatMap((subschema) =>
      keywordShapes.flatMap(([keywords, expected, isValid]) =>
        keywords
          .filter((keyword) => subschema[keyword] !== undefined && !isValid(subschema[keyword]))
          .map((keyword) => `has ${JSON.stringify(subschema[keyword])} for "${keyword}", which must be ${expected}`),
      ),
    )
    return [...shapeProblems, ...listSchemaProblems(root)]
  } catch (error) {
    return [`is not valid JSON Schema: ${getErrorMessage(error)}`]
  }
}

function isPattern(value: unknown): boolean {
  try {
    return typeof value === "string" && Predicate.isRegExp(new RegExp(value, "u"))
  } catch {
    return false
  }
}
