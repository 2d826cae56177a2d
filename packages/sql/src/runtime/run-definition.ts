import * as Effect from "effect/Effect"
import { reviveDeclaredError } from "#internal/core"
import type { CodeDefinition, FlowNode } from "weft-sdk/engine"
import { Runs } from "./Runs.ts"
import type { StartOptions } from "./runs/start.ts"

/**
 * Starts a durable run of a definition and waits for its output. An error among the `errors` of a step or a tool is
 * an instance of its class again. Interruption ends the waiting, not the run.
 */
export const runDefinition = <Input, Output, E>(
  definition: CodeDefinition & FlowNode<Input, Output, unknown, string, E, unknown>,
  input: NoInfer<Input>,
  options?: Omit<StartOptions, "triggerInput">,
) =>
  Runs.use((runs) =>
    runs.startDefinition(definition, input, options).pipe(
      Effect.flatMap((runId) => runs.result(runId)),
      Effect.mapBoth({
        onSuccess: (output) => output as Output,
        onFailure: (error) => reviveDeclaredError(definition, error) as E | typeof error,
      }),
    ),
  )
