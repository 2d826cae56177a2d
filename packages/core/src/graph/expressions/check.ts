// What is wrong with an expression, whatever its input. It loads JSONata, so the engine imports it on demand.
import jsonata from "jsonata"
import { getErrorMessage } from "../../values/errors.ts"
import { findNonBooleanType } from "./result-type.ts"
import type { SyntaxNode } from "./syntax.ts"

/** `field` names the expression in the message. */
export function findExpressionProblem(
  expression: string,
  field: string,
  { isCondition = false } = {},
): string | undefined {
  let syntax: SyntaxNode
  try {
    syntax = jsonata(expression).ast()
  } catch (thrown) {
    return `${field} is not valid: ${getErrorMessage(thrown)}.`
  }
  const type = isCondition && findNonBooleanType(syntax)
  return type ? `${field} must be true or false, and gives ${type}. Write a comparison.` : undefined
}
