// What a test run may change about a draft: where it stops, and which nodes take a pinned output.
import { GraphInvalidError } from "../values/errors.ts"
import { canonicalJson } from "../values/json.ts"
import * as StepPath from "../values/StepPath.ts"
import { getEdgeCondition, isErrorEdge, listDecisions } from "./decisions.ts"
import { type BrokenNode, decodeGraph, type DraftGraph, EDITED_NODES } from "./decode.ts"
import { formatNodeName } from "./problem.ts"
import { getDescriptor, getSubgraph, type GraphEdge, type GraphNode, NODE_KINDS, type NodeKind } from "./schema.ts"
import { buildTopology, type Vertex } from "./topology.ts"

type AnyNode = GraphNode | BrokenNode
/** A graph as its author wrote it, whose envelope `decodeGraph` has accepted. */
type WrittenGraph = { readonly nodes: readonly ({ readonly id?: string; readonly config?: object } | null)[] }

/** Whether a test run can pin a node of this kind. The other kinds only forward values, and are computed again. */
export function canPinKind(kind: string): boolean {
  const descriptor = NODE_KINDS.includes(kind as NodeKind) ? getDescriptor(kind as NodeKind) : undefined
  return descriptor?.createsOutput === true || descriptor?.pinnedDecision !== undefined
}

function listSettings(node: AnyNode): unknown {
  if (node.kind === "broken") return [node.id, null]
  const subgraph = getSubgraph(node)
  const steps = subgraph && [subgraph.nodes.map(listSettings), subgraph.edges.map((edge) => ({ ...edge, id: null }))]
  return [node.id, node.kind, { ...node.config, subgraph: steps }]
}

/** A string that changes with a node's config. Labels, positions and defaults that are written out do not affect it. */
export const getNodeFingerprint = (node: object) =>
  canonicalJson(decodeGraph({ nodes: [node] }, [], EDITED_NODES)?.nodes.map(listSettings) ?? null)

const END_ID = "test:end"
const NOT_REACHED_ID = "test:not-reached"

/** Whether `buildPartialGraph` added the Output `nodeId`. Its value is not the workflow's result. */
export const isPartialRunOutput = (nodeId: string) => nodeId === END_ID || nodeId === NOT_REACHED_ID

const createError = (message: string) => new GraphInvalidError({ message, problems: [{ message }] })
const getDraftSubgraph = (node: AnyNode) => (node.kind === "broken" ? node.subgraph : getSubgraph(node))

function findDraftNode(root: DraftGraph, nodePath: string, parameter: string): AnyNode {
  let graph: DraftGraph | undefined = root
  let node: AnyNode | undefined
  for (const nodeId of StepPath.listSegments(nodePath).map(StepPath.toNodeId)) {
    node = graph?.nodes.find(({ id }) => id === nodeId)
    graph = node && getDraftSubgraph(node)
  }
  if (!node) throw createError(`${parameter} names "${nodePath}", which is not the path of a node.`)
  return node
}

/**
 * Checks the node paths of a test run against the draft `json`, and returns the graph to run. With `stopAfter`, that
 * has only the node and its ancestors, so an unfinished node elsewhere does not stop it from compiling.
 */
export function prepareTestGraph(json: object, pinnedPaths: readonly string[], stopAfter: string | undefined): object {
  const draft = decodeGraph(json, [])
  // Compiling it reports why it cannot be read.
  if (!draft) return json
  for (const path of pinnedPaths) {
    const node = findDraftNode(draft, path, "pins")
    if (node.kind !== "broken" && !canPinKind(node.kind))
      throw createError(`pins names ${formatNodeName(node)}, but a ${node.kind} node has no output of its own to pin.`)
    if (stopAfter?.startsWith(`${path}/`))
      throw createError(`stopAfter names a node inside ${formatNodeName(node)}, which is pinned and would not run.`)
  }
  if (stopAfter === undefined) return json
  findDraftNode(draft, stopAfter, "stopAfter")
  return buildPartialGraph(json as WrittenGraph, draft, StepPath.listSegments(stopAfter).map(StepPath.toNodeId))
}

