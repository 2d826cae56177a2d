// The contents of the canvas's popups.
import {
  ArrowRight,
  ClipboardPaste,
  Copy,
  CopyPlus,
  CornerDownRight,
  FolderOpen,
  LayoutGrid,
  Maximize,
  Pencil,
  Plus,
  Scissors,
  SquareDashed,
  StickyNote,
  Trash2,
  TriangleAlert,
  Unlink,
} from "lucide-react"
import type { ComponentType } from "react"
import { canNodeFail, type NodeKind } from "weft-sdk/graph"
import type { Anchor, EdgeOrigin } from "../canvas/insertion-context.ts"
import { KindIcon } from "../canvas/NodeCard.tsx"
import type { Point } from "../canvas/rects.ts"
import type { Catalog } from "../data/useCatalog.ts"
import { findNode, type Graph, isErrorEdge, type Node } from "../graph/model.ts"
import { getKindEntry } from "../kinds/kinds.tsx"
import type { MenuContent, MenuItem } from "../kit/Menu.tsx"
import { searchPalette } from "./Palette.tsx"
import { connectNodes, findAncestors } from "./state/edits.ts"
import { canAttach, hasInlet, listOutletEdges } from "./state/insertion.ts"
import type { Editing, Popup, Successor } from "./state/useEditing.ts"

export interface NodeAction {
  readonly label: string
  readonly icon: ComponentType
  readonly run: () => unknown
}

interface MenuContext {
  readonly editing: Editing
  readonly catalog: Catalog
  readonly isReadOnly: boolean
  readonly listNodeActions?: (node: Node) => readonly NodeAction[]
  readonly focusSettings: () => void
}

const includesText = (text: string, search: string) => text.toLowerCase().includes(search.toLowerCase())

function describeAnchor({ graph, node, getOutlets }: Editing, anchor: Anchor | undefined): string {
  const getLabel = (id: string | undefined) => `“${findNode(graph, id)?.label}”`
  if (anchor?.kind === "edge")
    return `Insert before ${getLabel(graph.edges.find(({ id }) => id === anchor.edgeId)?.target)}`
  if (anchor?.kind !== "outlet")
    return !anchor && node && getOutlets(node.id).length > 0 ? `Add after ${getLabel(node.id)}` : "Add a node"
  if (isErrorEdge(anchor.origin)) return `If ${getLabel(anchor.source)} fails`
  const label = getOutlets(anchor.source).find(({ condition }) => condition === anchor.origin.condition)?.label
  return `Add after ${getLabel(anchor.source)}${label ? `, on ${label}` : ""}`
}

/** The nodes that an edge from `sourceId` may lead to, and whose label contains `search`. */
function listTargets(graph: Graph, sourceId: string, search: string): Node[] {
  const earlierIds = findAncestors(graph, sourceId).add(sourceId)
  return graph.nodes.filter(
    ({ id, kind, label }) => !earlierIds.has(id) && hasInlet(kind) && includesText(label, search),
  )
}

function buildNodePicker({ editing, catalog }: MenuContext, anchor: Anchor | undefined): MenuContent {
  const listNewNodes = (search: string) =>
    searchPalette(catalog, search)
      .filter(({ item }) => !anchor || canAttach(item.kind, anchor))
      .map(({ name, description, group, item }) => ({
        label: name,
        description,
        group: search ? undefined : group,
        icon: <KindIcon kind={item.kind} />,
        run: () => editing.add(item, anchor),
      }))
  const listExistingNodes = (search: string) =>
    anchor?.kind === "outlet"
      ? listTargets(editing.graph, anchor.source, search).map(({ id, kind, label }) => ({
          label: `Connect to “${label}”`,
          group: "In this workflow",
          icon: <KindIcon kind={kind} />,
          run: () =>
            editing.change((graph) => connectNodes(graph, { source: anchor.source, target: id, ...anchor.origin })),
        }))
      : []
  return {
    title: describeAnchor(editing, anchor),
    searchLabel: "Search for a node",
    listItems: (search) => [...listNewNodes(search), ...listExistingNodes(search)],
  }
}

const buildTargetPicker = ({ editing }: MenuContext, node: Node): MenuContent => ({
  title: `Connect “${node.label}” to`,
  searchLabel: "Search this workflow",
  listItems: (search) =>
    listTargets(editing.graph, node.id, search).map(({ id, kind, label }) => ({
      label,
      icon: <KindIcon kind={kind} />,
      run: () => editing.follow({ targetId: id }),
    })),
})

