// How the viewer names a step, and relates it to its node.
import type { WfStep } from "weft-sdk/client"
import type { GraphEdge } from "weft-sdk/graph"
import { toNodePath } from "#internal/core/values"
import { type Graph, getSubgraph, isErrorEdge, readGraph } from "../graph/model.ts"
import { formatMessage } from "../kit/messages.ts"
import type { LiveRun } from "../runs/useRun.ts"

export { getParent as getParentPath, isAtOrUnder, listPrefixes as listPathPrefixes } from "#internal/core/values"

interface NodeInfo {
  readonly label: string | undefined
  readonly errorEdges: readonly GraphEdge[]
}

function listNodes(graph: Graph, parentId = ""): [string, NodeInfo][] {
  const errorEdges = Map.groupBy(graph.edges.filter(isErrorEdge), ({ source }) => source)
  return graph.nodes.flatMap((node) => [
    [`${parentId}/${node.id}`, { label: node.label, errorEdges: errorEdges.get(node.id) ?? [] }],
    ...listNodes(getSubgraph(node), node.id),
  ])
}

const nodesByGraph = new WeakMap<object, ReadonlyMap<string, NodeInfo>>()

function findNodeInfo({ graph }: LiveRun, { parentNodeId, nodeId }: WfStep): NodeInfo | undefined {
  if (!graph) return undefined
  if (!nodesByGraph.has(graph)) nodesByGraph.set(graph, new Map(listNodes(readGraph(graph))))
  return nodesByGraph.get(graph)!.get(`${parentNodeId ?? ""}/${nodeId}`)
}

export const getStepLabel = (live: LiveRun, step: WfStep) => findNodeInfo(live, step)?.label ?? step.nodeId

/** The condition of the error edges that the failure of `step` followed, or `undefined` if it followed none. */
export const findErrorRoute = (live: LiveRun, step: WfStep) =>
  step.errorConditions?.find((tag) => findNodeInfo(live, step)?.errorEdges.some(({ condition }) => condition === tag))

export const isHandledFailure = (live: LiveRun, step: WfStep) =>
  step.status === "failed" && findErrorRoute(live, step) !== undefined

export const isPinnedStep = ({ pinnedNodePaths }: LiveRun, { path }: WfStep) =>
  !!pinnedNodePaths?.length && pinnedNodePaths.includes(toNodePath(path))

export const isSimulatedStep = ({ simulation }: LiveRun, { path }: WfStep) =>
  !!simulation && simulation.simulatedNodePaths.includes(toNodePath(path))

/** The numbers of the items that `path` lies in, as in `#3 › #1`. It is empty at the top level. */
export const formatItemNumbers = (path: string) =>
  path
    .split("/")
    .flatMap((segment, index) => (index % 2 === 1 ? `#${Number(segment) + 1}` : []))
    .join(" › ")

export const formatStepName = (live: LiveRun, step: WfStep) =>
  `${getStepLabel(live, step)} ${formatItemNumbers(step.path)}`.trimEnd()

export const formatStepError = (live: LiveRun, { error, nodeId }: WfStep) =>
  error ? formatMessage(error, live.graph ?? undefined, nodeId) : undefined
