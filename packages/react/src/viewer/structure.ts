// A run's flat steps and spans, grouped by what contains them.
import type { WfStep } from "weft-sdk/client"
import { hasEnded } from "../runs/status.ts"
import type { LiveRun, Span } from "../runs/useRun.ts"
import { getParentPath, isHandledFailure, listPathPrefixes } from "./steps.ts"

/** An item of an iteration, or a pass of a loop. */
export interface Item {
  readonly path: string
  readonly index: number
  readonly status: WfStep["status"]
  readonly startedAt: number
  readonly finishedAt: number | null
  readonly steps: readonly WfStep[]
  /** The step that failed it. An item that reached no Output may have none. */
  readonly failedStep: WfStep | undefined
}

export interface RunStructure {
  /** By the path of their item, or `""`, in the order they started. */
  readonly stepsByItem: ReadonlyMap<string, readonly WfStep[]>
  readonly itemsByStep: ReadonlyMap<string, readonly Item[]>
  readonly spansByStep: ReadonlyMap<string, readonly Span[]>
  /** The failed items under each step, at any depth, those of child runs included. */
  readonly failedItemCounts: ReadonlyMap<string, number>
  /** The run's own failed items. */
  readonly failedItems: readonly Item[]
  /** The paths of the iterations and loops whose unfinished items all wait. */
  readonly waitingPaths: ReadonlySet<string>
}

/** The step that `key` belongs to. */
export const findOwnerStep = ({ steps }: LiveRun, key: string) =>
  steps.get(listPathPrefixes(key).findLast((path) => steps.has(path)) ?? "")

const resolveStatus = (waitingPaths: ReadonlySet<string>, { path, status }: WfStep) =>
  status === "running" && waitingPaths.has(path) ? "waiting" : status

/** The server reports an iteration or a loop as running until it ends. */
export const getStepStatus = (live: LiveRun, step: WfStep) => resolveStatus(getStructure(live).waitingPaths, step)

function createItem(live: LiveRun, path: string, steps: readonly WfStep[], waitingPaths: ReadonlySet<string>): Item {
  const hasStatus = (expected: WfStep["status"]) => steps.some((step) => resolveStatus(waitingPaths, step) === expected)
  const failedStep = steps.findLast((step) => step.status === "failed" && !isHandledFailure(live, step))
  function getStatus(): Item["status"] {
    if (hasStatus("running")) return "running"
    if (hasStatus("waiting")) return "waiting"
    if (steps.some(({ nodeKind, status }) => nodeKind === "output" && status === "completed")) return "completed"
    if (failedStep) return "failed"
    if (hasStatus("cancelled")) return "cancelled"
    // A node that has only just started has no step yet.
    const containerStatus = live.steps.get(getParentPath(path))?.status ?? "running"
    return containerStatus === "running" || containerStatus === "cancelled" ? containerStatus : "failed"
  }
  const status = getStatus()
  const isActive = (status === "running" || status === "waiting") && !hasEnded(live.run.status)
  return {
    path,
    index: steps[0]!.itemIndex!,
    status,
    startedAt: steps[0]!.startedAt,
    finishedAt: isActive
      ? null
      : steps.reduce((latest, step) => Math.max(latest, step.finishedAt ?? step.startedAt), 0),
    steps,
    failedStep: status === "failed" ? failedStep : undefined,
  }
}

function buildStructure(live: LiveRun): RunStructure {
  const stepsByItem = Map.groupBy(live.steps.values(), ({ path }) => getParentPath(path))
  const items: Item[] = []
  const [waitingPaths, runningPaths] = [new Set<string>(), new Set<string>()]
  // Inner items come first, since an item's status depends on theirs.
  for (const [path, steps] of [...stepsByItem].toSorted(([a], [b]) => b.length - a.length)) {
    steps.sort((a, b) => a.startedAt - b.startedAt || a.sequence - b.sequence)
    if (!path) continue
    const item = createItem(live, path, steps, waitingPaths)
    items.push(item)
    const container = getParentPath(path)
    if (item.status === "running") runningPaths.add(container)
    if (runningPaths.has(container)) waitingPaths.delete(container)
    else if (item.status === "waiting") waitingPaths.add(container)
  }
  const itemsByStep = Map.groupBy(items, ({ path }) => getParentPath(path))
  for (const siblings of itemsByStep.values()) siblings.sort((a, b) => a.index - b.index)

  const failedItemCounts = new Map<string, number>()
  function addFailedItems(key: string, count: number) {
    for (const path of listPathPrefixes(key)) failedItemCounts.set(path, (failedItemCounts.get(path) ?? 0) + count)
  }
  // A failed pass fails its loop, and is no failed item.
  const failedItems = items.filter(
    ({ path, status }) => status === "failed" && live.steps.get(getParentPath(path))?.nodeKind === "iteration",
  )
  for (const { path } of failedItems) addFailedItems(getParentPath(path), 1)
  for (const { key, run } of live.spans) if (run?.failedItems) addFailedItems(key, run.failedItems)
  const spansByStep = Map.groupBy(live.spans, ({ key }) => findOwnerStep(live, key)?.path ?? "")
  return { stepsByItem, itemsByStep, spansByStep, failedItemCounts, failedItems, waitingPaths }
}

const structures = new WeakMap<LiveRun, RunStructure>()

export function getStructure(live: LiveRun): RunStructure {
  if (!structures.has(live)) structures.set(live, buildStructure(live))
  return structures.get(live)!
}

export const findItem = (live: LiveRun, path: string) =>
  getStructure(live)
    .itemsByStep.get(getParentPath(path))
    ?.find((item) => item.path === path)
