import type { Entry } from "../../durable/Journal.ts"
import { findNode, type Plan, type PlanEdge, type PlanNode } from "../../graph/plan.ts"
import { getDescriptor } from "../../graph/schema.ts"
import type { ReducedStep } from "../../services/Recorder.ts"
import * as StepPath from "../../values/StepPath.ts"

/** The columns of a stored step that determine which nodes ran after it. */
export type StoredDecision = Pick<ReducedStep, "status" | "branchResult" | "error" | "via">

const KEY_SUFFIX = "/decided"

/** If `entry` is a decision that a resume or a fork inherited, the path of its step. */
export const getDecisionPath = ({ key }: Entry): string | undefined =>
  // A key with an odd number of segments is the path of a node whose id is "decided".
  key.endsWith(KEY_SUFFIX) && key.split("/").length % 2 === 0 ? key.slice(0, -KEY_SUFFIX.length) : undefined

/**
 * The decisions that a run has already acted on, by step path. They take precedence over recomputation, so a change
 * to the engine's rules cannot send a replay down another branch.
 */
export class StoredDecisions {
  /** Whether the timeline shows that no code step of the run has skipped a channel message. */
  skippedNoMessages = false
  readonly #byPath = new Map<string, StoredDecision>()

  /** `steps` are the run's own stored steps. `entries` is its journal, which contains the inherited decisions. */
  constructor(
    plan: Plan,
    steps: ReadonlyMap<string, StoredDecision & Pick<ReducedStep, "nodeKind">>,
    entries: readonly Entry[],
  ) {
    for (const entry of entries) {
      const path = getDecisionPath(entry)
      if (path !== undefined) this.#byPath.set(path, entry.value as StoredDecision)
    }
    const addStep = (path: string) => {
      const step = steps.get(path)
      if (!step) return
      const { status, branchResult, error, via } = step
      // A running step must not replace the inherited record of its end.
      if (status !== "running" || !this.#byPath.has(path)) this.#byPath.set(path, { status, branchResult, error, via })
    }
    steps.forEach(({ nodeKind, branchResult }, path) => {
      if (getDescriptor(nodeKind).replaysStoredDecision) addStep(path)
      else if (nodeKind === "approval" && branchResult?.result !== "yes") {
        addStep(path)
        for (const { to } of findNode(plan, path)!.outgoing) addStep(StepPath.getSibling(path, to.segment))
      }
    })
  }

  get(path: string): StoredDecision | undefined {
    return this.#byPath.get(path)
  }

  /** The outgoing edges of the approval at `path` through which a stored step started. */
  listFollowedEdges({ outgoing }: PlanNode, path: string): PlanEdge[] {
    return outgoing.filter(({ to, index, isError }) => {
      const target = this.get(StepPath.getSibling(path, to.segment))
      return !isError && target !== undefined && (target.via?.includes(index) ?? true)
    })
  }

  /** The decisions that `isInherited` selects, as journal entries for a run that continues this one. */
  toEntries(isInherited: (path: string, decision: StoredDecision) => boolean): Entry[] {
    return [...this.#byPath]
      .filter(([path, decision]) => isInherited(path, decision))
      .map(([path, value]) => ({ key: path + KEY_SUFFIX, at: 0, attempts: 1, value }))
  }
}
