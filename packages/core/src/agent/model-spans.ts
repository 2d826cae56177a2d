import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { RunError } from "../values/errors.ts"
import type { Turn } from "./transcript.ts"
import type { TurnRequest } from "./turn-request.ts"

/** One call of a model, for a reply or for a summary. */
export interface ModelCall {
  readonly modelId: string
  readonly purpose: "reply" | "summary"
  readonly request: TurnRequest
  send(request: TurnRequest): Effect.Effect<Turn, RunError>
}

/** Makes a model call inside a span. A run's trace provides it to each attempt at a turn. */
export const ModelCallTracer = Context.Reference<(call: ModelCall) => Effect.Effect<Turn, RunError>>(
  "weft/ModelCallTracer",
  { defaultValue: () => (call) => call.send(call.request) },
)
