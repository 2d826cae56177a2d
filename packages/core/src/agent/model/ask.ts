import * as Effect from "effect/Effect"
import type { AgentError, ModelError } from "../../values/errors.ts"
import type { Turn } from "../transcript.ts"
import type { TurnRequest } from "../turn-request.ts"

/** The AI SDK loads with the first agent that runs. */
let turns: Promise<typeof import("./turn.ts")> | undefined

/** Calls a model for one turn. It runs no tool and does not retry: those are steps of their own. */
export const askModel = (request: TurnRequest): Effect.Effect<Turn, ModelError | AgentError> =>
  Effect.flatMap(
    Effect.promise(() => (turns ??= import("./turn.ts"))),
    ({ requestTurn }) => requestTurn(request),
  )
