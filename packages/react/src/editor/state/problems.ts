import { useDeferredValue, useMemo } from "react"
import { collectGraphIssues, type GraphCatalog, type GraphIssue } from "weft-sdk/graph"
import { type Graph, getSubgraph } from "../../graph/model.ts"
import type { Mark } from "../../canvas/NodeCard.tsx"
import { pluralize, toSentenceCase } from "../../kit/format.ts"
import { formatMessage } from "../../kit/messages.ts"
import { collectNodeIds } from "./edits.ts"

/** Validates a draft with core's validator. The value is deferred, so that validation never blocks typing. */
export function useProblems(root: Graph, catalog: GraphCatalog): GraphIssue[] {
  const graph = useDeferredValue(root)
  return useMemo(
    () =>
      collectGraphIssues(graph, catalog).map((issue) => ({ ...issue, message: formatMessage(issue.message, graph) })),
    [graph, catalog],
  )
}

/** Returns the issue's message without the node name. */
export const formatIssue = ({ message }: GraphIssue) =>
  message.replace(/^Node ".*?[")]: /s, "").replace(/^\w/, toSentenceCase)

/** An iteration's mark includes the problems in its subgraph. */
export function buildProblemMarks(graph: Graph, problems: readonly GraphIssue[]): Map<string, Mark> {
  const byNode = Map.groupBy(problems, ({ nodeId }) => nodeId)
  const marks = new Map<string, Mark>()
  for (const node of graph.nodes) {
    const own = [node.id, ...collectNodeIds(getSubgraph(node))].flatMap((id) => byNode.get(id) ?? [])
    const tone = own.some(({ severity }) => severity === "error") ? "danger" : "warning"
    if (own.length > 0)
      marks.set(node.id, { tone, text: pluralize(own.length, "problem"), detail: own.map(formatIssue).join("\n") })
  }
  return marks
}
