// The changes that an author can make to a graph, as pure functions.
import { findExclusiveMerges, type GraphEdge, type NodeKind } from "weft-sdk/graph"
import { findUnusedName } from "../../forms/lists.tsx"
import { ensurePositions } from "../../canvas/layout.ts"
import type { Point } from "../../canvas/rects.ts"
import { type Graph, type Node, findNode, isErrorEdge, getSubgraph } from "../../graph/model.ts"
import { getKindEntry, KINDS, listOutlets } from "../../kinds/kinds.tsx"
import { listRefs, mapRefs } from "./refs.ts"

/** Returns the subgraph of nested iterations. `iterationIds` lists their ids, outermost first. */
export const getGraphAtPath = (root: Graph, iterationIds: readonly string[]): Graph =>
  iterationIds.reduce((graph, id) => ensurePositions(getSubgraph(findNode(graph, id))), root)

export function updateGraphAtPath(
  graph: Graph,
  [id, ...rest]: readonly string[],
  change: (graph: Graph) => Graph,
): Graph {
  if (id === undefined) return change(graph)
  const iteration = findNode(graph, id)
  if (!iteration) return graph
  return replaceNode(graph, {
    ...iteration,
    config: { ...iteration.config, subgraph: updateGraphAtPath(getGraphAtPath(graph, [id]), rest, change) },
  } as Node)
}

/** Each node at any depth, with the ids of its enclosing iterations. */
export const listAllNodes = (
  graph: Graph,
  iterationIds: readonly string[] = [],
): { node: Node; iterationIds: readonly string[] }[] =>
  graph.nodes.flatMap((node) => [
    { node, iterationIds },
    ...listAllNodes(getSubgraph(node), [...iterationIds, node.id]),
  ])

export const collectNodeIds = (root: Graph) => new Set(listAllNodes(root).map(({ node }) => node.id))

const listRetiredIds = ({ retiredNodeIds }: Graph) =>
  Array.isArray(retiredNodeIds) ? (retiredNodeIds as string[]) : []

/** The ids that a new node must not get, or it would inherit another's readers. A draft may come with dangling refs. */
export const collectTakenIds = (root: Graph) =>
  new Set([...collectNodeIds(root), ...listRetiredIds(root), ...listRefs(root).map(({ ref }) => ref.nodeId)])

/** Records in `next` the ids that `previous` or an earlier state has taken, and that none of its nodes has. */
export function retireNodeIds(previous: Graph, next: Graph): Graph {
  const knownIds = new Set([...listRetiredIds(next), ...collectTakenIds(previous)])
  const retiredIds = knownIds.difference(collectNodeIds(next))
  if (retiredIds.symmetricDifference(new Set(listRetiredIds(next))).size === 0) return next
  return { ...next, retiredNodeIds: retiredIds.size > 0 ? [...retiredIds] : undefined }
}

function reserveId(prefix: string, taken: Set<string>): string {
  const id = findUnusedName(prefix, (name) => taken.has(name))
  taken.add(id)
  return id
}

/** Removing a switch case also removes its edges. */
export function replaceNode(graph: Graph, node: Node): Graph {
  const listConditions = (of: Node | undefined) =>
    of && getKindEntry(of.kind).removesEdgesWithOutlet ? listOutlets(of).map(({ condition }) => condition) : []
  const removed = new Set(listConditions(findNode(graph, node.id))).difference(new Set(listConditions(node)))
  return {
    ...graph,
    nodes: graph.nodes.map((other) => (other.id === node.id ? node : other)),
    edges: graph.edges.filter((edge) => edge.source !== node.id || isErrorEdge(edge) || !removed.has(edge.condition)),
  }
}

export function findAncestors(graph: Graph, id: string): Set<string> {
  const incoming = Map.groupBy(graph.edges, ({ target }) => target)
  const found = new Set([id])
  for (const next of found) for (const { source } of incoming.get(next) ?? []) found.add(source)
  found.delete(id)
  return found
}

type Link = Omit<GraphEdge, "id">

export function canConnect(graph: Graph, { source, target, condition, on }: Link): boolean {
  const kind = findNode(graph, target)?.kind
  const exists = graph.edges.some(
    (edge) => edge.source === source && edge.target === target && edge.condition === condition && edge.on === on,
  )
  return (
    source !== target && kind !== "trigger" && kind !== "note" && !exists && !findAncestors(graph, source).has(target)
  )
}

