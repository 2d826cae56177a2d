import { addUsage, describeRound, NO_USAGE, groupRounds } from "../agent/transcript.ts"
import type { Entry } from "../durable/Journal.ts"
import { type Outputs, resolveBinding, resolveBindings } from "../graph/bindings.ts"
import { findNode, type Plan, type PlanEdge, type PlanNode } from "../graph/plan.ts"
import * as Result from "effect/Result"
import { resolveHttpArguments } from "../graph/http-arguments.ts"
import { getHttpToolId } from "../graph/kinds/http-request.ts"
import { getDescriptor, type GraphNode, type NodeKind } from "../graph/schema.ts"
import { reviveError } from "../values/errors.ts"
import { createRoutedFailure, findErrorRoute, locateError } from "./driver/failure-routing.ts"
import { resolveCodeArgument } from "./nodes/code.ts"
import { getForwardedValue, isPassthroughKind } from "./nodes/forward.ts"
import { toItems } from "./nodes/iteration-items.ts"
import { buildNodeInput } from "./scheduler/input.ts"
import type { ReducedStep, StepRecord } from "../services/Recorder.ts"
import * as StepPath from "../values/StepPath.ts"

/** The kinds whose `meta` follows from the graph, unless an approver has corrected the arguments. */
const CALL_KINDS: readonly NodeKind[] = ["tool", "http", "code"]

/** The parts of a step that must be stored, beyond its identity and status. */
export function reduceStep(step: StepRecord, via: readonly PlanEdge[]): Pick<ReducedStep, "output" | "meta" | "via"> {
  const { nodeKind, meta } = step
  const isChoice = via.length > 0 && via.length < via[0]!.to.incoming.length
  return {
    via: isChoice ? via.map(({ index }) => index) : undefined,
    output: (isPassthroughKind(nodeKind) && !step.isPassInput) || step.failure ? undefined : step.output,
    meta:
      CALL_KINDS.includes(nodeKind) && !meta?.isCorrected
        ? undefined
        : nodeKind === "agent" && meta
          ? { ...meta, steps: undefined }
          : meta,
  }
}

/** The arguments are absent if resolving them is what failed the node. */
function describeCall({ kind, config }: GraphNode<"tool" | "http">, outputs: Outputs) {
  const args = Result.try(() =>
    kind === "tool" ? resolveBindings(config.args, outputs) : resolveHttpArguments(config, outputs, true),
  )
  return { toolId: kind === "tool" ? config.toolId : getHttpToolId(config), args: Result.getOrUndefined(args) }
}

/**
 * Creates the function that restores what `reduceStep` omitted. `stored` has the steps of the run by path. Call it for
 * them in the order they were stored, or it recurses through a whole chain of steps that forward a value.
 */
export function createStepRestorer<S extends ReducedStep>(
  plan: Plan,
  triggerOutput: unknown,
  stored: ReadonlyMap<string, S>,
  entries: Iterable<Entry>,
): (step: S) => S & StepRecord {
  const restored = new Map<string, S & StepRecord>()
  const agents = groupRounds(entries)

  /** Resolves the refs of the graph that the step at `path` is in. */
  const createOutputs = (path: string): Outputs => {
    const iteration = StepPath.getContainer(path)
    const { byId } = iteration ? findNode(plan, iteration)!.subplan! : plan
    return {
      outputOf(nodeId) {
        const planned = byId.get(nodeId)
        if (!planned) return createOutputs(iteration).outputOf(nodeId)
        const step = stored.get(StepPath.getSibling(path, planned.segment))
        return step && restore(step).output
      },
    }
  }

  function restoreInput({ path, via, itemIndex, output }: S, { node, incoming }: PlanNode, outputs: Outputs): unknown {
    if (node.kind !== "trigger")
      return buildNodeInput(node, via ? incoming.filter(({ index }) => via.includes(index)) : incoming, outputs)
    if (itemIndex === undefined) return triggerOutput
    const iteration = StepPath.getContainer(path)
    const { kind, config } = (findNode(plan, iteration) as PlanNode<"iteration" | "loop">).node
    if (getDescriptor(kind).repeatsSubgraph) return output
    return toItems(resolveBinding(config.source!, createOutputs(iteration)))[itemIndex]
  }

  function restore(step: S): S & StepRecord {
    const cached = restored.get(step.path)
    if (cached) return cached
    const planned = findNode(plan, step.path)!
    const { node } = planned
    const outputs = createOutputs(step.path)
    const fullStep: S & StepRecord = { ...step, input: restoreInput(step, planned, outputs) }
    if (step.status === "failed" && node.execution?.continueOnError) fullStep.output = null
    // A row that is a journal entry has its failure whether or not that was routed.
    if (step.failure && findErrorRoute(planned, step.failure) !== undefined) {
      const routed = createRoutedFailure(locateError(planned, step.path, reviveError(step.failure)), fullStep.input)
      Object.assign(fullStep, { output: routed, failure: routed.error })
    } else delete fullStep.failure
    if (step.status === "completed" && step.output === undefined && isPassthroughKind(node.kind)) {
      fullStep.output = getForwardedValue(node, fullStep.input, outputs)
    }
    if ((node.kind === "tool" || node.kind === "http") && !step.meta?.isCorrected)
      fullStep.meta = describeCall(node, outputs)
    if (node.kind === "code")
      fullStep.meta = {
        args: Result.getOrUndefined(Result.try(() => resolveCodeArgument(node.config, fullStep.input, outputs))),
      }
    if (node.kind === "agent" && step.meta) {
      const rounds = agents.get(step.path) ?? []
      const totalUsage = rounds.reduce((sum, { turn }) => addUsage(sum, turn.usage), NO_USAGE)
      fullStep.meta = { ...step.meta, steps: rounds.map(describeRound), totalUsage }
    }
    restored.set(step.path, fullStep)
    return fullStep
  }
  return restore
}
