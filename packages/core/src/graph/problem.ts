import type { Problem } from "../values/errors.ts"

interface Named {
  readonly id: string
  readonly label: string
}

const MAX_QUOTE_LENGTH = 500

/** Shortens what a message quotes: a thousand problems may each repeat it. */
export const truncateText = (text: string) =>
  text.length > MAX_QUOTE_LENGTH ? `${text.slice(0, MAX_QUOTE_LENGTH).toWellFormed()}...` : text

/** A node as its author knows it: by its label, with the id when they differ. */
export const formatNodeName = ({ id, label }: Named) =>
  label === id ? `"${truncateText(id)}"` : `"${truncateText(label)}" (${truncateText(id)})`

/** `within` names the enclosing iteration, or is empty at the top. */
export const createProblem = (node: Named, within: string, message: string, field?: string): Problem => ({
  message: `Node ${formatNodeName(node)}${within}: ${message}`,
  nodeId: truncateText(node.id),
  nodeLabel: truncateText(node.label),
  ...(field && { field }),
})
