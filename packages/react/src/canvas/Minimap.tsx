import { Panel, useReactFlow, useViewportStore } from "@xyflow/react"
import { type PointerEvent, useMemo } from "react"
import type { Mark } from "./NodeCard.tsx"
import { getBottom, getBounds, getRight, inflateRect, type Rect } from "./rects.ts"

const formatRect = ({ x, y, width, height }: Rect) => `M${x},${y}h${width}v${height}h${-width}z`

/**
 * An overview that pans the canvas, shown while some card is out of view. React Flow's `MiniMap` mounts a component
 * per node and scans all nodes on each frame of a drag. This one draws a path per tone, and changes on drop.
 */
export function Minimap({ cards, marks }: { cards: ReadonlyMap<string, Rect>; marks?: ReadonlyMap<string, Mark> }) {
  const flow = useReactFlow()
  const { transform, width, height } = useViewportStore((state) => state)
  const overview = useMemo(() => {
    if (cards.size === 0) return undefined
    const paths = [...Map.groupBy(cards, ([id]) => marks?.get(id)?.tone ?? "none")].map(([tone, entries]) => (
      <path key={tone} data-tone={tone} d={entries.map(([, card]) => formatRect(card)).join("")} />
    ))
    return { paths, bounds: getBounds([...cards.values()]) }
  }, [cards, marks])
  if (!overview || width === 0) return null
  const [offsetX, offsetY, zoom] = transform
  const view = { x: -offsetX / zoom, y: -offsetY / zoom, width: width / zoom, height: height / zoom }
  const { bounds, paths } = overview
  const isAllInView =
    bounds.x >= view.x &&
    bounds.y >= view.y &&
    getRight(bounds) <= getRight(view) &&
    getBottom(bounds) <= getBottom(view)
  const frame = inflateRect(bounds, 60)
  function panToPointer(event: PointerEvent<SVGSVGElement>) {
    if (event.buttons !== 1) return
    event.currentTarget.setPointerCapture(event.pointerId)
    const toFlow = event.currentTarget.getScreenCTM()!.inverse()
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toFlow)
    void flow.setCenter(x, y, { zoom })
  }
  return (
    <Panel position="bottom-right" className="wf-floating wf-minimap" data-hidden={isAllInView}>
      <svg
        role="img"
        aria-label="Minimap"
        viewBox={`${frame.x} ${frame.y} ${frame.width} ${frame.height}`}
        onPointerDown={panToPointer}
        onPointerMove={panToPointer}
      >
        {paths}
        <rect {...view} />
      </svg>
    </Panel>
  )
}
