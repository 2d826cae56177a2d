import { type Connection, type Edge, Panel, useReactFlow } from "@xyflow/react"
import { ArrowLeft, LayoutGrid, Plus } from "lucide-react"
import { type KeyboardEvent, type MouseEvent, useCallback, useEffect, useRef, useState } from "react"
import { flushSync } from "react-dom"
import { canNodeFail } from "weft-sdk/graph"
import { Canvas, type CanvasProps, EMPTY_SELECTION, getEdgeKey } from "../canvas/Canvas.tsx"
import { type Anchor, RequestNode } from "../canvas/insertion-context.ts"
import { parseHandleId } from "../canvas/NodeCard.tsx"
import { getBottom, getCenter, type Point } from "../canvas/rects.ts"
import type { Catalog } from "../data/useCatalog.ts"
import type { Draft } from "../drafts/Draft.ts"
import { UndoButtons } from "../drafts/DraftHeader.tsx"
import { type Graph, type Node, findNode, isBlankGraph } from "../graph/model.ts"
import { getKindEntry } from "../kinds/kinds.tsx"
import { Collapsible, expandPanel } from "../kit/Collapsible.tsx"
import { Menu } from "../kit/Menu.tsx"
import { Button, IconButton } from "../kit/primitives.tsx"
import { buildMenu, type NodeAction } from "./menus.tsx"
import { DRAG_TYPE, Palette } from "./Palette.tsx"
import { canConnect, connectNodes, getGraphAtPath } from "./state/edits.ts"
import { canAttach } from "./state/insertion.ts"
import { ARROW_VECTORS } from "./state/navigation.ts"
import { moveNodes } from "./state/placement.ts"
import { runShortcut, type Shortcuts } from "./state/shortcuts.ts"
import type { Editing, PaletteItem } from "./state/useEditing.ts"

const toLink = ({ source, target, sourceHandle }: Connection | Edge) => ({
  source,
  target,
  ...parseHandleId(sourceHandle),
})

const getScreenPoint = ({ clientX, clientY }: { clientX: number; clientY: number }) => ({ x: clientX, y: clientY })
const findElementId = (target: EventTarget | null, type: "node" | "edge") =>
  (target as Element | null)?.closest<HTMLElement>(`.react-flow__${type}`)?.dataset.id
const isPane = (target: EventTarget | null) => (target as Element | null)?.matches(".react-flow__pane")

type Props = Pick<CanvasProps, "marks" | "getEdgeTone"> & {
  catalog: Catalog
  /** Called on a double click of a node that has no subgraph. */
  onOpenNode?: (nodeId: string) => void
  /** Makes the inspector show the settings, if it shows a test run. */
  onShowSettings: () => void
  /** The first items of a node's context menu. */
  listNodeActions?: (node: Node) => readonly NodeAction[]
  editing: Editing
  draft: Draft<Graph>
}

