import { Background, Panel, useReactFlow } from "@xyflow/react"
import { Maximize, Minus, Plus } from "lucide-react"
import { useMemo } from "react"
import { useWfContext } from "../data/context.ts"
import { IconButton } from "../kit/primitives.tsx"

export const FIT = { padding: "32px" as const, maxZoom: 1, minZoom: 0.35 }

/** React Flow's delete and space keys listen to the whole page, the host's fields included, so they are off. */
const VIEW = {
  fitView: true,
  fitViewOptions: FIT,
  minZoom: 0.1,
  zoomOnDoubleClick: false,
  deleteKeyCode: null,
  panActivationKeyCode: null,
}

/** The props of every `ReactFlow`. */
export function useViewProps() {
  const { hideCanvasAttribution } = useWfContext()
  return useMemo(() => ({ ...VIEW, proOptions: { hideAttribution: hideCanvasAttribution } }), [hideCanvasAttribution])
}

export function CanvasControls() {
  const flow = useReactFlow()
  return (
    <>
      <Background gap={20} />
      <Panel position="bottom-left" className="wf-floating">
        <IconButton label="Zoom out" icon={Minus} onClick={() => void flow.zoomOut()} />
        <IconButton label="Zoom in" icon={Plus} onClick={() => void flow.zoomIn()} />
        <IconButton label="Fit to view" icon={Maximize} onClick={() => void flow.fitView({ ...FIT, minZoom: 0.1 })} />
      </Panel>
    </>
  )
}
