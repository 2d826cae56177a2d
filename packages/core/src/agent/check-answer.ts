import type { OutputUnit } from "@cfworker/json-schema"
import { compileLinearTest } from "../graph/expressions/LinearRegExp.ts"
import type { JsonSchema } from "../values/host-schema.ts"
import { compileGuardedCheck, type Matches } from "../values/json-schema.ts"

/** For all the patterns of one answer. The check cannot pause, so this bounds how long other runs wait for it. */
const MAX_STEPS = 500_000

/** What is wrong with a model's answer. An author wrote the schema, so none of its patterns may backtrack. */
export function listAnswerErrors(schema: JsonSchema, answer: unknown): OutputUnit[] {
  const compiled = new Map<string, (text: string) => boolean>()
  let steps = 0
  const chargeSteps = (stepCount: number) => {
    if ((steps += stepCount) > MAX_STEPS) throw new Error("the answer is too long for the patterns in its schema")
  }
  const matches: Matches = (pattern, text) =>
    compiled.getOrInsertComputed(pattern, () => compileLinearTest(pattern, chargeSteps))(text)
  return compileGuardedCheck(schema, { shortCircuit: false })(answer, matches)
}
