import { useReactFlow, useReactFlowStoreApi } from "@xyflow/react"
import { getBottom, getBounds, getRight, inflateRect, type Rect } from "../../canvas/rects.ts"
import { FIT } from "../../graph/CanvasControls.tsx"

/** Below this zoom, labels are hard to read, so the view pans instead of fitting the graph. */
const MIN_LEGIBLE_ZOOM = 0.65
/** Includes the buttons under a card. */
const REVEAL_MARGIN = 48

/** The smallest shift that brings the range `min` to `max` between 0 and `size`. */
const getShift = (min: number, max: number, size: number) => Math.max(-min, Math.min(0, size - max))

export function useViewCommands() {
  const flow = useReactFlow()
  const { viewportStore } = useReactFlowStoreApi()
  return {
    /** Waits until React Flow has the nodes of the current edit. */
    fitView: (nodes?: { id: string }[]) => setTimeout(() => void flow.fitView({ ...FIT, nodes }), 30),
    /** Brings `rects` into view, and all of `context` too if it stays legible. If they are in view, nothing moves. */
    revealRects: (rects: readonly Rect[], context = rects) => {
      if (rects.length === 0) return
      const { width, height, transform } = viewportStore.getState()
      const [x, y, oldZoom] = transform
      const whole = inflateRect(getBounds(context), REVEAL_MARGIN)
      const fittedZoom = Math.min(oldZoom, width / whole.width, height / whole.height)
      const canFit = fittedZoom >= Math.min(oldZoom, MIN_LEGIBLE_ZOOM)
      const [rect, zoom] = canFit ? [whole, fittedZoom] : [inflateRect(getBounds(rects), REVEAL_MARGIN), oldZoom]
      void flow.setViewport({
        x: x + getShift(x + rect.x * zoom, x + getRight(rect) * zoom, width),
        y: y + getShift(y + rect.y * zoom, y + getBottom(rect) * zoom, height),
        zoom,
      })
    },
  }
}
