import { X } from "lucide-react"
import type { ReactNode } from "react"
import type { WfStep } from "weft-sdk/client"
import { KindIcon } from "../canvas/NodeCard.tsx"
import type { Graph } from "../graph/model.ts"
import { getKindEntry } from "../kinds/kinds.tsx"
import { toSentenceCase } from "../kit/format.ts"
import { Status } from "../kit/layout.tsx"
import { IconButton, StackButton } from "../kit/primitives.tsx"
import { Loaded } from "../kit/states.tsx"
import { hasEnded } from "../runs/status.ts"
import type { Transcripts } from "../runs/transcript.ts"
import { type LiveRun, useRun } from "../runs/useRun.ts"
import { getRunName } from "../runs/run-name.ts"
import { Blockers } from "./Blockers.tsx"
import { ForkAction } from "./ForkAction.tsx"
import { ItemPanel } from "./items.tsx"
import { RunPanel } from "./RunPanel.tsx"
import { StepPanel } from "./StepPanel.tsx"
import { formatItemNumbers, getParentPath, getStepLabel } from "./steps.ts"
import { findItem } from "./structure.ts"
import type { TraceTarget } from "./trace/tree.ts"
import { Waits } from "./Waits.tsx"

interface Handlers {
  /** Selects the step or the item at `path`, or the run for `""`. */
  onOpenPath: (path: string) => void
  onOpenRun: (runId: string) => void
}

interface Props extends Handlers {
  live: LiveRun
  transcripts: Transcripts
  /** Of a step, an item, or `""` for the run. */
  path: string
  /** The selected node, which may have no step. */
  node?: Graph["nodes"][number] | undefined
  onClose: () => void
  /** Follows the title. */
  children?: ReactNode
}

/** The side panel's content: a step, an item or the run. */
export function Details({ live, transcripts, path, node, onOpenPath, onOpenRun, onClose, children }: Props) {
  const step = live.steps.get(path)
  const item = step || node ? undefined : findItem(live, path)
  const isEnded = hasEnded(live.run.status)
  const getUnit = (container: WfStep | undefined) =>
    (container && getKindEntry(container.nodeKind).subgraphUnit) ?? "item"
  const itemTitle = item && `${toSentenceCase(getUnit(live.steps.get(getParentPath(path))))} ${item.index + 1}`
  const kind = step?.nodeKind ?? node?.kind
  const isRun = !kind && !item
  return (
    <>
      <div className="wf-row">
        {kind && <KindIcon kind={kind} />}
        <h2>{node?.label ?? (step && getStepLabel(live, step)) ?? itemTitle ?? "Run"}</h2>
        {step && <small>{formatItemNumbers(path)}</small>}
        {!isRun && (
          <span className="wf-push">
            <IconButton label="Back to the run" icon={X} onClick={onClose} />
          </span>
        )}
      </div>
      {children}
      {step && isEnded && (
        <div>
          <ForkAction key={path} live={live} step={step} onOpenRun={onOpenRun} />
        </div>
      )}
      <Waits key={`waits ${path}`} live={live} path={isRun ? "" : path} />
      {isRun && <RunPanel live={live} transcripts={transcripts} onOpenRun={onOpenRun} onOpenStep={onOpenPath} />}
      {item && (
        <>
          <Blockers live={live} path={path} onOpenRun={onOpenRun} onOpenStep={onOpenPath} />
          <ItemPanel key={path} live={live} item={item} onOpenStep={onOpenPath} />
        </>
      )}
      {node && !step && (
        <div>
          <Status status={isEnded ? "not reached" : "not started"} />
        </div>
      )}
      {node && getKindEntry(node.kind).renderDiagram?.(node.config)}
      {step && (
        <StepPanel
          key={path}
          live={live}
          step={step}
          turns={transcripts.get(path)}
          onOpenItem={onOpenPath}
          onOpenStep={onOpenPath}
          onOpenRun={onOpenRun}
        />
      )}
    </>
  )
}

/** `Details` of a step or an item of a child run. */
export function ChildDetails({ target, ...props }: Handlers & Pick<Props, "onClose"> & { target: TraceTarget }) {
  const { query, transcripts } = useRun(target.runId)
  return (
    <Loaded query={query}>
      {(live) => (
        <Details {...props} live={live} transcripts={transcripts} path={target.path}>
          <StackButton onClick={() => props.onOpenRun(target.runId)}>
            Open the child run “{getRunName(live.run)}”
          </StackButton>
        </Details>
      )}
    </Loaded>
  )
}
