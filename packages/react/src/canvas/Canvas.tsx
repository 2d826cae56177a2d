import {
  ConnectionLineType,
  type EdgeChange,
  type NodeChange,
  type NodeChangeset,
  Position,
  ReactFlow,
  type ReactFlowProps,
  ReactFlowProvider,
  useReactFlowStoreApi,
} from "@xyflow/react"
import { type ComponentProps, type ReactNode, useMemo, useState } from "react"
import type { GraphEdge } from "weft-sdk/graph"
import { type Graph, getCompensation, isErrorEdge, type Node } from "../graph/model.ts"
import { type Card, ERROR_OUTLET_Y, measureCards } from "./geometry.ts"
import { applyMoves } from "./drag.ts"
import { Minimap } from "./Minimap.tsx"
import { RoutedEdge, type RoutedFlowEdge } from "./RoutedEdge.tsx"
import { routeEdges } from "./routing.ts"
import { type CardNode, getHandleId, type Mark, NodeCard } from "./NodeCard.tsx"
import { CanvasControls, FIT, useViewProps } from "../graph/CanvasControls.tsx"
import { getNodeCaption } from "../kinds/kinds.tsx"

export interface CanvasProps {
  /** Every node must have a position. */
  graph: Graph
  marks?: ReadonlyMap<string, Mark>
  getEdgeTone?: (edge: GraphEdge) => Mark["tone"] | undefined
  /** The stored agents that answer yes or no. */
  decidingAgents?: ReadonlySet<string>
  /** Ids of nodes, and `getEdgeKey`s. */
  selection?: ReadonlySet<string>
  onSelect?: (change: (selection: ReadonlySet<string>) => ReadonlySet<string>) => void
  onOpen?: (nodeId: string) => void
  /** With it, the canvas can be edited. */
  editing?: Pick<
    ReactFlowProps<CardNode>,
    "onConnect" | "onConnectEnd" | "isValidConnection" | "onDrop" | "onDragOver"
  > & {
    canFail: (node: Node) => boolean
    onMove: (positions: ReadonlyMap<string, { x: number; y: number }>) => void
  }
  containerProps?: ComponentProps<"div">
  children?: ReactNode
}

/** Distinguishes an edge from a node with the same id. */
export const getEdgeKey = (id: string) => `\0${id}`

const NODE_TYPES = { card: NodeCard }
const EDGE_TYPES = { routed: RoutedEdge }
/** Above this, a graph opens at its first nodes, and only those in view are rendered. */
const LARGE_GRAPH_NODE_COUNT = 80
export const EMPTY_SELECTION: ReadonlySet<string> = new Set()

const ARIA_LABELS = {
  "node.a11yDescription.default": "Press Enter to select this node.",
  "node.a11yDescription.keyboardDisabled": "Press Enter to select this node.",
}

/** Nodes that did not change keep their identity, and so are not rendered again. */
function buildFlowNodes(
  { graph, marks, selection }: Pick<CanvasProps, "graph" | "marks" | "selection">,
  cards: ReadonlyMap<string, Card>,
  canFail: ((node: Node) => boolean) | undefined,
  before: readonly CardNode[],
): CardNode[] {
  const handledIds = new Set(graph.edges.filter(isErrorEdge).map(({ source }) => source))
  const known = new Map(before.map((card) => [card.id, card]))
  return graph.nodes.map((node) => {
    const { width, height, outlets, footerHeight } = cards.get(node.id)!
    const data: CardNode["data"] = {
      node,
      outlets,
      footerHeight,
      errorOutlet: handledIds.has(node.id) ? "connected" : canFail?.(node) ? "free" : undefined,
      mark: marks?.get(node.id),
    }
    const old = known.get(node.id)
    const selected = selection?.has(node.id) ?? false
    if (
      old?.data.node === node &&
      old.data.errorOutlet === data.errorOutlet &&
      JSON.stringify([old.data.outlets, old.data.mark]) === JSON.stringify([outlets, data.mark])
    )
      return old.selected === selected ? old : { ...old, selected }
    // Given sizes and handles, React Flow can draw edges and fit the view without first mounting every node.
    const handles = [
      { type: "target" as const, position: Position.Top, x: width / 2, y: 0 },
      ...outlets.map(({ condition, x }) => ({
        id: getHandleId({ condition }),
        type: "source" as const,
        position: Position.Bottom,
        x,
        y: height,
      })),
      ...(data.errorOutlet
        ? [{ id: "error", type: "source" as const, position: Position.Right, x: width, y: ERROR_OUTLET_Y }]
        : []),
    ]
    const ariaLabel = [node.label, getNodeCaption(node), getCompensation(node) && "has a compensation", data.mark?.text]
      .filter(Boolean)
      .join(", ")
    return {
      id: node.id,
      type: "card",
      position: old?.dragging ? old.position : node.position!,
      data,
      selected,
      width,
      height,
      measured: { width, height },
      handles,
      ariaLabel,
    }
  })
}

