import * as Effect from "effect/Effect"
import { NodeError, toRunError } from "../../values/errors.ts"
import { resolveBindings, resolveSourceOrInput } from "../../graph/bindings.ts"
import { isRecord } from "../../values/json.ts"
import { bindExpression } from "./expression.ts"
import { withBlobs } from "./forward.ts"
import type { NodeRunner } from "../driver/NodeRunners.ts"

export const runTransform: NodeRunner<"transform"> = (task) => {
  const { run, node, input, outputs, step } = task
  const { expression, source, inputs, outputShape } = node.config
  if (!expression.trim()) return Effect.fail(new NodeError({ message: "config.expression is blank." }))

  const bound = { root: resolveSourceOrInput(source, input, outputs), variables: resolveBindings(inputs, outputs) }
  const evaluateExpression = bindExpression(run, step.path, "config.expression", expression)
  const evaluate = (given: typeof bound) =>
    outputShape === "conversation"
      ? Effect.tap(evaluateExpression(given), (output) =>
          Effect.try({ try: () => checkConversation(output), catch: toRunError }),
        )
      : evaluateExpression(given)
  if (run.blobs.needsExpanding(bound)) return withBlobs(task, bound, evaluate)
  return Effect.map(run.durable.compute(evaluate(bound)), (output) => ({ output }))
}

function checkConversation(value: unknown): void {
  const createError = (reason: string) =>
    new NodeError({ message: `The result of config.expression is not a conversation: ${reason}.` })
  if (!Array.isArray(value)) throw createError("the value must be an array of messages")
  for (const [i, message] of value.entries()) {
    const { id = "", role, parts } = isRecord(message) ? message : ({} as Record<string, unknown>)
    if (role !== "system" && role !== "user" && role !== "assistant")
      throw createError(`[${i}].role must be system, user or assistant`)
    if (typeof id !== "string") throw createError(`[${i}].id must be a string`)
    if (!Array.isArray(parts) || parts.length === 0) throw createError(`[${i}].parts must be a non-empty array`)
    const untyped = parts.findIndex((part) => !isRecord(part) || typeof part.type !== "string")
    if (untyped >= 0) throw createError(`[${i}].parts[${untyped}].type must be a string`)
  }
}
