import { useVirtualizer } from "@tanstack/react-virtual"
import { ChevronsDownUp, ChevronsUpDown, FoldHorizontal, ZoomIn, ZoomOut } from "lucide-react"
import {
  type KeyboardEvent,
  type MouseEvent,
  type ReactNode,
  useEffect,
  useEffectEvent,
  useId,
  useMemo,
  useRef,
  useState,
} from "react"
import { formatDuration, toSentenceCase } from "../../kit/format.ts"
import { Button, IconButton, Input, Select } from "../../kit/primitives.tsx"
import { Empty, ErrorNotice } from "../../kit/states.tsx"
import { hasEnded } from "../../runs/status.ts"
import type { LiveRun } from "../../runs/useRun.ts"
import { type Folding, isFailure, isFiltering, listInnermostMatches, STATUS_FILTERS, type TraceFilter } from "./rows.ts"
import { createTimeScale, measureTree, type TimeScale } from "./scale.ts"
import { getExtent, ROW_HEIGHT, TraceRow } from "./TraceRow.tsx"
import { getNodeId, type TraceNode, type TraceTarget } from "./tree.ts"
import { useTraceRows } from "./useTraceRows.ts"

interface Props {
  live: LiveRun
  selected: TraceTarget | undefined
  onSelect: (target: TraceTarget) => void
  /** Lays out the trace's controls. */
  renderToolbar: (controls: ReactNode) => ReactNode
}

const DEFAULT_FOLDING: Folding = { byId: new Map() }

