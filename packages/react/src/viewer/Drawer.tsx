import { Maximize2, Minimize2 } from "lucide-react"
import { useState } from "react"
import { createPortal } from "react-dom"
import { Tabs } from "../kit/layout.tsx"
import { IconButton } from "../kit/primitives.tsx"
import { Empty } from "../kit/states.tsx"
import type { LiveRun } from "../runs/useRun.ts"
import { Trace } from "./trace/Trace.tsx"
import type { TraceTarget } from "./trace/tree.ts"

interface Props {
  live: LiveRun
  selected: TraceTarget | undefined
  onSelect: (target: TraceTarget) => void
  isFullHeight: boolean
  onToggleHeight: () => void
}

/** The trace or the logs, below the canvas or in its place. */
export function Drawer({ isFullHeight, onToggleHeight, ...trace }: Props) {
  const [tab, setTab] = useState<"trace" | "logs">("trace")
  // State for a portal, so that the tabs stay mounted and keep the focus when the view changes.
  const [toolbar, setToolbar] = useState<HTMLElement | null>(null)
  const { logs } = trace.live
  return (
    <div className="wf-drawer" data-full-height={isFullHeight}>
      <div className="wf-drawer-toolbar">
        <Tabs label="View" tabs={["trace", "logs"]} value={tab} onChange={setTab} />
        <div ref={setToolbar} className="wf-drawer-controls" />
        <IconButton
          label={isFullHeight ? "Show the graph" : "Use the full height"}
          icon={isFullHeight ? Minimize2 : Maximize2}
          onClick={onToggleHeight}
        />
      </div>
      {tab === "trace" ? (
        <Trace {...trace} renderToolbar={(controls) => toolbar && createPortal(controls, toolbar)} />
      ) : (
        <div className="wf-scroll wf-logs" tabIndex={0}>
          {logs.length === 0 && <Empty title="Nothing was logged" />}
          {logs.map(({ ts, level, message }, i) => (
            <div key={i}>
              <small>{new Date(ts).toLocaleTimeString()}</small>
              <small>{level}</small>
              {message}
            </div>
          ))}
        </div>
      )}
    </div>
  )
}
