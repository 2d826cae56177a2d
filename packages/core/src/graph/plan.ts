import { listBindings } from "./bindings.ts"
import { getEdgeCondition, getJoin, isErrorEdge } from "./decisions.ts"
import type { Join } from "./kinds/descriptor.ts"
import { getSubgraph, type GraphNode, type NodeKind, type WorkflowGraph } from "./schema.ts"
import { findReplyingAgentIds } from "./thread-agents.ts"
import { findOutputAncestors, buildTopology, type Link } from "./topology.ts"
import type { Sliceable } from "../values/slices.ts"
import * as StepPath from "../values/StepPath.ts"

/** An edge with both its ends resolved. */
export interface PlanEdge {
  readonly index: number
  readonly from: PlanNode
  readonly to: PlanNode
  readonly condition: string | null
  /** Whether it is live if `from` fails, and only then. */
  readonly isError: boolean
}

/** A node with everything about it that can be worked out before a run. */
export interface PlanNode<K extends NodeKind = NodeKind> {
  readonly node: GraphNode<K>
  /** The node's index in a topological order: 0 for the trigger, rising along every edge. */
  readonly sequence: number
  /** The node's segment of a step path. */
  readonly segment: string
  /** Among nodes that are ready together, the lowest starts first. */
  readonly rank: number
  readonly join: Join
  /** Whether an Output reads it. */
  readonly isAnswer: boolean
  /** Whether its turns read and extend the run's thread. It has no effect in a subgraph. */
  readonly usesThread: boolean
  readonly incoming: PlanEdge[]
  readonly outgoing: PlanEdge[]
  readonly subplan: Plan | undefined
}

/** A valid graph, indexed so that a run does work only for the edges it touches. */
export interface Plan {
  readonly graph: WorkflowGraph
  /** By `sequence`. */
  readonly nodes: readonly PlanNode[]
  readonly byId: ReadonlyMap<string, PlanNode>
  readonly trigger: PlanNode<"trigger">
  /** Nodes with no way in, which never run. */
  readonly orphans: readonly PlanNode[]
}

/** The nodes whose values make up the result of an Output. */
function listReadNodeIds(output: GraphNode<"output">, incoming: readonly Link<GraphNode>[]): string[] {
  if (!output.config.source) return incoming.map(({ edge }) => edge.source)
  return listBindings(output).flatMap(([, binding]) => (binding.kind === "ref" ? binding.nodeId : []))
}

export function* buildPlan(graph: WorkflowGraph): Sliceable<Plan> {
  const topology = buildTopology(graph)
  yield graph.nodes.length
  const needed = findOutputAncestors(topology)
  const nodeIndexes = new Map(graph.nodes.map((node, i) => [node, i]))
  const answers = new Set(
    topology.sorted.flatMap(({ node, incoming }) => (node.kind === "output" ? listReadNodeIds(node, incoming) : [])),
  )
  const replyingIds = findReplyingAgentIds(topology, answers)

  const nodes: PlanNode[] = []
  for (const [sequence, vertex] of topology.sorted.entries()) {
    const { node } = vertex
    const subgraph = getSubgraph(node)
    const useThread = node.kind === "agent" ? node.config.useThread : undefined
    const priority = node.kind === "output" ? 0 : (needed.has(vertex) ? 1 : 2) + (node.execution?.background ? 2 : 0)
    nodes.push({
      node,
      sequence,
      segment: StepPath.toSegment(node.id),
      rank: priority * graph.nodes.length + nodeIndexes.get(node)!,
      join: getJoin(node),
      isAnswer: answers.has(node.id),
      usesThread: useThread ?? replyingIds.has(node.id),
      incoming: [],
      outgoing: [],
      subplan: subgraph && (yield* buildPlan(subgraph)),
    })
    yield 1
  }
  const byId = new Map(nodes.map((planned) => [planned.node.id, planned]))
  for (const [index, graphEdge] of graph.edges.entries()) {
    const from = byId.get(graphEdge.source)!
    const to = byId.get(graphEdge.target)!
    const edge = { index, condition: getEdgeCondition(from.node, graphEdge), isError: isErrorEdge(graphEdge), from, to }
    edge.from.outgoing.push(edge)
    edge.to.incoming.push(edge)
  }
  const orphans = nodes.filter(({ sequence, incoming }) => sequence > 0 && incoming.length === 0)
  return { graph, nodes, byId, orphans, trigger: nodes[0] as PlanNode<"trigger"> }
}

/** Every node of a graph and of its subgraphs. */
export function* iterateNodes(graph: WorkflowGraph): Generator<GraphNode> {
  for (const node of graph.nodes) {
    yield node
    const subgraph = getSubgraph(node)
    if (subgraph) yield* iterateNodes(subgraph)
  }
}

/** The node that a step path leads to. */
export function findNode(plan: Plan, path: string): PlanNode | undefined {
  const segmentEnd = path.indexOf("/")
  if (segmentEnd < 0) return plan.byId.get(StepPath.toNodeId(path))
  const planned = plan.byId.get(StepPath.toNodeId(path.slice(0, segmentEnd)))
  const itemEnd = path.indexOf("/", segmentEnd + 1)
  return planned?.subplan && itemEnd >= 0 ? findNode(planned.subplan, path.slice(itemEnd + 1)) : planned
}

/** The node that a step key belongs to, and the iterations and loops around it, outermost first. */
export function listEnclosingNodes(plan: Plan, key: string): PlanNode[] {
  const [segment = "", , ...rest] = StepPath.listSegments(key)
  const planned = plan.byId.get(StepPath.toNodeId(segment))
  if (!planned) return []
  return planned.subplan && rest.length > 0
    ? [planned, ...listEnclosingNodes(planned.subplan, rest.join("/"))]
    : [planned]
}
