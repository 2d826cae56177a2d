// The rows of the waterfall: steps, their items and spans, and the steps of child runs.
import type { WfStep } from "weft-sdk/client"
import { getKindEntry } from "../../kinds/kinds.tsx"
import { formatElapsed, toSentenceCase } from "../../kit/format.ts"
import { getTone, type Tone } from "../../kit/layout.tsx"
import { CALL_OUTCOMES, describeCallOutcome, describeOutcome } from "../../runs/reconciliation.ts"
import { hasEnded } from "../../runs/status.ts"
import type { LiveRun, Span } from "../../runs/useRun.ts"
import { getRunName } from "../../runs/run-name.ts"
import { describeWait, getSpanLabel } from "../span-labels.ts"
import { describeStep } from "../step-status.ts"
import { getStepLabel } from "../steps.ts"
import { getStepStatus, getStructure, type Item } from "../structure.ts"

/** A step or an item, of the run or of a descendant. */
export interface TraceTarget {
  readonly runId: string
  readonly path: string
}

export interface TraceNode extends TraceTarget {
  readonly id: string
  readonly label: string
  readonly nodeKind?: WfStep["nodeKind"] | undefined
  readonly spanKind?: Span["kind"]
  readonly status: Span["status"] | "running"
  readonly tone: Tone
  /** Its duration, or its state in a word. */
  readonly statusText: string
  /** Its error, or what it waits for. */
  readonly detail?: string | null | undefined
  readonly startedAt: number
  readonly finishedAt: number | null
  /** For a failed attempt: the end of the delay that follows it. */
  readonly retriedAt?: number | undefined
  readonly isWait: boolean
  readonly children: readonly TraceNode[]
  /** Whether it, or a row under it, has failed or is waiting. */
  readonly needsAttention: boolean
  readonly startsExpanded: boolean
  /** Its children are the steps of this run, once that is loaded. */
  readonly childRunId?: string | undefined
}

export const getNodeId = ({ runId, path }: TraceTarget) => `${runId}/${path}`

/** A row with more children than this starts folded, unless one of them needs attention. */
const MAX_EXPANDED_CHILDREN = 20
/** Each expanded child run is loaded and polled, so few start expanded: this many per run, to this depth. */
const MAX_EXPANDED_RUNS = 3

const WAIT_KINDS = new Set(["approval", "reconciliation", "message", "timer", "backoff", "wait"])
const NO_NODES: readonly TraceNode[] = []

const needsAttention = (status: string, children: readonly TraceNode[]) =>
  status === "failed" || status === "waiting" || children.some((child) => child.needsAttention)

const formatStatus = (node: Pick<TraceNode, "status" | "startedAt" | "finishedAt">) =>
  node.status === "completed" ? formatElapsed(node) : toSentenceCase(node.status)

/** Only the end of a turn, a call or an attempt is stored. Each starts at the end of what it had to wait for. */
function inferStartTime(span: Span, earlierSpans: readonly Span[], step: WfStep): number {
  if (span.startedAt !== undefined) return span.startedAt
  const isOfTurn = span.kind === "turn" || (span.kind === "attempt" && span.key === step.path)
  const predecessor = earlierSpans.findLast(({ kind, key }) => {
    if (kind === "attempt") return span.kind === "attempt" && key === span.key
    return isOfTurn || kind === "turn" || (key === span.key && WAIT_KINDS.has(kind))
  })
  return (predecessor?.kind === "attempt" ? predecessor.dueAt : predecessor?.finishedAt) ?? step.startedAt
}