function buildPartialGraph(written: WrittenGraph, draft: DraftGraph, [nodeId, ...innerIds]: readonly string[]): object {
  const target = buildTopology(draft).byId.get(nodeId!)!
  const kept = new Set([target])
  for (const vertex of kept) for (const { from } of vertex.incoming) kept.add(from)
  if (![...kept].some(({ node }) => (node.kind === "broken" ? node.intended : node.kind) === "trigger"))
    throw createError(`${formatNodeName(target.node)} cannot run, because no path leads to it from the trigger.`)

  const keptIds = new Set([...kept].map(({ node }) => node.id))
  const exits = [...kept].flatMap((vertex) =>
    (vertex === target ? listTargetExits(vertex) : listAncestorExits(vertex, kept)).map((exit) => ({
      ...exit,
      source: vertex.node.id,
      target: vertex === target ? END_ID : NOT_REACHED_ID,
    })),
  )
  const outputs = [
    { id: END_ID, label: "End of the test" },
    { id: NOT_REACHED_ID, label: "Another path" },
  ].filter(({ id }) => exits.some((exit) => exit.target === id))
  const nodes = written.nodes
    .filter((node) => keptIds.has(node?.id ?? ""))
    .map((node) =>
      node!.id === nodeId && innerIds.length > 0
        ? { ...node, config: buildPartialConfig(node!.config!, target.node, innerIds) }
        : node,
    )
  return {
    ...written,
    nodes: [...nodes, ...outputs.map((output) => ({ ...output, kind: "output", config: {} }))],
    edges: [
      ...draft.edges.filter((edge) => keptIds.has(edge.source) && keptIds.has(edge.target)),
      ...exits.map((exit, index) => ({ ...exit, id: `test:${index}` })),
    ],
  }
}

/** The config of the iteration or loop around the last node. A loop's condition reads a whole pass, so it makes one. */
function buildPartialConfig(config: { readonly subgraph?: WrittenGraph }, node: AnyNode, innerIds: readonly string[]) {
  const subgraph = buildPartialGraph(config.subgraph!, getDraftSubgraph(node)!, innerIds)
  const isLoop = (node.kind === "broken" ? node.intended : node.kind) === "loop"
  return { ...config, subgraph, ...(isLoop && { until: "true", predicateId: undefined }) }
}

type Exit = Pick<GraphEdge, "condition" | "on">

/** The decisions that a node makes whether or not an edge has them as its condition. */
const listMandatoryDecisions = (node: AnyNode) =>
  node.kind !== "broken" && getDescriptor(node.kind).mustSucceed ? listDecisions(node) : []

/** Any result of the last node ends the run. Its failure fails the run. */
function listTargetExits({ node }: Vertex<AnyNode>): Exit[] {
  if (node.kind === "output") return []
  const decisions = listMandatoryDecisions(node)
  return (decisions.length > 0 ? decisions : [null]).map((condition) => ({ condition }))
}

/** The outcomes of an ancestor that lead away from the last node. */
function listAncestorExits({ node, outgoing }: Vertex<AnyNode>, kept: ReadonlySet<Vertex<AnyNode>>): Exit[] {
  const toExit = (edge: GraphEdge): Exit => ({
    condition: getEdgeCondition(node, edge),
    ...(isErrorEdge(edge) && { on: edge.on }),
  })
  const formatExit = ({ condition, on }: Exit) => JSON.stringify([condition, on])
  const exits = new Map(
    [...listMandatoryDecisions(node).map((condition) => ({ condition })), ...outgoing.map(({ edge }) => toExit(edge))]
      // An unconditional edge runs in parallel with those that are kept.
      .filter((exit: Exit) => exit.condition !== null || exit.on)
      .map((exit) => [formatExit(exit), exit]),
  )
  const keptExits = outgoing.filter(({ to }) => kept.has(to)).map(({ edge }) => toExit(edge))
  for (const exit of keptExits) exits.delete(formatExit(exit))
  const isAlwaysFollowed = keptExits.some(({ condition, on }) => condition === null && !on)
  return [...exits.values()].filter((exit: Exit) => exit.on || !isAlwaysFollowed)
}
