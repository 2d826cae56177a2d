import * as Effect from "effect/Effect"
import { canonicalJson, formatPreview, readPath } from "#internal/core"
import type { CheckResult, EvalCheck, EvalRow, Verdict } from "./format.ts"
import { compilePattern } from "./patterns.ts"
import type { Evidence } from "./evidence.ts"

type Comparison = Extract<EvalCheck, { match: string }>
type Finding = Omit<CheckResult, "check">

const found = (passes: boolean, reason: string): Finding => ({ status: passes ? "pass" : "fail", reason })
const toText = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""))
const isEqual = (a: unknown, b: unknown) => canonicalJson(a) === canonicalJson(b)

function createMatcher({ match, value }: Comparison): Effect.Effect<(actual: unknown) => boolean, string> {
  if (match === "regex") return Effect.map(compilePattern(value), (test) => (actual) => test(toText(actual)))
  if (match !== "contains") return Effect.succeed((actual) => isEqual(actual, value))
  return Effect.succeed((actual) =>
    Array.isArray(actual) ? actual.some((item) => isEqual(item, value)) : toText(actual).includes(toText(value)),
  )
}

const VERBS = { equals: "equal", jsonpath: "equal", contains: "contain", regex: "match" }

/** Passes if any of the candidates matches. A path that leads nowhere matches nothing. */
function compare(check: Comparison, candidates: readonly unknown[], subject: string, ifNone = "") {
  const { path = "", match, value } = check
  const values = candidates.map((candidate) => readPath(candidate, path))
  return Effect.match(createMatcher(check), {
    onFailure: (reason): Finding => ({ status: "error", reason }),
    onSuccess(test) {
      if (values.length === 0) return found(false, ifNone)
      const hit = values.find((actual) => actual !== undefined && test(actual))
      const expected = `${subject}${path && ` at ${path}`} should ${VERBS[match]} ${formatPreview(value)}`
      return found(hit !== undefined, `${expected}, and is ${formatPreview(hit === undefined ? values[0] : hit, 200)}.`)
    },
  })
}

/** Decides any check but a judge's. */
export function checkMechanically(
  check: Exclude<EvalCheck, { type: "llm_judge" }>,
  { output, steps, calls, isDenied }: Evidence,
): Effect.Effect<Finding> {
  if (check.type === "output_match") return compare(check, [output], "The result")
  if (check.type === "run_denied")
    return Effect.succeed(found(isDenied, `The run ${isDenied ? "was" : "was not"} stopped by a denial.`))
  if ("toolId" in check) {
    const { toolId } = check
    const args = calls.filter((call) => call.toolId === toolId).map((call) => call.args)
    const fact = `"${toolId}" was ${args.length > 0 ? "called" : "not called"}.`
    return check.type === "tool_called"
      ? Effect.succeed(found(args.length > 0 === check.called, fact))
      : compare(check, args, `The input of "${toolId}"`, fact)
  }
  const { nodeId } = check
  const inputs = steps.filter((step) => step.nodeId === nodeId).map((step) => step.input)
  const fact = `The node "${nodeId}" ${inputs.length > 0 ? "ran" : "did not run"}.`
  return check.type === "node_visited"
    ? Effect.succeed(found(inputs.length > 0 === check.visited, fact))
    : compare(check, inputs, `The input of "${nodeId}"`, fact)
}

export const NO_CHECKS = "The row has no checks."

/** A row's verdict. A check that broke is never taken for a pass: it leaves an error, unless the others settle the row. */
export function getVerdict(op: EvalRow["checks"]["op"], results: readonly CheckResult[]) {
  const has = (status: Verdict) => results.some((result) => result.status === status)
  const [settling, otherwise] = op === "and" ? (["fail", "pass"] as const) : (["pass", "fail"] as const)
  const status: Verdict = has(settling) ? settling : has("error") || results.length === 0 ? "error" : otherwise
  const judged = results.filter(({ check, status }) => check.type === "llm_judge" && status !== "error")
  const broken = results.find((result) => result.status === "error")
  return {
    status,
    score: judged.length > 0 ? judged.filter((result) => result.status === "pass").length / judged.length : null,
    error: status === "error" ? (broken?.reason ?? NO_CHECKS) : null,
  }
}
