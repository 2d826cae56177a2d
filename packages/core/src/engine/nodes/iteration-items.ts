import * as Effect from "effect/Effect"
import { NodeError } from "../../values/errors.ts"
import { resolveBinding } from "../../graph/bindings.ts"
import type { PlanNode } from "../../graph/plan.ts"
import type { NodeKind } from "../../graph/schema.ts"
import { formatPreview } from "../../values/json.ts"
import type { NodeTask } from "../driver/NodeRunners.ts"

/** The items in an iteration's source. A value other than an array is a filter's only match, or none. */
export const toItems = (value: unknown): readonly unknown[] =>
  Array.isArray(value) ? value : value === undefined ? [] : [value]

const NOT_AN_ARRAY = "must be a list, not"

/** The items that an iteration runs. It fails if the source is neither an array nor the result of a JSONata filter. */
export const resolveItems = Effect.fnUntraced(function* ({
  run,
  executor,
  node,
  outputs,
  step,
}: NodeTask<"iteration">) {
  const { source } = node.config
  if (!source) return yield* new NodeError({ message: "config.source is missing." })
  const value = resolveBinding(source, outputs)
  if (Array.isArray(value)) return toItems(value)

  const producer = findProducer(executor.findNode(source.nodeId))?.node
  const message = `config.source ${NOT_AN_ARRAY} ${formatPreview(value)}.`
  if (producer?.kind !== "transform" || value === null) return yield* new NodeError({ message })
  const expression = producer.config.expression.trim()
  const { isFilterExpression } = yield* run.durable.compute(
    Effect.promise(() => import("../../graph/expressions/is-filter.ts")),
  )
  // Later steps may have acted on a stored rejection of this value.
  const wasRejected = run.spec.decisions?.get(step.path)?.error?.includes(NOT_AN_ARRAY)
  if (source.path === "" && !wasRejected && isFilterExpression(expression)) return toItems(value)
  const fix =
    source.path === "" ? `write the expression as [${expression}]` : `put [ ] around the value of ${source.path}`
  return yield* new NodeError({
    message: `${message} JSONata returns an array only for two or more matches. To always get one, ${fix} in "${producer.id}".`,
  })
})

const KINDS_THAT_PASS_INPUT: readonly NodeKind[] = ["branch", "switch", "approval"]

/** The node that computed the output of `planned`. */
function findProducer(planned: PlanNode | undefined): PlanNode | undefined {
  let producer = planned
  while (producer?.incoming.length === 1 && KINDS_THAT_PASS_INPUT.includes(producer.node.kind)) {
    producer = producer.incoming[0]!.from
  }
  return producer
}
