import * as Effect from "effect/Effect"
import { NodeError } from "../../values/errors.ts"
import { resolveBinding, resolveSourceOrInput } from "../../graph/bindings.ts"
import type { BranchResult } from "../../graph/decisions.ts"
import { listConditions, takesOperand } from "../../graph/kinds/branch.ts"
import { summarizeValue, compare, equals } from "../../values/compare.ts"
import type { NodeRunner, NodeTask } from "../driver/NodeRunners.ts"

/** A runner that passes its input on. It calls `decide` only if the run has no stored decision for the step. */
const createDecisionRunner =
  <K extends "branch" | "switch">(decide: (task: NodeTask<K>) => BranchResult): NodeRunner<K> =>
  (task) => {
    const stored = task.run.spec.decisions?.get(task.step.path)
    if (stored?.error !== undefined) return Effect.fail(new NodeError({ message: stored.error }))
    return Effect.succeed({ output: task.input, branchResult: stored?.branchResult ?? decide(task) })
  }

/** Evaluation stops at the first comparison that determines the result, so an earlier one can guard a later one. */
export const runBranch = createDecisionRunner<"branch">(({ node: { config }, input, outputs }) => {
  const reasons: string[] = []
  const evaluateCondition = ({ source, operator, value }: ReturnType<typeof listConditions>[number]) => {
    const subject = resolveSourceOrInput(source, input, outputs)
    const operand = value && takesOperand(operator) ? resolveBinding(value, outputs) : undefined
    const isTrue = compare(subject, operator, operand)
    const operandText = takesOperand(operator) ? ` ${summarizeValue(operand)}` : ""
    reasons.push(`${summarizeValue(subject)} ${operator}${operandText} is ${isTrue}`)
    return isTrue
  }
  const isTrue = listConditions(config)[config.combinator === "or" ? "some" : "every"](evaluateCondition)
  return { result: isTrue ? "yes" : "no", reasoning: reasons.join("; ") }
})

export const runSwitch = createDecisionRunner<"switch">(({ node: { config }, input, outputs }) => {
  const subject = resolveSourceOrInput(config.source, input, outputs)
  const match = config.cases.find(({ value }) => equals(subject, resolveBinding(value, outputs)))
  return {
    result: match?.key ?? "else",
    reasoning: `${summarizeValue(subject)} matches ${match ? `case ${match.key}` : "no case"}`,
  }
})
