import { useMemo, useRef, useState } from "react"
import { canNodeFail, type GraphSchemas, type NodeKind } from "weft-sdk/graph"
import type { Draft } from "../../drafts/Draft.ts"
import { getEdgeKey, EMPTY_SELECTION } from "../../canvas/Canvas.tsx"
import { ERROR_ORIGIN } from "../../canvas/NodeCard.tsx"
import { layOutGraph } from "../../canvas/layout.ts"
import { measureCards } from "../../canvas/geometry.ts"
import type { Anchor, EdgeOrigin } from "../../canvas/insertion-context.ts"
import type { Point } from "../../canvas/rects.ts"
import { type Graph, type Node, findNode, isBlankGraph, isErrorEdge } from "../../graph/model.ts"
import {
  collectTakenIds,
  connectNodes,
  copyGraph,
  createNode,
  getGraphAtPath,
  listAllNodes,
  removeEdges,
  removeNodes,
  updateGraphAtPath,
  updateJoins,
} from "./edits.ts"
import { findFieldReaders, findRenamedField, renameInReaders } from "./refs.ts"
import { type Catalog, findByIdOrSlug } from "../../data/useCatalog.ts"
import { bindAgentInput } from "../../kinds/agent-input.ts"
import { findUnusedKey } from "../../kinds/SwitchForm.tsx"
import {
  addNode,
  bypassNode,
  canAttach,
  getOutletAnchor,
  hasInlet,
  pasteGraph,
  replaceAndFitNode,
} from "./insertion.ts"
import { findNeighbor } from "./navigation.ts"
import { useViewCommands } from "./useViewCommands.ts"

/** Shared by every editor on the page, so nodes can be copied between workflows. */
let clipboard: { readonly part: Graph; readonly workflowId: string } | undefined

/** A node of a graph up to this size is revealed together with all the others. */
const MAX_FITTED_NODE_COUNT = 12

export interface PaletteItem {
  readonly kind: NodeKind
  readonly label?: string
  readonly config?: object
}

/** What is to follow the selected node: a new node, or an existing one. */
export type Successor = { readonly item: PaletteItem } | { readonly targetId: string }

/** A menu on the canvas. Without `screenPoint`, it opens at the selection. */
export type Popup = { readonly screenPoint?: Point } & (
  | { readonly kind: "nodes"; readonly anchor?: Anchor }
  | { readonly kind: "outlets"; readonly successor: Successor }
  | { readonly kind: "targets" }
  | { readonly kind: "actions"; readonly center?: Point }
)