/** The palette, the canvas and its popups. */
export function EditorCanvas({
  editing,
  draft,
  catalog,
  onOpenNode,
  onShowSettings,
  listNodeActions,
  ...canvasProps
}: Props) {
  const flow = useReactFlow()
  const ref = useRef<HTMLDivElement>(null)
  const { root, graph, iterationIds, node, selection, change, popup, setPopup } = editing
  const { isReadOnly } = draft
  const outer = iterationIds.slice(0, -1)

  const handlers: CanvasProps["editing"] = {
    canFail: canNodeFail,
    onMove: (positions) => change((current) => moveNodes(current, positions)),
    isValidConnection: (connection) => canConnect(graph, toLink(connection)),
    onConnect: (connection) => change((current) => connectNodes(current, toLink(connection))),
    // An edge may be dropped anywhere on a node, or on the background to add its target there.
    onConnectEnd(event, { isValid, fromHandle }) {
      if (isValid || fromHandle?.type !== "source") return
      const screenPoint = getScreenPoint("changedTouches" in event ? event.changedTouches[0]! : event)
      const element = document.elementFromPoint(screenPoint.x, screenPoint.y)
      const [source, origin] = [fromHandle.nodeId, parseHandleId(fromHandle.id)]
      const target = findElementId(element, "node")
      if (target) change((current) => connectNodes(current, { source, target, ...origin }))
      else if (isPane(element))
        requestNode({ kind: "outlet", source, origin, center: flow.screenToFlowPosition(screenPoint) }, screenPoint)
    },
    onDragOver: (event) => event.dataTransfer.types.includes(DRAG_TYPE) && event.preventDefault(),
    onDrop(event) {
      const json = event.dataTransfer.getData(DRAG_TYPE)
      if (!json) return
      const item = JSON.parse(json) as PaletteItem
      const edgeId = findElementId(event.target, "edge")
      const center = flow.screenToFlowPosition(getScreenPoint(event))
      editing.add(
        item,
        edgeId && canAttach(item.kind, { kind: "edge", edgeId })
          ? { kind: "edge", edgeId }
          : { kind: "canvas", center },
      )
    },
  }
  const requestNode = useCallback(
    (anchor: Anchor, screenPoint: Point) => setPopup({ kind: "nodes", anchor, screenPoint }),
    [setPopup],
  )

  function openNode(id: string) {
    if (getKindEntry(findNode(graph, id)!.kind).subgraphUnit) editing.open([...iterationIds, id])
    else onOpenNode?.(id)
  }
  function leaveSubgraph() {
    if (iterationIds.length > 0) editing.open(outer, iterationIds.at(-1))
  }
  function focusSettings() {
    const inspector = ref.current!.parentElement!.querySelector<HTMLElement>("aside.wf-panel")!
    flushSync(onShowSettings)
    expandPanel(inspector)
    const input = inspector.querySelector<HTMLInputElement>("input:enabled:not([type=radio])")
    ;(input ?? inspector).focus()
    input?.select()
  }
  /** The menu is about the selection, so the node or edge under `target` is selected first. */
  function openActions(target: EventTarget, screenPoint?: Point) {
    const edgeId = findElementId(target, "edge")
    const key = edgeId === undefined ? findElementId(target, "node") : getEdgeKey(edgeId)
    if (key !== undefined && !selection.has(key)) editing.select(new Set([key]))
    if (isPane(target)) editing.select(EMPTY_SELECTION)
    setPopup({ kind: "actions", screenPoint, center: screenPoint && flow.screenToFlowPosition(screenPoint) })
  }
  function handleContextMenu(event: MouseEvent) {
    if ((event.target as Element).closest(".react-flow__panel")) return
    event.preventDefault()
    openActions(event.target, getScreenPoint(event))
  }
  function handleDoubleClick(event: MouseEvent) {
    const screenPoint = getScreenPoint(event)
    if (isPane(event.target) && !isReadOnly)
      requestNode({ kind: "canvas", center: flow.screenToFlowPosition(screenPoint) }, screenPoint)
  }
  /** Keys without a modifier act only on the canvas. They are captured, because React Flow moves a node on an arrow key. */
  function handleKey(event: KeyboardEvent<HTMLElement>) {
    const showActions = () => openActions(event.target)
    const fromId = findElementId(event.target, "node") ?? node?.id
    const shortcuts: Shortcuts = {
      ...Object.fromEntries(
        Object.entries(ARROW_VECTORS).map(([key, vector]) => [key, () => editing.selectNeighbor(fromId, vector)]),
      ),
      "shift+f10": showActions,
      contextmenu: showActions,
      m: showActions,
      o: () => node && openNode(node.id),
      e: focusSettings,
      f2: focusSettings,
      c: editing.requestTarget,
      f: editing.requestErrorHandler,
      u: leaveSubgraph,
    }
    if (runShortcut(event, shortcuts)) event.stopPropagation()
  }
  // The dialog that created the workflow had the focus, and the canvas is about 35 tab stops from the page's start.
  const [isNewWorkflow] = useState(() => isBlankGraph(root))
  useEffect(() => {
    if (isNewWorkflow && document.activeElement === document.body) ref.current!.focus({ preventScroll: true })
  }, [isNewWorkflow])
  // Focus follows a selection that a key made, so that a screen reader announces it and Shift with an arrow moves it.
  const nodeId = node?.id
  useEffect(() => {
    const frame = requestAnimationFrame(() => {
      if (nodeId === undefined || document.activeElement !== ref.current) return
      ref.current
        ?.querySelector<HTMLElement>(`.react-flow__node[data-id="${CSS.escape(nodeId)}"]`)
        ?.focus({ preventScroll: true })
    })
    return () => cancelAnimationFrame(frame)
  }, [nodeId])

  /** Below the selection, or else near the top of the canvas. */
  function getDefaultScreenPoint(): Point {
    const bounds = ref.current!.getBoundingClientRect()
    const card = editing.getCards().get(editing.selected[0]?.id ?? editing.edge?.source ?? "")
    const { x, y } = card
      ? flow.flowToScreenPosition({ x: card.x, y: getBottom(card) + 8 })
      : { x: getCenter(bounds).x - 155, y: bounds.y + 64 }
    return { x: Math.max(bounds.left, Math.min(x, bounds.right)), y: Math.max(bounds.top, y) }
  }
  function closePopup() {
    setPopup(undefined)
    ref.current!.focus()
  }
  const menu = popup && buildMenu({ editing, catalog, isReadOnly, listNodeActions, focusSettings }, popup)
  return (
    <RequestNode value={isReadOnly ? undefined : requestNode}>
      {!isReadOnly && (
        <Collapsible name="palette" side="left" isSecondary>
          <Palette catalog={catalog} onAdd={(item) => editing.add(item)} />
        </Collapsible>
      )}
      <Canvas
        {...canvasProps}
        decidingAgents={catalog.decidingAgents}
        graph={graph}
        selection={selection}
        onSelect={editing.select}
        editing={isReadOnly ? undefined : handlers}
        onOpen={openNode}
        containerProps={{
          ref,
          onContextMenu: handleContextMenu,
          onDoubleClick: handleDoubleClick,
          onKeyDownCapture: handleKey,
        }}
      >
        {iterationIds.length > 0 && (
          <Panel position="top-left" className="wf-floating">
            <Button variant="ghost" size="sm" onClick={leaveSubgraph}>
              <ArrowLeft />
              Leave {findNode(getGraphAtPath(root, outer), iterationIds.at(-1))?.label}
            </Button>
          </Panel>
        )}
        {!isReadOnly && (
          <Panel position="top-right" className="wf-floating">
            <Button variant="ghost" size="sm" onClick={() => editing.requestNode()}>
              <Plus />
              Add a node
            </Button>
            <UndoButtons draft={draft} />
            <IconButton label="Tidy up" icon={LayoutGrid} onClick={() => editing.layOut()} />
          </Panel>
        )}
      </Canvas>
      {menu && (
        <Menu
          key={popup.kind}
          {...menu}
          screenPoint={popup.screenPoint ?? getDefaultScreenPoint()}
          onClose={closePopup}
        />
      )}
    </RequestNode>
  )
}