/** Routes the edges again only if the geometry changed, and not on each keystroke in a node's settings. */
function useRoutes(edges: readonly GraphEdge[], cards: ReadonlyMap<string, Card>) {
  const key = useMemo(() => JSON.stringify([edges, [...cards]]), [edges, cards])
  const [cached, setCached] = useState(() => ({ key, routes: routeEdges(edges, cards) }))
  if (cached.key === key) return cached.routes
  const routes = routeEdges(edges, cards)
  setCached({ key, routes })
  return routes
}

/** A graph on a canvas. It must be inside a `ReactFlowProvider`. */
export function Canvas(props: CanvasProps) {
  const { graph, marks, getEdgeTone, decidingAgents, selection, onSelect, onOpen, editing, containerProps, children } =
    props
  const { onMove, canFail, ...handlers } = editing ?? {}
  const stores = useReactFlowStoreApi<CardNode>()
  const { nodesStore } = stores
  const cards = useMemo(() => measureCards(graph, decidingAgents), [graph, decidingAgents])
  const nodes = useMemo(
    () => buildFlowNodes({ graph, marks, selection }, cards, canFail, nodesStore.getState().nodes),
    [graph, marks, selection, cards, canFail, nodesStore],
  )
  const routes = useRoutes(graph.edges, cards)
  const edges = useMemo(() => {
    const labels = new Map(graph.nodes.map(({ id, label }) => [id, label]))
    return graph.edges
      .filter(({ id }) => routes.has(id))
      .map((edge): RoutedFlowEdge => {
        const outlet = cards.get(edge.source)?.outlets.find(({ condition }) => condition === edge.condition)
        const outletLabel = isErrorEdge(edge) ? (edge.condition ?? "error") : edge.condition && outlet?.label
        const [from, to, suffix] = [
          labels.get(edge.source),
          labels.get(edge.target),
          outletLabel ? `, on ${outletLabel}` : "",
        ]
        return {
          id: edge.id,
          type: "routed",
          source: edge.source,
          target: edge.target,
          sourceHandle: getHandleId(edge),
          data: { route: routes.get(edge.id)!, buttonLabel: `Insert a node between ${from} and ${to}${suffix}` },
          selected: selection?.has(getEdgeKey(edge.id)),
          className: `wf-edge-${getEdgeTone?.(edge) ?? edge.on ?? "plain"}`,
          ariaLabel: `${from} to ${to}${suffix}`,
        }
      })
  }, [graph, cards, routes, selection, getEdgeTone])

  function select(changes: readonly (NodeChange<CardNode> | EdgeChange)[], getKey = (id: string) => id) {
    const selectChanges = changes.filter((change) => change.type === "select")
    if (selectChanges.length === 0) return
    onSelect?.((before) => {
      const next = new Set(before)
      for (const { id, selected } of selectChanges) next[selected ? "add" : "delete"](getKey(id))
      return next
    })
  }
  const viewProps = useViewProps()
  const isLarge = graph.nodes.length > LARGE_GRAPH_NODE_COUNT
  function onNodesChange(changeset: NodeChangeset<CardNode>) {
    const changes = [...changeset]
    select(changes)
    const moves = changes.filter((change) => change.type === "position")
    applyMoves(stores, changeset)
    const dropped = moves.flatMap(({ id, position, dragging }) =>
      position && !dragging ? [[id, position] as const] : [],
    )
    if (dropped.length > 0) onMove?.(new Map(dropped))
  }
  return (
    <div className="wf-canvas" data-editable={!!editing} tabIndex={-1} {...containerProps}>
      <ReactFlow<CardNode>
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onNodesChange={onNodesChange}
        onEdgesChange={(changes) => select([...changes], getEdgeKey)}
        onNodeDoubleClick={(_, { id }) => onOpen?.(id)}
        nodesDraggable={!!editing}
        nodesConnectable={!!editing}
        edgesFocusable={!!editing}
        onlyRenderVisibleElements={isLarge}
        connectionRadius={32}
        connectionLineType={ConnectionLineType.SmoothStep}
        ariaLabelConfig={ARIA_LABELS}
        {...viewProps}
        fitViewOptions={isLarge ? { ...FIT, nodes: graph.nodes.slice(0, 8) } : FIT}
        {...handlers}
      >
        <CanvasControls />
        <Minimap cards={cards} marks={marks} />
        {children}
      </ReactFlow>
    </div>
  )
}

export function StandaloneCanvas(props: CanvasProps) {
  return (
    <ReactFlowProvider>
      <Canvas {...props} />
    </ReactFlowProvider>
  )
}