function buildOutletPicker({ editing }: MenuContext, node: Node, successor: Successor): MenuContent {
  const kind: NodeKind | undefined = "item" in successor ? successor.item.kind : undefined
  const outlets = editing.getOutlets(node.id)
  // A step that is added after an approval must not default to running on its denial.
  const defaultOutlet = outlets.find(
    ({ isConnected, condition }) =>
      !isConnected && (node.kind !== "approval" || condition !== "no" || !kind || kind === "output"),
  )
  function describeOutlet(origin: EdgeOrigin) {
    const labels = listOutletEdges(editing.graph, node.id, origin).map(
      ({ target }) => findNode(editing.graph, target)?.label,
    )
    if (labels.length === 0) return "Not connected yet"
    return `${labels.length === 1 && kind && kind !== "output" ? "Before" : "Alongside"} ${labels.join(", ")}`
  }
  return {
    title: `Which path of “${node.label}”?`,
    searchLabel: node.kind === "switch" ? "Search, or type a new case" : "Search the paths",
    listItems(search) {
      const items: MenuItem[] = outlets
        .filter(({ label }) => includesText(label, search))
        .map((outlet) => ({
          label: outlet.label,
          description: describeOutlet({ condition: outlet.condition }),
          icon: <CornerDownRight />,
          isDefault: search ? outlet.label === search : outlet === defaultOutlet,
          run: () => editing.follow(successor, { condition: outlet.condition }),
        }))
      if (node.kind !== "switch" || outlets.some(({ label }) => search && label === search)) return items
      const label = search ? `New case “${search}”` : "New case"
      const isDefault = !search && !defaultOutlet
      return [...items, { label, icon: <Plus />, isDefault, run: () => editing.followNewCase(successor, search) }]
    },
  }
}

function listActions(
  { editing, isReadOnly, listNodeActions, focusSettings }: MenuContext,
  center: Point | undefined,
): MenuItem[] {
  const { graph, node, selected, edge, iterationIds } = editing
  const modifier = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl"
  const items: MenuItem[] = []
  function addItem(group: string, label: string, Icon: ComponentType, run: () => unknown, hint?: string) {
    const isEdit = group !== "view" && label !== "Copy"
    if (!isEdit || !isReadOnly) items.push({ group, label, icon: <Icon />, run, hint: hint?.replace("mod", modifier) })
  }
  if (node) {
    const { subgraphUnit } = getKindEntry(node.kind)
    if (subgraphUnit)
      addItem(
        "view",
        `Open the steps for each ${subgraphUnit}`,
        FolderOpen,
        () => editing.open([...iterationIds, node.id]),
        "O",
      )
    for (const { label, icon, run } of listNodeActions?.(node) ?? []) addItem("view", label, icon, run)
    addItem("build", "Rename", Pencil, focusSettings, "E")
    if (editing.getOutlets(node.id).length > 0) {
      addItem("build", "Add a node after", Plus, () => editing.requestNode(), "/")
      addItem("build", "Connect to", ArrowRight, editing.requestTarget, "C")
    }
    if (canNodeFail(node))
      addItem("build", "Add a node for when it fails", TriangleAlert, editing.requestErrorHandler, "F")
  }
  if (selected.length > 0) {
    addItem("clipboard", "Duplicate", CopyPlus, editing.duplicate, "mod D")
    addItem("clipboard", "Copy", Copy, editing.copy, "mod C")
    addItem("clipboard", "Cut", Scissors, editing.cut, "mod X")
    if (editing.canBypass) addItem("delete", "Delete and reconnect", Unlink, editing.bypass, "Shift Delete")
  } else if (edge) addItem("build", "Insert a node", Plus, () => editing.requestNode(), "/")
  if (selected.length > 0 || edge) addItem("delete", "Delete", Trash2, editing.removeSelected, "Delete")
  else {
    const anchor = { kind: "canvas", center } as const
    addItem("build", "Add a node", Plus, () => editing.requestNode(anchor), "/")
    addItem("build", "Add a note", StickyNote, () => editing.add({ kind: "note" }, anchor))
    if (editing.canPaste()) addItem("build", "Paste", ClipboardPaste, () => editing.paste(center), "mod V")
    if (graph.nodes.length > 1) addItem("build", "Tidy up", LayoutGrid, editing.layOut, "Shift L")
    addItem("view", "Select all", SquareDashed, editing.selectAll, "mod A")
    addItem("view", "Fit to view", Maximize, () => editing.fitView())
  }
  return items
}

/** Returns `undefined` if the popup is about a node that is no longer selected. */
export function buildMenu(context: MenuContext, popup: Popup): MenuContent | undefined {
  const { node } = context.editing
  if (popup.kind === "actions") return { title: "Actions", listItems: () => listActions(context, popup.center) }
  if (popup.kind === "nodes") return buildNodePicker(context, popup.anchor)
  return (
    node &&
    (popup.kind === "targets" ? buildTargetPicker(context, node) : buildOutletPicker(context, node, popup.successor))
  )
}
