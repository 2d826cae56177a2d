import type { WfStep } from "weft-sdk/client"
import type { GraphEdge } from "weft-sdk/graph"
import { type Graph, isErrorEdge } from "../graph/model.ts"
import type { Mark } from "../canvas/NodeCard.tsx"
import { pluralize } from "../kit/format.ts"
import { getKindEntry } from "../kinds/kinds.tsx"
import type { LiveRun } from "../runs/useRun.ts"
import { describeStep } from "./step-status.ts"
import { findErrorRoute, getParentPath, isHandledFailure, isPinnedStep } from "./steps.ts"

/** Builds the status marks of one graph: the run's own, or that of the item or pass `within`. */
export function buildStepMarks(graph: Graph, live: LiveRun, within: string) {
  const byNode = new Map<string, WfStep>()
  // By the iteration's path, not its id, so that iterations in different items are counted separately.
  const itemCounts = new Map<string, number>()
  const undonePaths: string[] = []
  for (const step of live.steps.values()) {
    const item = getParentPath(step.path)
    if (item === within) byNode.set(step.nodeId, step)
    if (item && step.nodeKind === "trigger")
      itemCounts.set(getParentPath(item), (itemCounts.get(getParentPath(item)) ?? 0) + 1)
    if (step.compensation?.status === "completed") undonePaths.push(step.path)
  }
  function getStepMark(step: WfStep | undefined): Mark {
    if (!step) return { tone: "idle" }
    const { tone, text } = describeStep(live, step)
    const detail = step.compensation?.error ?? step.error ?? undefined
    const unit = getKindEntry(step.nodeKind).subgraphUnit
    if (!unit || isPinnedStep(live, step)) return { tone, text, detail }
    const count = pluralize(itemCounts.get(step.path) ?? 0, unit)
    const undoneCount = undonePaths.filter((path) => path.startsWith(`${step.path}/`)).length
    if (undoneCount === 0) return { tone, text: `${count} · ${text}`, detail }
    return {
      tone: tone === "success" ? "neutral" : tone,
      text: `${count} · ${undoneCount.toLocaleString("en")} undone`,
      detail,
    }
  }
  function getEdgeTone(edge: GraphEdge): Mark["tone"] {
    const from = byNode.get(edge.source)
    if (from?.finishedAt == null || !byNode.has(edge.target)) return "idle"
    if (isErrorEdge(edge) !== isHandledFailure(live, from)) return "idle"
    if (isErrorEdge(edge)) return edge.condition === findErrorRoute(live, from) ? "warning" : "idle"
    return edge.condition === null || edge.condition === from.branchResult?.result ? "success" : "idle"
  }
  const marks = new Map(
    graph.nodes.filter(({ kind }) => kind !== "note").map(({ id }) => [id, getStepMark(byNode.get(id))]),
  )
  return { byNode, marks, itemCounts, getEdgeTone }
}

export interface StepMarks extends ReturnType<typeof buildStepMarks> {}
