// Which nodes of the tree are on screen, given the filter and what is folded.
import type { TraceNode } from "./tree.ts"

export const STATUS_FILTERS = ["all", "failed", "waiting", "retried"] as const

export interface TraceFilter {
  readonly text: string
  readonly status: (typeof STATUS_FILTERS)[number]
}

export interface Row {
  readonly node: TraceNode
  readonly depth: number
  /** Its index among its visible siblings, and their number. */
  readonly position: number
  readonly siblingCount: number
  /** `undefined` if it has nothing to expand. */
  readonly isExpanded: boolean | undefined
}

/** The rows that the user has folded or expanded, by id, and the state of all others if that was set too. */
export interface Folding {
  readonly byId: ReadonlyMap<string, boolean>
  readonly expandsAll?: boolean | undefined
}

export const isFiltering = ({ text, status }: TraceFilter) => status !== "all" || text.trim() !== ""

/** A failed attempt was followed by another, so it is no failure of its own. */
export const isFailure = ({ status, spanKind, tone }: TraceNode) =>
  spanKind !== "attempt" && (status === "failed" || (spanKind === "child" && tone === "danger"))

/** Keeps the matching nodes and their ancestors, expanded. A match without matches under it keeps all its children. */
export function filterTree(nodes: readonly TraceNode[], filter: TraceFilter): readonly TraceNode[] {
  if (!isFiltering(filter)) return nodes
  const text = filter.text.trim().toLowerCase()
  const hasStatus = {
    all: () => true,
    failed: isFailure,
    waiting: ({ status }: TraceNode) => status === "waiting",
    retried: ({ spanKind }: TraceNode) => spanKind === "attempt",
  }[filter.status]
  const filterNodes = (siblings: readonly TraceNode[]): TraceNode[] =>
    siblings.flatMap((node) => {
      const children = filterNodes(node.children)
      if (children.length > 0) return { ...node, children, startsExpanded: true }
      const matches = hasStatus(node) && `${node.label}\n${node.detail ?? ""}`.toLowerCase().includes(text)
      return matches ? { ...node, startsExpanded: false } : []
    })
  return filterNodes(nodes)
}

export function flattenTree(roots: readonly TraceNode[], { byId, expandsAll }: Folding): Row[] {
  const rows: Row[] = []
  function addRows(siblings: readonly TraceNode[], depth: number) {
    for (const [position, node] of siblings.entries()) {
      // Expanding all rows loads no child run, since there may be thousands.
      const commonState = expandsAll && node.childRunId && node.children.length === 0 ? undefined : expandsAll
      const isExpandable = node.children.length > 0 || node.childRunId !== undefined
      const isExpanded = isExpandable ? (byId.get(node.id) ?? commonState ?? node.startsExpanded) : undefined
      rows.push({ node, depth, position, siblingCount: siblings.length, isExpanded })
      if (isExpanded) addRows(node.children, depth + 1)
    }
  }
  addRows(roots, 0)
  return rows
}

/** Each node that matches and has no match under it, preceded by its ancestors, in the order of the rows. */
export function listInnermostMatches(
  roots: readonly TraceNode[],
  matches: (node: TraceNode) => boolean,
): TraceNode[][] {
  const found: TraceNode[][] = []
  const ancestors: TraceNode[] = []
  function visitNode(node: TraceNode) {
    const countBefore = found.length
    ancestors.push(node)
    for (const child of node.children) visitNode(child)
    if (found.length === countBefore && matches(node)) found.push([...ancestors])
    ancestors.pop()
  }
  for (const root of roots) visitNode(root)
  return found
}
