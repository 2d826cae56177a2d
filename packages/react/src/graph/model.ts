import type { GraphEdge, GraphNode, NodeConfig, NodeKind } from "weft-sdk/graph"

/** A node as it is being written: any of its settings may be missing. */
export type Node<Kind extends NodeKind = NodeKind> = {
  [K in Kind]: Pick<GraphNode, "id" | "label" | "position" | "execution"> & {
    readonly kind: K
    readonly informUser?: Partial<GraphNode["informUser"]>
    readonly config: Partial<NodeConfig<K>>
  }
}[Kind]

export interface Graph {
  readonly version: 1
  readonly nodes: readonly Node[]
  readonly edges: readonly GraphEdge[]
  /** In the root graph, the ids of the nodes that it once had. No new node gets one. */
  readonly retiredNodeIds?: readonly string[]
}

/** Fills in the optional fields that a canvas requires. Other fields are unchanged. */
export function readGraph(written: unknown): Graph {
  const { nodes = [], edges = [], ...rest } = (written ?? {}) as Partial<Graph>
  return {
    ...rest,
    version: 1,
    nodes: nodes.map((node) => ({ ...node, label: node.label ?? node.id, config: node.config ?? {} }) as Node),
    edges: edges.map((edge) => ({ ...edge, condition: edge.condition ?? null })),
  }
}

export const getSubgraph = (node: Node | undefined) =>
  readGraph(node && "subgraph" in node.config ? node.config.subgraph : undefined)

export const isErrorEdge = ({ on }: Pick<GraphEdge, "on">) => on === "error"

export const getCompensation = ({ config }: Node): Node<"tool">["config"]["compensation"] =>
  (config as Node<"tool">["config"]).compensation

export const findNode = (graph: Graph, id: string | undefined) => graph.nodes.find((node) => node.id === id)

/** The minimal workflow: a trigger, connected to an Output. */
export const createStarterGraph = (
  trigger: Node<"trigger">["config"],
  source = "start",
  target = "result",
  label = "Start",
): Graph => ({
  version: 1,
  nodes: [
    {
      id: source,
      kind: "trigger",
      label,
      position: { x: 0, y: 0 },
      config: trigger,
    },
    { id: target, kind: "output", label: "Result", position: { x: 0, y: 104 }, config: {} },
  ],
  edges: [{ id: "e", source, target, condition: null }],
})

/** Whether `graph` has only a trigger and an Output, as a new workflow or subgraph does. */
export const isBlankGraph = ({ nodes }: Graph) =>
  nodes.length === 2 && nodes.every(({ kind }) => kind === "trigger" || kind === "output")
