import * as Effect from "effect/Effect"
import { resolvePolicy, REPEATABLE_CALL } from "../../durable/policy.ts"
import { type RunError, ValueError } from "../../values/errors.ts"
import { type Outputs, resolveBinding, resolveBindings, resolveSourceOrInput } from "../../graph/bindings.ts"
import { getDescriptor, type GraphNode, type NodeKind } from "../../graph/schema.ts"
import { MAX_VALUE_SIZE } from "../../values/limits.ts"
import { estimateSize } from "../../values/json-size.ts"
import type { NodeResult, NodeRunner, NodeTask } from "../driver/NodeRunners.ts"

/** Whether a kind of node only forwards values that exist already. Storage then keeps no second copy. */
export const isPassthroughKind = (kind: NodeKind) => !getDescriptor(kind).createsOutput

/** The output of a node that only forwards. */
export function getForwardedValue(node: GraphNode, input: unknown, outputs: Outputs): unknown {
  if (node.kind === "output") return resolveSourceOrInput(node.config.source, input, outputs)
  if (node.kind !== "passthrough") return input
  const { value, fields = {} } = node.config
  if (value) return resolveBinding(value, outputs)
  return Object.keys(fields).length > 0 ? resolveBindings(fields, outputs) : input
}

/** Reading a blob is I/O, so a pure node that needs one becomes a step. `finish` turns the text into its output. */
export function withBlobs<A>(
  { run, node, step }: NodeTask,
  boundValue: A,
  finish: (expanded: A) => Effect.Effect<unknown, RunError>,
): Effect.Effect<NodeResult, RunError> {
  const policy = resolvePolicy(REPEATABLE_CALL, node.execution, run.context.executionOverride)
  const body = () =>
    run.getSession().pipe(
      Effect.flatMap((session) => run.blobs.expand(boundValue, session)),
      Effect.flatMap(finish),
    )
  return Effect.map(run.durable.step(step.path, policy, body), (output) => ({ output }))
}

/** Joins and passthroughs copy nothing, so a few dozen can build a value that no storage or caller could take. */
export const runOutput: NodeRunner<"output"> = ({ node, input, outputs }) => {
  const output = getForwardedValue(node, input, outputs)
  if (estimateSize(output) <= MAX_VALUE_SIZE) return Effect.succeed({ output })
  return Effect.fail(new ValueError({ message: `The Output's value is larger than ${MAX_VALUE_SIZE / 2 ** 20} MiB.` }))
}

export const runPassthrough: NodeRunner<"passthrough"> = (task) => {
  const { run, node, input, outputs } = task
  const output = getForwardedValue(node, input, outputs)
  const isBound = node.config.value !== undefined || output !== input
  return isBound && run.blobs.needsExpanding(output)
    ? withBlobs(task, output, Effect.succeed)
    : Effect.succeed({ output })
}
