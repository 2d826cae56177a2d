import * as Effect from "effect/Effect"
import type { ModelError, RunError } from "../values/errors.ts"
import { ManagedTurn, type TurnInput, type TurnModel } from "./ManagedTurn.ts"
import type { Turn } from "./transcript.ts"

/** The models of an agent. */
export interface ModelChain {
  /** The agent's own model, then its fallbacks. */
  readonly modelIds: readonly string[]
  getModel(modelId: string): Effect.Effect<Omit<TurnModel, "id" | "tookPreviousTurn">, RunError>
  /** Whether the provider may have executed a tool that must not start again. If so, no other model is called. */
  hasUnknownOutcome(error: RunError): boolean
  onFallback?(failedModelId: string, error: RunError): void
}

const isOutage = (error: RunError): error is ModelError => error._tag === "ModelError" && error.isOutage === true

/** One attempt at a turn. During an outage, each further model is tried at once. */
export function takeTurn(input: TurnInput, chain: ModelChain): Effect.Effect<Turn, RunError> {
  const { modelIds } = chain
  const { previousTurn } = input.plan
  // The model that took over keeps the agent's later turns, with its cache and its reasoning.
  const firstId = modelIds.find((id) => id === previousTurn?.modelId) ?? modelIds[0]!
  const runModel = (id: string) =>
    Effect.flatMapEager(chain.getModel(id), (model) =>
      new ManagedTurn(input, { ...model, id, tookPreviousTurn: id === firstId }).run(),
    )
  if (modelIds.length === 1) return runModel(modelIds[0]!)

  return Effect.gen(function* () {
    const order = [...new Set([firstId, ...modelIds])]
    let outage: ModelError | undefined
    for (const [index, id] of order.entries()) {
      const result = yield* Effect.result(runModel(id))
      if (result._tag === "Success") return id === modelIds[0] ? result.success : { ...result.success, modelId: id }
      const error = result.failure
      const isFinal = chain.hasUnknownOutcome(error) || error._tag === "AgentError" || (!outage && !isOutage(error))
      if (isFinal) return yield* Effect.fail(error)
      // A fallback that cannot take the turn must not end the retries of a model that may recover.
      if (isOutage(error) && (!outage || (error.retryAfterMs ?? 0) < (outage.retryAfterMs ?? 0))) outage = error
      if (index < order.length - 1 || !isOutage(error)) chain.onFallback?.(id, error)
    }
    return yield* outage!
  })
}
