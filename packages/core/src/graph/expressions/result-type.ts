import type { SyntaxNode } from "./syntax.ts"

const TYPES_BY_OPERATOR: Readonly<Record<string, string>> = {
  ...Object.fromEntries(["+", "-", "*", "/", "%"].map((operator) => [operator, "a number"])),
  "&": "a string",
  "[": "a list",
  "{": "an object",
}
const TYPES_BY_FUNCTION: Readonly<Record<string, string>> = {
  ...Object.fromEntries(
    "count length sum max min average number abs floor ceil round random millis"
      .split(" ")
      .map((name) => [name, "a number"]),
  ),
  ...Object.fromEntries(
    "string join trim lowercase uppercase substring now".split(" ").map((name) => [name, "a string"]),
  ),
}

/** What an expression yields, if its syntax shows that this is never a boolean. */
export function findNonBooleanType(node: SyntaxNode): string | undefined {
  if (node.predicate || node.stages) return undefined
  switch (node.type) {
    case "number":
    case "string":
      return `a ${node.type}`
    case "value":
      return node.value === null ? "null" : undefined
    case "variable":
      return node.value === "index" ? "a number" : undefined
    case "lambda":
      return "a function"
    case "binary":
    case "unary":
      return TYPES_BY_OPERATOR[node.value as string]
    case "function":
      return node.procedure.type === "variable" ? TYPES_BY_FUNCTION[node.procedure.value] : undefined
    case "block":
      // An earlier expression of a block may rebind any name.
      return node.expressions.length === 1 ? findNonBooleanType(node.expressions[0]) : undefined
    case "condition":
      return findNonBooleanType(node.then) ?? (node.else ? findNonBooleanType(node.else) : "no value")
    default:
      return undefined
  }
}
