import { type ReactNode, useMemo, useState } from "react"
import { toSegment } from "#internal/core/values"
import { EMPTY_SELECTION, StandaloneCanvas } from "../canvas/Canvas.tsx"
import { ensurePositions } from "../canvas/layout.ts"
import { useCan } from "../data/hooks.ts"
import { type Graph, findNode, readGraph, getSubgraph } from "../graph/model.ts"
import { getKindEntry } from "../kinds/kinds.tsx"
import { Collapsible, readPreference, writePreference } from "../kit/Collapsible.tsx"
import { Header } from "../kit/layout.tsx"
import { MessageGraph } from "../kit/messages.ts"
import { Link } from "../kit/navigation.tsx"
import { Loaded } from "../kit/states.tsx"
import { RunStatus } from "../runs/RunsTable.tsx"
import { hasEnded } from "../runs/status.ts"
import { type LiveRun, useRun } from "../runs/useRun.ts"
import { getRunName } from "../runs/run-name.ts"
import { RunActions } from "./actions.tsx"
import { ChildDetails, Details } from "./Details.tsx"
import { Drawer } from "./Drawer.tsx"
import { ItemNavigation } from "./ItemNavigation.tsx"
import { buildStepMarks } from "./marks.ts"
import { getParentPath } from "./steps.ts"
import type { TraceTarget } from "./trace/tree.ts"

/** The viewer's selection: a node, within an item such as `each/3`. */
export interface RunFocus {
  readonly node?: string | undefined
  readonly item?: string | undefined
}

/** The props of `RunViewer`. */
export interface RunViewerProps {
  readonly runId: string
  readonly className?: string
  /** More buttons for the header, once the run has ended. */
  readonly actions?: ReactNode
  /** Navigates to a child, a fork or a retry. If omitted, the viewer shows that run itself. */
  readonly onOpenRun?: (runId: string) => void
  /** Pass both to control the selection, for example to store it in the URL. */
  readonly focus?: RunFocus
  readonly onFocus?: (focus: RunFocus) => void
}

export function Viewer({ runId: initialRunId, onOpenRun, focus, onFocus, actions }: RunViewerProps) {
  const [own, setOwn] = useState<{ runId: string; focus: RunFocus }>({ runId: initialRunId, focus: {} })
  const followed = useRun(own.runId)
  return (
    <Loaded query={followed.query}>
      {(live) => (
        <Run
          key={live.run.id}
          {...followed}
          live={live}
          actions={actions}
          focus={focus ?? own.focus}
          onFocus={onFocus ?? ((next) => setOwn({ ...own, focus: next }))}
          onOpenRun={onOpenRun ?? ((runId) => setOwn({ runId, focus: {} }))}
        />
      )}
    </Loaded>
  )
}

type RunProps = ReturnType<typeof useRun> &
  Required<Pick<RunViewerProps, "focus" | "onFocus" | "onOpenRun">> & { live: LiveRun; actions: ReactNode }

const FULL_HEIGHT_KEY = "wf-trace-full-height"

function TrialBanner({ liveReads, liveToolIds }: NonNullable<LiveRun["simulation"]>) {
  return (
    <div className="wf-banner" data-tone="info" role="note">
      This is a trial: its {liveReads ? "writes" : "tool calls"} are simulated
      {liveToolIds.length > 0 && `, apart from those of ${liveToolIds.join(", ")}`}.{" "}
      {liveReads ? "Reads and model" : "Model"} calls are real.
    </div>
  )
}

function getItemGraph(root: Graph, live: LiveRun, item: string): Graph {
  if (!item) return root
  const iteration = getParentPath(item)
  return getSubgraph(findNode(getItemGraph(root, live, getParentPath(iteration)), live.steps.get(iteration)?.nodeId))
}