/** Builds the rows of `live`. `childRuns` has the descendants that are loaded. */
export function buildTree(live: LiveRun, childRuns: ReadonlyMap<string, LiveRun>, runDepth = 0): readonly TraceNode[] {
  const { stepsByItem, itemsByStep, spansByStep, failedItemCounts } = getStructure(live)
  const runId = live.run.id
  const childSpans = live.spans.filter(({ run }) => run)
  const expandedChildSpans = (
    childSpans.length <= MAX_EXPANDED_RUNS ? childSpans : childSpans.filter(({ status }) => status === "failed")
  ).slice(0, runDepth < MAX_EXPANDED_RUNS ? MAX_EXPANDED_RUNS : 0)

  function createSpanNode(span: Span, index: number, step: WfStep, inferredStart: number): TraceNode {
    const { kind, status, run } = span
    const child = run && childRuns.get(run.id)
    const children = child ? buildTree(child, childRuns, runDepth + 1) : NO_NODES
    // A resumed run inherits turns and calls that ended before its step started.
    const clamp = (time: number) => Math.min(Math.max(time, step.startedAt), step.finishedAt ?? Infinity)
    const end = span.finishedAt ?? step.finishedAt
    const finishedAt = end === null ? null : clamp(end)
    const times = { startedAt: Math.min(clamp(inferredStart), finishedAt ?? Infinity), finishedAt }
    const failedCount = status === "completed" && run?.failedItems
    const isSimulated =
      kind === "call" && status === "completed" && live.simulation?.simulatedToolIds.includes(span.name!)
    const { reconciliation } = span
    const outcome =
      reconciliation && (kind === "reconciliation" ? describeOutcome : describeCallOutcome)(reconciliation)
    const shownStatus = status === "waiting" && (child ?? { run }).run?.status === "running" ? "running" : status
    return {
      id: `${runId}/${step.path} ${run?.id ?? `${kind} ${index}`}`,
      runId,
      path: step.path,
      label: run ? getRunName(run) : getSpanLabel(span),
      spanKind: kind,
      status: shownStatus,
      tone: failedCount ? "danger" : kind === "attempt" ? "warning" : getTone(shownStatus),
      statusText: failedCount ? `${failedCount} failed` : formatStatus({ status: shownStatus, ...times }),
      ...(isSimulated && { tone: "neutral", statusText: "Simulated" }),
      detail: status === "waiting" && !run ? describeWait(span) : (span.error ?? run?.error),
      ...(outcome && { tone: outcome.tone, statusText: outcome.shortText }),
      ...(outcome && status !== "waiting" && { detail: `${outcome.detail} ${span.error ?? ""}`.trimEnd() }),
      ...(run?.unknownCalls && { tone: "warning", statusText: CALL_OUTCOMES.unknown.shortText }),
      ...times,
      retriedAt: kind === "attempt" ? clamp(span.dueAt!) : undefined,
      isWait: WAIT_KINDS.has(kind),
      children,
      needsAttention: !!failedCount || !!run?.unknownCalls || needsAttention(status, children),
      startsExpanded: expandedChildSpans.includes(span),
      childRunId: run?.id,
    }
  }

  function createSpanNodes(step: WfStep, spans: readonly Span[]): TraceNode[] {
    const getTime = (span: Span) => span.finishedAt ?? Number.MAX_VALUE
    const earlier: Span[] = []
    const nodes = spans
      .filter(({ kind }) => kind !== "timeout")
      .toSorted((a, b) => getTime(a) - getTime(b))
      .map((span, index) => {
        const node = createSpanNode(span, index, step, inferStartTime(span, earlier, step))
        earlier.push(span)
        return node
      })
    // A node that is one call has no span for its last attempt, which is the step's own outcome.
    const last = nodes.at(-1)
    if (last?.spanKind !== "attempt" || !step.attempts || step.finishedAt === null) return nodes
    const final = { status: step.status, startedAt: last.retriedAt!, finishedAt: step.finishedAt }
    const outcome = { tone: getTone(step.status), statusText: formatStatus(final), detail: step.error }
    return [
      ...nodes,
      {
        ...last,
        ...final,
        ...outcome,
        id: `${last.id} final`,
        label: `Attempt ${step.attempts}`,
        retriedAt: undefined,
      },
    ]
  }

  function createItemNode(item: Item, unit: string, isOnlyItem: boolean): TraceNode {
    const { path, status, startedAt, finishedAt } = item
    const children = item.steps.map(createStepNode)
    const failedCount = status === "completed" && failedItemCounts.get(path)
    const isNotable = needsAttention(status, children)
    return {
      id: getNodeId({ runId, path }),
      runId,
      path,
      label: `${unit} ${item.index + 1}`,
      status,
      tone: failedCount ? "danger" : getTone(status),
      statusText: failedCount ? `${failedCount} failed` : formatStatus(item),
      detail: item.failedStep?.error,
      startedAt,
      finishedAt,
      isWait: false,
      children,
      needsAttention: isNotable,
      startsExpanded: isNotable || isOnlyItem,
    }
  }

  function createStepNode(step: WfStep): TraceNode {
    const { path, nodeKind, startedAt } = step
    const status = getStepStatus(live, step)
    const items = itemsByStep.get(path)
    const spans = spansByStep.get(path)
    // An approval or a wait is its own span.
    const isWait = WAIT_KINDS.has(nodeKind)
    let children = spans && !isWait ? createSpanNodes(step, spans) : NO_NODES
    if (items) {
      const unit = toSentenceCase(getKindEntry(nodeKind).subgraphUnit ?? "item")
      children = [...items.map((item) => createItemNode(item, unit, items.length === 1)), ...children]
    }
    const openSpan = isWait && status === "waiting" ? spans?.find((span) => span.status === "waiting") : undefined
    const { tone, text, shortText } = describeStep(live, step)
    const isNotable = needsAttention(status, children)
    return {
      id: getNodeId({ runId, path }),
      runId,
      path,
      label: getStepLabel(live, step),
      nodeKind,
      status,
      tone,
      statusText: shortText ?? text,
      detail: openSpan ? describeWait(openSpan) : step.error,
      startedAt,
      finishedAt: step.finishedAt ?? (hasEnded(live.run.status) ? live.run.finishedAt : null),
      isWait,
      children,
      needsAttention: isNotable,
      startsExpanded: isNotable || children.length <= MAX_EXPANDED_CHILDREN,
    }
  }

  return stepsByItem.get("")?.map(createStepNode) ?? NO_NODES
}
