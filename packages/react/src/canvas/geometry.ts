// The size of each card and the position of its outlets. The metrics match `.wf-node` in workbench.css.
import type { GraphEdge } from "weft-sdk/graph"
import { CARD } from "../graph/layout.ts"
import { getCompensation, type Graph, isErrorEdge, type Node } from "../graph/model.ts"
import type { Outlet } from "../kinds/form.ts"
import { getNodeCaption, listOutlets } from "../kinds/kinds.tsx"
import type { Rect } from "./rects.ts"
import { countLines, measureText } from "./text-metrics.ts"

const LABEL = { size: 13, weight: 600, lineHeight: 16, maxLineCount: 8 }
const CAPTION = { size: 12, weight: 400, lineHeight: 14, maxLineCount: 2 }
export const OUTLET_LABEL = { size: 11, weight: 400, lineHeight: 13, maxLineCount: 6 }
const OUTLET_WIDTH = { min: 44, max: 140, padding: 14 }
/** The borders, the padding and the kind's icon. */
const HEADER_INSET = 64
const COMPENSATION_ICON_WIDTH = 25
const NOTE_HEIGHT = 112
export const ERROR_OUTLET_Y = CARD.height / 2

export interface CardOutlet extends Outlet {
  /** Of its center, from the card's left. */
  readonly x: number
  readonly width: number
  readonly isConnected: boolean
}

export interface Card extends Rect {
  readonly outlets: readonly CardOutlet[]
  /** Of the row of outlet labels. It is 0 if no outlet has a label. */
  readonly footerHeight: number
  readonly isNote: boolean
}

const measureHeight = (text: string, style: typeof LABEL, width: number) =>
  style.lineHeight * Math.min(style.maxLineCount, countLines(text, style, width))

export function measureCard(
  node: Node,
  outgoing: readonly GraphEdge[] = [],
  decidingAgents?: ReadonlySet<string>,
): Card {
  const { x, y } = node.position ?? { x: 0, y: 0 }
  if (node.kind === "note") {
    const { width = CARD.width, height = NOTE_HEIGHT } = node.config
    return { x, y, width, height, outlets: [], footerHeight: 0, isNote: true }
  }
  const declared = listOutlets(node, outgoing, decidingAgents)
  const minWidths = declared.map(({ label }) => {
    const width = Math.ceil(measureText(label, OUTLET_LABEL)) + OUTLET_WIDTH.padding
    return Math.max(OUTLET_WIDTH.min, Math.min(OUTLET_WIDTH.max, width))
  })
  const minWidth = minWidths.reduce((sum, width) => sum + width, 0)
  const width = Math.max(CARD.width, minWidth + (minWidth % 2))
  let right = 0
  const outlets = declared.map((outlet, i): CardOutlet => {
    const outletWidth = minWidths[i]! + (width - minWidth) / declared.length
    right += outletWidth
    const isConnected = outgoing.some((edge) => !isErrorEdge(edge) && edge.condition === outlet.condition)
    return { ...outlet, x: Math.round(right - outletWidth / 2), width: outletWidth, isConnected }
  })
  const labelHeights = outlets.map((outlet) =>
    outlet.label ? 8 + measureHeight(outlet.label, OUTLET_LABEL, outlet.width - OUTLET_WIDTH.padding) : 0,
  )
  const footerHeight = Math.max(0, ...labelHeights)
  const textWidth = width - HEADER_INSET - (getCompensation(node) ? COMPENSATION_ICON_WIDTH : 0)
  const textHeight =
    measureHeight(node.label, LABEL, textWidth) + measureHeight(getNodeCaption(node), CAPTION, textWidth)
  const height = (textHeight <= CARD.height - 6 ? CARD.height : textHeight + 12) + footerHeight
  return { x, y, width, height, outlets, footerHeight, isNote: false }
}

/** By node id. */
export function measureCards(graph: Graph, decidingAgents?: ReadonlySet<string>): Map<string, Card> {
  const outgoing = Map.groupBy(graph.edges, ({ source }) => source)
  return new Map(graph.nodes.map((node) => [node.id, measureCard(node, outgoing.get(node.id), decidingAgents)]))
}
