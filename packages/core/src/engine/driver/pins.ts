import { getDescriptor } from "../../graph/schema.ts"
import { canPinKind } from "../../graph/test-run.ts"
import * as StepPath from "../../values/StepPath.ts"
import type { NodeResult, NodeTask } from "./NodeRunners.ts"

/** Set on a test run that has pins or stops early. */
export interface TestOverrides {
  /** By node path, the outputs of the nodes that do not run. */
  readonly pins: Readonly<Record<string, unknown>>
}

/** The result of a pinned node. A run whose writes are real has none, whatever its settings contain. */
export function findPinnedResult({ run, node, step, input }: NodeTask): NodeResult | undefined {
  const pins = run.spec.testOverrides?.pins
  if (!pins || !run.context.simulate || !canPinKind(node.kind)) return undefined
  const nodePath = StepPath.toNodePath(step.path)
  if (!Object.hasOwn(pins, nodePath)) return undefined
  const descriptor = getDescriptor(node.kind)
  const output = descriptor.createsOutput ? pins[nodePath] : input
  const result = descriptor.pinnedDecision ?? descriptor.getEditedDecision?.(output)
  return result ? { output, branchResult: { result, reasoning: "The node is pinned" } } : { output }
}
