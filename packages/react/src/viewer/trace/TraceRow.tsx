import { ChevronRight, Clock, CornerDownRight, MessageSquare, RotateCw, Wrench } from "lucide-react"
import { type ComponentType, memo } from "react"
import { KindIcon } from "../../canvas/NodeCard.tsx"
import { formatDuration } from "../../kit/format.ts"
import { formatMessage, type NamedGraph } from "../../kit/messages.ts"
import type { Span } from "../../runs/useRun.ts"
import type { Row } from "./rows.ts"
import type { TimeScale } from "./scale.ts"

export const ROW_HEIGHT = 28
const INDENT_WIDTH = 14

const SPAN_ICONS: Partial<Record<Span["kind"], ComponentType>> = {
  turn: MessageSquare,
  call: Wrench,
  attempt: RotateCw,
  child: CornerDownRight,
}

/** The style of an element that covers the time from `from` to `to` of a track. */
export const getExtent = ({ locate }: TimeScale, from: number, to: number) => ({
  left: `${100 * locate(from)}%`,
  width: `${100 * (locate(to) - locate(from))}%`,
})

interface Props {
  row: Row
  elementId: string
  top: number
  scale: TimeScale
  /** The first and last time of the whole trace. */
  range: readonly [number, number]
  graph: NamedGraph | undefined
  isSelected: boolean
  isActive: boolean
  index: number
}

/** It has no handlers, so that scrolling renders only the new rows. The tree finds a row by `data-index`. */
export const TraceRow = memo(function TraceRow({
  row,
  index,
  elementId,
  top,
  scale,
  range,
  graph,
  isSelected,
  isActive,
}: Props) {
  const { node, depth, isExpanded } = row
  const { startedAt, retriedAt, spanKind, nodeKind } = node
  const finishedAt = node.finishedAt ?? range[1]
  const SpanIcon = spanKind && (SPAN_ICONS[spanKind] ?? Clock)
  // The rows under an expanded one show the same error, where it began.
  const isRepeated = isExpanded && node.children.some(({ status }) => status === "failed")
  const detail = node.detail && !isRepeated ? formatMessage(node.detail, graph) : undefined
  return (
    <div
      id={elementId}
      role="treeitem"
      aria-level={depth + 1}
      aria-posinset={row.position + 1}
      aria-setsize={row.siblingCount}
      aria-expanded={isExpanded}
      aria-selected={isSelected}
      data-active={isActive}
      data-tone={node.tone}
      style={{ top, height: ROW_HEIGHT }}
      data-index={index}
    >
      <span className="wf-trace-name" style={{ paddingLeft: depth * INDENT_WIDTH }}>
        <span className="wf-trace-toggle">{isExpanded !== undefined && <ChevronRight />}</span>
        {nodeKind && <KindIcon kind={nodeKind} />}
        {SpanIcon && <SpanIcon />}
        <span className="wf-trace-label">{node.label}</span> {detail && <small title={detail}>{detail}</small>}
      </span>{" "}
      <span
        className="wf-trace-track"
        title={`From ${formatDuration(startedAt - range[0])}, for ${formatDuration(finishedAt - startedAt)}`}
      >
        {retriedAt && <i data-wait style={getExtent(scale, finishedAt, retriedAt)} />}
        <i
          data-wait={node.isWait || undefined}
          data-parent={isExpanded || undefined}
          style={getExtent(scale, startedAt, finishedAt)}
        />
      </span>{" "}
      <small>{node.statusText}</small>
    </div>
  )
})
