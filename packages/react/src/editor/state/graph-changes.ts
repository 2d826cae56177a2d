// What differs between two graphs, apart from their layout.
import type { GraphEdge } from "weft-sdk/graph"
import { listSettingChanges, type Names, type SettingChange } from "../../drafts/setting-changes.ts"
import { isSameJson } from "../../drafts/source.ts"
import { findNode, getSubgraph, type Graph, isErrorEdge, type Node } from "../../graph/model.ts"
import { listOutlets } from "../../kinds/kinds.tsx"
import { listAllNodes } from "./edits.ts"

export type ChangeType = "Added" | "Changed" | "Removed"

export interface NodeChange {
  readonly type: ChangeType
  readonly node: Node
  /** The labels of the nodes that contain it, outermost first. */
  readonly parentLabels: readonly string[]
  readonly settings: readonly SettingChange[]
}

export interface GraphChanges {
  readonly nodes: NodeChange[]
  readonly edges: { readonly type: ChangeType; readonly description: string }[]
}

export const getEdgeKey = ({ source, target, condition, on }: GraphEdge) =>
  JSON.stringify([source, target, condition, on])

/** The edges into each node. Their order is that of an aggregate's result. */
const groupIncoming = ({ edges }: Graph) => Map.groupBy(edges, ({ target }) => target)
const joinEdgeKeys = (edges: readonly GraphEdge[] = []) => edges.map(getEdgeKey).join()

function getSettings({ label, config, execution, informUser }: Node) {
  const { subgraph: _subgraph, width: _width, height: _height, ...own } = config as Record<string, unknown>
  // A policy's `timeoutMs` is not the config's.
  return [
    { label, ...own },
    { ...execution, informUser },
  ] as const
}

/** For a node, the last node that was found to have the same settings. An edit leaves most nodes as they were. */
const equivalentNodes = new WeakMap<Node, Node>()

function isEquivalentNode(left: Node | undefined, right: Node): boolean {
  if (!left || left.kind !== right.kind) return false
  if (left === right || equivalentNodes.get(right) === left) return true
  const isSame =
    isSameJson(getSettings(left), getSettings(right)) && isEquivalentGraph(getSubgraph(left), getSubgraph(right))
  if (isSame) equivalentNodes.set(right, left)
  return isSame
}

const equivalentEdges = new WeakMap<Graph["edges"], Graph["edges"]>()

export function isEquivalentGraph(left: Graph, right: Graph): boolean {
  if (left.nodes.length !== right.nodes.length || left.edges.length !== right.edges.length) return false
  const leftNodes = new Map(left.nodes.map((node) => [node.id, node]))
  if (!right.nodes.every((node) => isEquivalentNode(leftNodes.get(node.id), node))) return false
  if (equivalentEdges.get(right.edges) === left.edges) return true
  const leftIncoming = groupIncoming(left)
  const isSame = [...groupIncoming(right)].every(
    ([id, edges]) => joinEdgeKeys(edges) === joinEdgeKeys(leftIncoming.get(id)),
  )
  if (isSame) equivalentEdges.set(right.edges, left.edges)
  return isSame
}

/** Whether a node that both graphs have differs in its settings or in its subgraph. */
export const hasNodeChanged = (before: Node, after: Node) => !isEquivalentNode(before, after)

export function listGraphChanges(oldRoot: Graph, newRoot: Graph, getName: Names["getName"]): GraphChanges {
  const labels = new Map(
    [oldRoot, newRoot].flatMap((root) => listAllNodes(root).map(({ node }) => [node.id, node.label])),
  )
  const names: Names = { getName, getNodeLabel: (id) => labels.get(id) }
  const getLabel = (id: string) => labels.get(id) ?? "A deleted node"
  const changes: GraphChanges = { nodes: [], edges: [] }

  function describeEdge(graph: Graph, edge: GraphEdge) {
    const source = edge.condition === null || isErrorEdge(edge) ? undefined : findNode(graph, edge.source)
    const label = source && listOutlets(source).find(({ condition }) => condition === edge.condition)?.label
    const outlet = [
      isErrorEdge(edge) && "if it fails",
      edge.condition !== null && `on “${label || edge.condition}”`,
    ].filter(Boolean)
    return `${getLabel(edge.source)} → ${getLabel(edge.target)}${outlet.length > 0 ? `, ${outlet.join(" ")}` : ""}`
  }

  function compareEdges(before: Graph, after: Graph) {
    const [oldKeys, newKeys] = [before, after].map(({ edges }) => new Set(edges.map(getEdgeKey)))
    for (const edge of after.edges)
      if (!oldKeys!.has(getEdgeKey(edge))) changes.edges.push({ type: "Added", description: describeEdge(after, edge) })
    for (const edge of before.edges)
      if (!newKeys!.has(getEdgeKey(edge)))
        changes.edges.push({ type: "Removed", description: describeEdge(before, edge) })
    const oldIncoming = groupIncoming(before)
    for (const [id, edges] of groupIncoming(after)) {
      const kept = edges.filter((edge) => oldKeys!.has(getEdgeKey(edge)))
      if (joinEdgeKeys(kept) !== joinEdgeKeys(oldIncoming.get(id)?.filter((edge) => newKeys!.has(getEdgeKey(edge)))))
        changes.edges.push({ type: "Changed", description: `The order of the connections to ${getLabel(id)}` })
    }
  }

  function compareLevel(before: Graph, after: Graph, parentLabels: readonly string[]) {
    const unmatched = new Set(before.nodes)
    const oldNodes = new Map(before.nodes.map((node) => [node.id, node]))
    for (const node of after.nodes) {
      const old = oldNodes.get(node.id)?.kind === node.kind ? oldNodes.get(node.id) : undefined
      if (old) unmatched.delete(old)
      if (isEquivalentNode(old, node)) continue
      const [oldConfig, oldPolicy] = old ? getSettings(old) : [{ label: node.label }, {}]
      const [config, policy] = getSettings(node)
      const settings = [
        ...listSettingChanges(oldConfig, config, names, node.kind),
        ...listSettingChanges(oldPolicy, policy, names),
      ]
      if (!old || settings.length > 0)
        changes.nodes.push({ type: old ? "Changed" : "Added", node, parentLabels, settings })
      compareLevel(getSubgraph(old), getSubgraph(node), [...parentLabels, node.label])
    }
    for (const node of unmatched) changes.nodes.push({ type: "Removed", node, parentLabels, settings: [] })
    compareEdges(before, after)
  }

  compareLevel(oldRoot, newRoot, [])
  return changes
}