function Run({ live, query, transcripts, isLive, focus, onFocus: reportFocus, onOpenRun, actions }: RunProps) {
  const { run, steps } = live
  const can = useCan()
  // A bare index is an item of `focus.node`.
  const item = /^\d+$/.test(focus.item ?? "") ? `${focus.node}/${focus.item}` : (focus.item ?? "")
  const iteration = steps.get(getParentPath(item))
  const root = useMemo(() => readGraph(live.graph), [live.graph])
  // Only the iteration decides which graph is shown, so new steps cause no new layout.
  const graph = useMemo(() => ensurePositions(getItemGraph(root, live, item)), [root, iteration?.path])
  const { byNode, marks, itemCounts, getEdgeTone } = useMemo(
    () => buildStepMarks(graph, live, item),
    [graph, live, item],
  )
  const node = findNode(graph, focus.node)
  const path = node ? `${item && `${item}/`}${toSegment(node.id)}` : item
  const selection = useMemo(() => (node ? new Set([node.id]) : EMPTY_SELECTION), [node])
  const [isFullHeight, setFullHeight] = useState(() => readPreference(FULL_HEIGHT_KEY) ?? false)
  function toggleHeight() {
    setFullHeight(!isFullHeight)
    writePreference(FULL_HEIGHT_KEY, !isFullHeight)
  }
  // `focus` cannot name a step of a child run. That selection lasts until `focus` changes.
  const [childSelection, setChildSelection] = useState<{ target: TraceTarget; focusedPath: string }>()
  const childTarget = childSelection?.focusedPath === path ? childSelection.target : undefined
  function onFocus(next: RunFocus) {
    setChildSelection(undefined)
    reportFocus(next)
  }
  const focusPath = (next: string) =>
    onFocus(steps.has(next) ? { node: steps.get(next)!.nodeId, item: getParentPath(next) } : { item: next })
  const selectTarget = (target: TraceTarget) =>
    target.runId === run.id ? focusPath(target.path) : setChildSelection({ target, focusedPath: path })
  const openRun = (runId: string) => (runId === run.id ? onFocus({}) : onOpenRun(runId))
  /** An iteration opens at its first item, and a loop at its latest pass. */
  function openSubgraph(nodeId: string) {
    const { path: container = "", nodeKind } = byNode.get(nodeId) ?? {}
    const count = itemCounts.get(container)
    if (count) onFocus({ item: `${container}/${nodeKind === "loop" ? count - 1 : 0}` })
  }
  return (
    <div className="wf-fill">
      <Header
        parent={{ label: "Runs", to: "runs" }}
        title={getRunName(run)}
        status={
          <>
            <span data-run-status={run.status}>
              <RunStatus run={run} />
            </span>
            {!hasEnded(run.status) && (
              <small role="status">{query.error ? "Reconnecting…" : isLive ? "Live" : "Polling"}</small>
            )}
          </>
        }
        actions={
          <>
            {run.workflowId && can("definitions:read") && (
              <span className="wf-only-link">
                <Link to={`${run.workflowId}/edit`}>Open workflow</Link>
              </span>
            )}
            {run.workflowId && hasEnded(run.status) && can("definitions:edit") && (
              <span className="wf-only-link">
                <Link to={`${run.workflowId}/edit?run=${run.id}`}>Load in the editor</Link>
              </span>
            )}
            {hasEnded(run.status) && actions}
            <RunActions live={live} onOpenRun={openRun} />
          </>
        }
      />
      {live.simulation && <TrialBanner {...live.simulation} />}
      <div className="wf-split">
        <div className="wf-fill">
          {!isFullHeight && (
            <StandaloneCanvas
              key={iteration?.path}
              graph={graph}
              marks={marks}
              getEdgeTone={getEdgeTone}
              selection={selection}
              onSelect={(change) =>
                onFocus({ item, node: [...change(selection)].findLast((id) => findNode(graph, id)) })
              }
              onOpen={openSubgraph}
            >
              {iteration && (
                <ItemNavigation
                  unit={getKindEntry(iteration.nodeKind).subgraphUnit ?? "item"}
                  index={Number(item.split("/").at(-1))}
                  count={itemCounts.get(iteration.path) ?? 0}
                  onLeave={() => focusPath(iteration.path)}
                  onChange={(index) => onFocus({ node: node?.id, item: `${iteration.path}/${index}` })}
                />
              )}
            </StandaloneCanvas>
          )}
          <Drawer
            live={live}
            selected={childTarget ?? (path ? { runId: run.id, path } : undefined)}
            onSelect={selectTarget}
            isFullHeight={isFullHeight}
            onToggleHeight={toggleHeight}
          />
        </div>
        <Collapsible name="details" side="right" expandKey={childTarget ?? (path || undefined)}>
          <aside className="wf-panel" aria-label="Details" tabIndex={0}>
            <MessageGraph value={live.graph ?? undefined}>
              {childTarget ? (
                <ChildDetails
                  key={childTarget.runId}
                  target={childTarget}
                  onOpenPath={(next) => selectTarget({ ...childTarget, path: next })}
                  onOpenRun={openRun}
                  onClose={() => onFocus({})}
                />
              ) : (
                <Details
                  live={live}
                  transcripts={transcripts}
                  path={path}
                  node={node}
                  onOpenPath={focusPath}
                  onOpenRun={openRun}
                  onClose={() => onFocus({})}
                />
              )}
            </MessageGraph>
          </aside>
        </Collapsible>
      </div>
    </div>
  )
}