/** Which graph of a draft is open, what is selected in it, and the commands that act on those. */
export function useEditing(draft: Draft<Graph>, catalog: Catalog, workflowId: string) {
  const { fitView, revealRects } = useViewCommands()
  const { decidingAgents } = catalog
  const root = draft.state.value
  const [requestedIds, setIterationIds] = useState<readonly string[]>([])
  const [selection, select] = useState(EMPTY_SELECTION)
  // An undo may remove the open iteration.
  const iterationIds = useMemo(
    () => requestedIds.filter((id, i) => findNode(getGraphAtPath(root, requestedIds.slice(0, i)), id)),
    [root, requestedIds],
  )
  const graph = useMemo(() => getGraphAtPath(root, iterationIds), [root, iterationIds])
  const selected = graph.nodes.filter(({ id }) => selection.has(id))
  const node = selected.length === 1 ? selected[0] : undefined
  const edge = selected.length === 0 ? graph.edges.find(({ id }) => selection.has(getEdgeKey(id))) : undefined
  const [popup, setPopup] = useState<Popup>()

  const applyEdit = (value: Graph, edit: (graph: Graph) => Graph) =>
    updateGraphAtPath(value, iterationIds, (current) => updateJoins(current, edit(current)))
  const change = (edit: (graph: Graph) => Graph, mergeKey?: string) =>
    draft.edit((value) => applyEdit(value, edit), mergeKey)

  /** A name that is typed passes through others, so its readers are found once. Otherwise it would collect theirs. */
  const lastRename = useRef<{ root: Graph; fieldPath: string; readers: readonly number[] }>(undefined)
  /** Replaces the selected node. If that renames a field of its output, the readers follow in the same undo step. */
  function updateNode(next: Node, schemas: GraphSchemas, mergeKey?: string) {
    const replace = (value: Graph) => applyEdit(value, (current) => replaceAndFitNode(current, next, decidingAgents))
    const rename = findRenamedField(node!, next)
    if (!rename) return draft.edit(replace, mergeKey)
    const nodePath = [...iterationIds, next.id]
    const formatFieldPath = (name: string) => JSON.stringify([nodePath, rename.parentKeys, name])
    const last = lastRename.current
    const isContinued = last?.root === root && last.fieldPath === formatFieldPath(rename.from)
    const readers = isContinued ? last.readers : findFieldReaders(root, schemas, nodePath, rename)
    draft.edit((value) => renameInReaders(replace(value), readers, rename.to), mergeKey)
    lastRename.current = { root: draft.state.value, fieldPath: formatFieldPath(rename.to), readers }
  }

  const selectNodes = (nodes: readonly Node[]) => select(new Set(nodes.map(({ id }) => id)))
  const getCards = () => measureCards(graph, decidingAgents)
  const getOutlets = (id: string) => getCards().get(id)?.outlets ?? []
  const getSelectedGraph = () =>
    updateJoins(
      graph,
      removeNodes(graph, (id) => !selection.has(id)),
    )

  /** Makes `next` the open graph, and selects and reveals the nodes that it adds. */
  function commitAdditions(next: Graph) {
    if (draft.isReadOnly || next === graph) return
    change(() => next)
    const added = next.nodes.slice(graph.nodes.length)
    if (added.length > 0) selectNodes(added)
    const cards = measureCards(next, decidingAgents)
    revealRects(
      added.map(({ id }) => cards.get(id)!),
      [...cards.values()],
    )
  }

  function paste(part: Graph | undefined, isForeign = false, center?: Point) {
    if (part?.nodes.length)
      commitAdditions(pasteGraph(graph, copyGraph(part, collectTakenIds(root), isForeign), center, decidingAgents))
  }

  function addItem(base: Graph, item: PaletteItem, anchor: Anchor): Graph {
    const sourceId =
      anchor.kind === "edge"
        ? base.edges.find(({ id }) => id === anchor.edgeId)?.source
        : anchor.kind === "outlet"
          ? anchor.source
          : undefined
    const { agentId } = (item.config ?? {}) as Node<"agent">["config"]
    const inputs = bindAgentInput(findByIdOrSlug(catalog.agents, agentId), sourceId === undefined ? [] : [sourceId])
    const added = {
      ...createNode(item.kind, { x: 0, y: 0 }, collectTakenIds(root), catalog.models?.[0]?.id),
      ...(item.kind === "trigger" && iterationIds.length > 0 && { config: { triggerKind: "iteration_item" } }),
      ...item,
      ...(inputs && { config: { ...item.config, inputs } }),
    } as Node
    return addNode(base, added, anchor, decidingAgents)
  }

  /** Puts `successor` on an outlet of the selected node. If that has several and `origin` is not given, the author is asked. */
  function follow(successor: Successor, origin?: EdgeOrigin, base = graph) {
    const outlets = getOutlets(node!.id)
    // A new Switch has only `else`, and a new case is the likelier choice.
    if (!origin && (outlets.length > 1 || node!.kind === "switch")) return setPopup({ kind: "outlets", successor })
    origin ??= { condition: outlets[0]!.condition }
    commitAdditions(
      "item" in successor
        ? addItem(base, successor.item, getOutletAnchor(base, node!.id, origin, successor.item.kind))
        : connectNodes(base, { source: node!.id, target: successor.targetId, ...origin }),
    )
  }

  /** Adds a case for `value` to the selected Switch, with `successor` on it, in one undo step. */
  function followNewCase(successor: Successor, value: string) {
    if (node?.kind !== "switch") return
    const { cases = [] } = node.config
    const key = findUnusedKey(cases)
    const config = { ...node.config, cases: [...cases, { key, value: { kind: "literal" as const, value } }] }
    follow(successor, { condition: key }, replaceAndFitNode(graph, { ...node, config }, decidingAgents))
  }

  /** Without `anchor`, the node follows the selected node, or goes into the selected edge or before the selected Output. In a blank graph, it goes into the only edge. */
  function add(item: PaletteItem, anchor?: Anchor) {
    if (!anchor && node && hasInlet(item.kind) && getOutlets(node.id).length > 0) return follow({ item })
    const [edgeId, ...otherIds] = graph.edges
      .filter((other) => isBlankGraph(graph) || other === edge || other.target === node?.id)
      .map(({ id }) => id)
    if (edgeId !== undefined && otherIds.length === 0 && canAttach(item.kind, { kind: "edge", edgeId }))
      anchor ??= { kind: "edge", edgeId }
    commitAdditions(addItem(graph, item, anchor ?? { kind: "canvas" }))
  }

  function copy() {
    if (selected.length > 0) clipboard = { part: getSelectedGraph(), workflowId }
  }

  function removeSelected() {
    const isEdgeSelected = (id: string) => selection.has(getEdgeKey(id))
    if (selection.size > 0)
      change((current) =>
        removeEdges(
          removeNodes(current, (id) => selection.has(id)),
          isEdgeSelected,
        ),
      )
    select(EMPTY_SELECTION)
  }

  // The successors of a decision are alternatives, and would all run if they were reconnected.
  const outgoing = graph.edges.filter((other) => other.source === node?.id && !isErrorEdge(other))
  const canBypass =
    new Set(outgoing.map(({ condition }) => condition)).size === 1 &&
    graph.edges.some(({ target }) => target === node?.id)

  function open(next: readonly string[], nodeId?: string) {
    setIterationIds(next)
    select(nodeId === undefined ? EMPTY_SELECTION : new Set([nodeId]))
    const isSmall = getGraphAtPath(root, next).nodes.length <= MAX_FITTED_NODE_COUNT
    fitView(nodeId === undefined || isSmall ? undefined : [{ id: nodeId }])
  }

  return {
    root,
    graph,
    iterationIds,
    selection,
    selected,
    node,
    select,
    change,
    updateNode,
    add,
    follow,
    followNewCase,
    addErrorHandler: (kind: NodeKind) => add({ kind }, { kind: "outlet", source: node!.id, origin: ERROR_ORIGIN }),
    edge,
    getCards,
    getOutlets,
    popup,
    setPopup,
    requestNode(anchor?: Anchor) {
      if (!draft.isReadOnly) setPopup({ kind: "nodes", anchor, screenPoint: popup?.screenPoint })
    },
    requestErrorHandler: () => {
      if (draft.isReadOnly || !node || !canNodeFail(node)) return
      setPopup({ kind: "nodes", anchor: { kind: "outlet", source: node.id, origin: ERROR_ORIGIN } })
    },
    requestTarget: () => {
      if (!draft.isReadOnly && node && getOutlets(node.id).length > 0) setPopup({ kind: "targets" })
    },
    /** Without `fromId`, selects the first node. */
    selectNeighbor(fromId: string | undefined, vector: readonly [number, number]) {
      const cards = getCards()
      const id = fromId === undefined ? graph.nodes[0]?.id : (findNeighbor(graph, cards, fromId, vector) ?? fromId)
      if (id === undefined) return
      select(new Set([id]))
      revealRects([cards.get(id)!])
    },
    open,
    fitView,
    reveal(nodeId: string) {
      const found = listAllNodes(root).find((entry) => entry.node.id === nodeId)
      if (found) open(found.iterationIds, nodeId)
    },
    selectAll: () => selectNodes(graph.nodes),
    copy,
    cut: () => {
      copy()
      removeSelected()
    },
    canPaste: () => clipboard !== undefined,
    paste: (center?: Point) => paste(clipboard?.part, clipboard?.workflowId !== workflowId, center),
    duplicate: () => paste(getSelectedGraph()),
    removeSelected,
    canBypass,
    bypass: () => {
      if (!canBypass) return removeSelected()
      change((current) => bypassNode(current, node!.id))
      select(EMPTY_SELECTION)
    },
    layOut: () => {
      change(layOutGraph)
      fitView()
    },
  }
}

export type Editing = ReturnType<typeof useEditing>
