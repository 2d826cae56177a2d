import jsonata from "jsonata"
import type { SyntaxNode } from "./syntax.ts"

/** Whether an expression ends in a filter. JSONata returns a filter's only match unwrapped, and no match as `undefined`. */
export const isFilterExpression = (source: string): boolean => isFilter(jsonata(source).ast() as SyntaxNode)

function isFilter(node: SyntaxNode | undefined): boolean {
  if (!node || node.group) return false
  const stages: SyntaxNode[] = node.stages ?? node.predicate ?? []
  const lastFilter = stages.findLast(({ type }) => type === "filter")
  // `rows[0]` selects one element by its index.
  if (lastFilter) return lastFilter.expr.type !== "number"
  if (node.type === "path") return node.steps.some(isFilter)
  if (node.type === "block") return isFilter(node.expressions.at(-1))
  if (node.type === "apply") return isFilter(node.rhs)
  return node.type === "function" && node.procedure.value === "filter"
}