export function connectNodes(graph: Graph, link: Link): Graph {
  if (!canConnect(graph, link)) return graph
  // An error edge replaces `continueOnError`, and a node may not have both.
  const isReplaced = (node: Node) => isErrorEdge(link) && node.id === link.source && node.execution?.continueOnError
  return {
    ...graph,
    nodes: graph.nodes.map((node) => (isReplaced(node) ? withExecution(node, { continueOnError: undefined }) : node)),
    edges: [...graph.edges, { ...link, id: reserveId("e", new Set(graph.edges.map(({ id }) => id))) }],
  }
}

/** Changes some of a node's `execution`. A setting that is undefined is removed, and so is an empty `execution`. */
function withExecution(node: Node, changes: Node["execution"]): Node {
  const settings = Object.entries({ ...node.execution, ...changes }).filter(([, value]) => value !== undefined)
  return { ...node, execution: settings.length > 0 ? Object.fromEntries(settings) : undefined }
}

/**
 * Sets `join: "any"` where exclusive branches merge in `after`, and clears it where they did only in `before`. An
 * author's own `join` on parallel branches stays.
 */
export function updateJoins(before: Graph, after: Graph): Graph {
  const [oldMerges, merges] = [findExclusiveMerges(before), findExclusiveMerges(after)]
  const update = (node: Node) => {
    const join = merges.has(node.id) ? "any" : oldMerges.has(node.id) ? undefined : node.execution?.join
    return join === node.execution?.join ? node : withExecution(node, { join })
  }
  return oldMerges.size + merges.size === 0 ? after : { ...after, nodes: after.nodes.map(update) }
}

export const setEdgeCondition = (graph: Graph, id: string, condition: string | null): Graph => ({
  ...graph,
  edges: graph.edges.map((edge) => (edge.id === id ? { ...edge, condition } : edge)),
})

export const removeNodes = (graph: Graph, isRemoved: (id: string) => boolean): Graph => ({
  ...graph,
  nodes: graph.nodes.filter(({ id }) => !isRemoved(id)),
  edges: graph.edges.filter(({ source, target }) => !isRemoved(source) && !isRemoved(target)),
})

export const removeEdges = (graph: Graph, isRemoved: (id: string) => boolean): Graph => ({
  ...graph,
  edges: graph.edges.filter(({ id }) => !isRemoved(id)),
})

export function createNode(kind: NodeKind, position: Point, taken: Set<string>, modelId: string | undefined): Node {
  const id = reserveId(kind, taken)
  const { name, createConfig } = KINDS[kind]
  const config = createConfig?.({ modelId, reserveId: (prefix) => reserveId(prefix, taken) }) ?? {}
  return { id, kind, label: `${name} ${id.slice(kind.length)}`.trim(), position, config } as Node
}

/** Inserts a node into an edge, whose target then follows the node's `outlet`. */
export function insertIntoEdge(graph: Graph, edge: GraphEdge, node: Node, outlet: string | null): Graph {
  const edges = graph.edges.map((other) => (other === edge ? { ...edge, target: node.id } : other))
  return connectNodes(
    { ...graph, nodes: [...graph.nodes, node], edges },
    { source: node.id, target: edge.target, condition: outlet },
  )
}

/**
 * A copy of some nodes under new ids. Their edges and refs to each other follow them. If `part` is from another
 * workflow, its other refs get ids that no node has: there, the same id is an unrelated node.
 */
export function copyGraph(part: Graph, taken: Set<string>, isForeign: boolean): Graph {
  const readIds = new Set(listRefs(part).map(({ ref }) => ref.nodeId))
  const oldIds = isForeign ? collectNodeIds(part).union(readIds) : collectNodeIds(part)
  const unavailable = isForeign ? taken : taken.union(readIds)
  const ids = new Map([...oldIds].map((id) => [id, reserveId(id.replace(/(?<=\D)\d+$/, ""), unavailable)]))
  const getNewId = (id: string) => ids.get(id) ?? id
  const rename = (graph: Graph): Graph => ({
    ...graph,
    nodes: graph.nodes.map((node) => {
      const config = "subgraph" in node.config ? { ...node.config, subgraph: rename(getSubgraph(node)) } : node.config
      return { ...node, id: getNewId(node.id), config } as Node
    }),
    edges: graph.edges.map((edge) => ({ ...edge, source: getNewId(edge.source), target: getNewId(edge.target) })),
  })
  return rename(mapRefs(part, (ref) => ({ ...ref, nodeId: getNewId(ref.nodeId) })))
}
