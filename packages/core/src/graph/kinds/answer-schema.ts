import { listPatternProblems } from "../expressions/patterns.ts"
import type { JsonSchema } from "../../values/host-schema.ts"
import { listSchemaProblems } from "../../values/json-schema.ts"

/** One sentence for each reason why no answer can be validated against `schema`. */
export const listAnswerSchemaProblems = (schema: JsonSchema): string[] => [
  ...listPatternProblems(schema),
  ...listSchemaProblems(schema).map((problem) => `the schema ${problem}.`),
]
