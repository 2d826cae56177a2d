import * as Effect from "effect/Effect"
import { GraphInvalidError, isCodeTrigger } from "#internal/core"
import { iterateRawNodes } from "./overview.ts"

/**
 * Why an author's graph may not be published or run, if it has the trigger of a workflow written in code. That trigger
 * opens the workflow's own steps to the graph, which could then call them without the approvals around them.
 */
export function findReservedTrigger(graph: unknown): GraphInvalidError | undefined {
  for (const { kind, config } of iterateRawNodes(graph)) {
    if (kind !== "trigger" || typeof config.triggerKind !== "string" || !isCodeTrigger(config.triggerKind)) continue
    const message = `The trigger "${config.triggerKind}" belongs to a workflow that is defined in code. Choose another trigger.`
    return GraphInvalidError.of([{ message, field: "config.triggerKind" }])
  }
  return undefined
}

/** Fails for a graph that `findReservedTrigger` objects to. */
export function rejectReservedTrigger(graph: unknown): Effect.Effect<void, GraphInvalidError> {
  const error = findReservedTrigger(graph)
  return error ? Effect.fail(error) : Effect.void
}
