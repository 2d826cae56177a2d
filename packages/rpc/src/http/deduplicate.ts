// Gives a call that has a `requestId` at most one effect.
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { executeOnce } from "#internal/sql/features"
import type { Caller } from "../access/Caller.ts"
import type { Failure } from "../table/errors.ts"
import { failWithCode } from "./request.ts"
import { toFailure } from "./response.ts"

type Outcome<Result> = { readonly result: Result } | { readonly failure: Failure }

interface IdentifiedCall {
  readonly caller: Caller
  readonly requestId: string
  readonly name: string
  readonly params: unknown
}

const UNCONFIRMED =
  "This was already requested, and its outcome is not known yet. Check whether it took effect before you try again."

/** Runs `handle` for the first of identical calls. The others get its result or its failure. */
export const deduplicateCall = Effect.fnUntraced(function* <Result, R>(
  { caller, requestId, name, params }: IdentifiedCall,
  handle: Effect.Effect<Result, unknown, R>,
) {
  const serializedOutcome = Effect.matchEffect(handle, {
    onSuccess: (result) => Effect.succeed(JSON.stringify({ result })),
    onFailure(error) {
      const failure = toFailure(error)
      return failure ? Effect.succeed(JSON.stringify({ failure })) : Effect.fail(error)
    },
  })
  const identity = JSON.stringify([caller.userId, caller.scopeName(requestId), name, params])
  // A lost connection must not stop the call halfway. In a fiber of its own, its timeouts can still interrupt it.
  const response = yield* Effect.uninterruptible(
    Effect.flatMap(Effect.forkChild(executeOnce(identity, serializedOutcome)), Fiber.join),
  )
  if (response === undefined) return yield* failWithCode("RequestUnconfirmedError", UNCONFIRMED)
  const outcome = JSON.parse(response) as Outcome<Result>
  if (!("failure" in outcome)) return outcome.result
  const { code, error, ...details } = outcome.failure
  return yield* Effect.fail({ _tag: code, message: error, ...details })
})