/** A run as a waterfall. Only the rows in view are rendered. */
export function Trace({ live, selected, onSelect, renderToolbar }: Props) {
  const [filter, setFilter] = useState<TraceFilter>({ text: "", status: "all" })
  const [folding, setFolding] = useState(DEFAULT_FOLDING)
  const { tree, filteredTree, rows, error } = useTraceRows(live, filter, folding)
  const failures = useMemo(() => listInnermostMatches(filteredTree, isFailure), [filteredTree])

  // Until a row is chosen, the active one is what failed the run. That moves into a child run once it is loaded.
  const [chosenId, setActiveId] = useState<string>()
  const cause = hasEnded(live.run.status)
    ? (failures.findLast(([root]) => root!.status === "failed") ?? failures[0])
    : undefined
  const activeId = chosenId ?? cause?.at(-1)!.id
  const activeIndex = useMemo(() => rows.findIndex(({ node }) => node.id === activeId), [rows, activeId])
  const activeRow = rows[activeIndex]

  const [shortensWaits, setShortensWaits] = useState(true)
  const [zoom, setZoom] = useState<readonly [number, number]>()
  const { range, idleIntervals } = useMemo(() => measureTree(tree, Date.now()), [tree])
  const scale = useMemo(
    () => createTimeScale(zoom ?? range, shortensWaits ? idleIntervals : []),
    [zoom, range, idleIntervals, shortensWaits],
  )

  const scroller = useRef<HTMLDivElement>(null)
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  })
  // Rows that arrive above the active one must not scroll the list while it is being read.
  const scrollToActiveRow = useEffectEvent(() => {
    const { startIndex = 0, endIndex = 0 } = virtualizer.range ?? {}
    const isNear = activeIndex >= startIndex - 1 && activeIndex <= endIndex + 1
    if (activeRow) virtualizer.scrollToIndex(activeIndex, { align: isNear ? "auto" : "center" })
  })
  useEffect(() => scrollToActiveRow(), [activeId, filter, activeIndex >= 0])

  const setExpanded = (nodes: readonly TraceNode[], isExpanded: boolean) =>
    setFolding({ ...folding, byId: new Map([...folding.byId, ...nodes.map(({ id }) => [id, isExpanded] as const)]) })
  /** `branch` is a node, preceded by its ancestors. */
  function revealNode(branch: readonly TraceNode[]) {
    setExpanded(branch.slice(0, -1), true)
    setActiveId(branch.at(-1)!.id)
  }
  const selectedId = selected && getNodeId(selected)
  const revealSelection = useEffectEvent(() => {
    if (!selectedId || (chosenId && activeRow && getNodeId(activeRow.node) === selectedId)) return
    const [branch] = listInnermostMatches(tree, ({ id }) => id === selectedId)
    if (branch) revealNode(branch)
  })
  useEffect(() => revealSelection(), [selectedId])

  function selectNode(node: TraceNode) {
    setActiveId(node.id)
    onSelect({ runId: node.runId, path: node.path })
  }
  function selectNextFailure() {
    const index = failures.findIndex((branch) => branch.at(-1)!.id === activeId)
    const isSelected = !!activeRow && getNodeId(activeRow.node) === selectedId
    const branch = failures[index >= 0 && !isSelected ? index : (index + 1) % failures.length]
    if (!branch) return
    revealNode(branch)
    selectNode(branch.at(-1)!)
  }
  function toggleZoom() {
    const node = activeRow?.node
    setZoom(zoom || !node ? undefined : [node.startedAt, Math.max(node.finishedAt ?? range[1], node.startedAt + 1)])
  }
  function changeFilter(change: Partial<TraceFilter>) {
    setFilter({ ...filter, ...change })
    setFolding(DEFAULT_FOLDING)
  }
  function handleClick({ target, detail: clickCount }: MouseEvent) {
    const element = target as Element
    const row = rows[Number(element.closest<HTMLElement>("[data-index]")?.dataset.index)]
    if (!row) return
    const isToggle = clickCount === 2 || element.closest(".wf-trace-toggle")
    if (isToggle && row.isExpanded !== undefined) setExpanded([row.node], !row.isExpanded)
    else selectNode(row.node)
  }
  function handleKey(event: KeyboardEvent) {
    if (event.ctrlKey || event.metaKey || event.altKey) return
    const moveTo = (index: number) => setActiveId(rows[Math.min(Math.max(index, 0), rows.length - 1)]?.node.id)
    const pageSize = Math.floor(scroller.current!.clientHeight / ROW_HEIGHT)
    const moveToParent = () =>
      moveTo(
        rows.findLastIndex(({ depth }, index) => index <= activeIndex && depth <= Math.max(activeRow!.depth - 1, 0)),
      )
    const select = () => activeRow && selectNode(activeRow.node)
    const commands: Record<string, () => void> = {
      ArrowDown: () => moveTo(activeIndex + 1),
      ArrowUp: () => moveTo(activeIndex - 1),
      PageDown: () => moveTo(activeIndex + pageSize),
      PageUp: () => moveTo(activeIndex - pageSize),
      Home: () => moveTo(0),
      End: () => moveTo(rows.length),
      ArrowRight: () =>
        activeRow?.isExpanded === false
          ? setExpanded([activeRow.node], true)
          : activeRow?.isExpanded && moveTo(activeIndex + 1),
      ArrowLeft: () => (activeRow?.isExpanded ? setExpanded([activeRow.node], false) : activeRow && moveToParent()),
      Enter: select,
      " ": select,
      n: selectNextFailure,
      z: toggleZoom,
    }
    const command = commands[event.key.length === 1 ? event.key.toLowerCase() : event.key]
    if (!command) return
    event.preventDefault()
    command()
  }

  const idPrefix = useId()
  const visibleItems = virtualizer.getVirtualItems()
  return (
    <>
      {renderToolbar(
        <>
          <Input
            type="search"
            aria-label="Filter the steps"
            placeholder="Name or error"
            value={filter.text}
            onChange={({ target }) => changeFilter({ text: target.value })}
          />
          <Select
            aria-label="Show only"
            value={filter.status}
            onChange={({ target }) => changeFilter({ status: target.value as TraceFilter["status"] })}
          >
            {STATUS_FILTERS.map((status) => (
              <option key={status} value={status}>
                {toSentenceCase(status)}
              </option>
            ))}
          </Select>
          {failures.length > 0 && (
            <Button variant="outline" size="sm" onClick={selectNextFailure}>
              Next failure
            </Button>
          )}
          <span className="wf-push" />
          {idleIntervals.length > 0 && (
            <IconButton
              label="Shorten long waits"
              icon={FoldHorizontal}
              aria-pressed={shortensWaits}
              onClick={() => setShortensWaits(!shortensWaits)}
            />
          )}
          <IconButton
            label={zoom ? "Show the whole run" : "Zoom to the row"}
            icon={zoom ? ZoomOut : ZoomIn}
            disabled={!zoom && !activeRow}
            onClick={toggleZoom}
          />
          <IconButton
            label="Expand all"
            icon={ChevronsUpDown}
            onClick={() => setFolding({ ...DEFAULT_FOLDING, expandsAll: true })}
          />
          <IconButton
            label="Fold all"
            icon={ChevronsDownUp}
            onClick={() => setFolding({ ...DEFAULT_FOLDING, expandsAll: false })}
          />
        </>,
      )}
      <ErrorNotice error={error} />
      <div className="wf-trace">
        <TimeAxis scale={scale} origin={range[0]} />
        {rows.length === 0 && <Empty title={isFiltering(filter) ? "No step matches" : "No step has started"} />}
        <div
          ref={scroller}
          className="wf-scroll wf-trace-rows"
          role="tree"
          aria-label="Steps"
          aria-activedescendant={
            visibleItems.some(({ index }) => index === activeIndex) ? `${idPrefix}${activeIndex}` : undefined
          }
          tabIndex={0}
          onKeyDown={handleKey}
          onClick={handleClick}
          onFocus={({ target }) => !activeRow && target.matches(":focus-visible") && setActiveId(rows[0]?.node.id)}
        >
          <div role="presentation" style={{ height: virtualizer.getTotalSize() }}>
            {visibleItems.map(({ index, start }) => {
              const row = rows[index]!
              return (
                <TraceRow
                  key={row.node.id}
                  row={row}
                  elementId={`${idPrefix}${index}`}
                  top={start}
                  scale={scale}
                  range={range}
                  graph={(row.node.runId === live.run.id && live.graph) || undefined}
                  isSelected={row.node.id === selectedId}
                  isActive={index === activeIndex}
                  index={index}
                />
              )
            })}
          </div>
        </div>
        {live.isTruncated && (
          <small>The trace shows at most 2,000 each of waits, attempts, turns and child runs.</small>
        )}
      </div>
    </>
  )
}

/** The labels of the times since `origin`, with their grid lines and the shortened waits behind the rows. */
function TimeAxis({ scale, origin }: { scale: TimeScale; origin: number }) {
  // After a long wait, times since `origin` would all round to one label.
  function formatTick(time: number) {
    const gapEnd = scale.gaps.findLast(([, to]) => to <= time)?.[1] ?? time
    return time > gapEnd ? `+${formatDuration(time - gapEnd)}` : formatDuration(time - origin)
  }
  return (
    <div className="wf-trace-axis" aria-hidden>
      {scale.gaps.map(([from, to]) => (
        <i key={from} title={`${formatDuration(to - from)} of waiting, shortened`} style={getExtent(scale, from, to)} />
      ))}
      {scale.ticks.map((time) => (
        <small key={time} style={getExtent(scale, time, time)}>
          {formatTick(time)}
        </small>
      ))}
    </div>
  )
}
