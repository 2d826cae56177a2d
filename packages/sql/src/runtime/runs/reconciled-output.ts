import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { canonicalJson, isHttpToolId, parseWith, StepPath, toHttpOutput } from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { InvalidRequestError } from "../../db/errors.ts"
import { findOpenReconciliation } from "../../store/waits.ts"

/** Parses the output that an operator supplies for a call as the tool's own result would have been parsed. */
export const parseReconciledOutput = Effect.fnUntraced(function* (waitId: string, output: unknown) {
  const wait = yield* findOpenReconciliation(waitId)
  // Nothing reads a compensation's output.
  if (!wait || StepPath.isCompensationKey(wait.key) || wait.request.compensationError !== undefined) return output
  // Evidence has been through the schema, and a second parse would apply its transforms twice.
  const { evidence } = wait
  if (evidence?.output !== undefined && canonicalJson(evidence.output) === canonicalJson(output)) return output

  const { toolId, hasOutputSchema, turn } = wait.request
  if (isHttpToolId(toolId)) return toHttpOutput(output)
  // A machine's own tool has no schema, even if the registry has a tool of the same name.
  if (turn || (!hasOutputSchema && wait.key.includes(`/call:${encodeURIComponent(toolId)}`))) return output
  const tool = Option.getOrUndefined(yield* Effect.serviceOption(ToolRegistry))?.get(toolId)
  if (!tool && hasOutputSchema) {
    const message = `output cannot be validated here: the tool "${toolId}" has an outputSchema, and is not registered. Reconcile wait ${waitId} with a config that has it.`
    return yield* new InvalidRequestError({ message })
  }
  if (!tool?.outputSchema) return output
  return yield* Effect.mapError(
    parseWith(tool.outputSchema, output),
    (issues) =>
      new InvalidRequestError({ message: `output does not match the outputSchema of "${toolId}": ${issues}` }),
  )
})
