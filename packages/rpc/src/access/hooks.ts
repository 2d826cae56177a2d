import * as Effect from "effect/Effect"
import { hasProperty } from "effect/Predicate"
import { type Async, HostError, runHostCode, withHostTimeout } from "#internal/core"
import { UnauthorizedError } from "./errors.ts"

/** Calls one of the handler's hooks. An `UnauthorizedError` becomes 403, and any other exception or a timeout 500. */
export const callHook = <A>(name: string, hook: () => Async<A>) =>
  withHostTimeout(
    name,
    Effect.mapError(runHostCode(hook), (thrown) =>
      hasProperty(thrown, "name") && thrown.name === "UnauthorizedError"
        ? new UnauthorizedError((thrown as Error).message)
        : Object.assign(HostError.from(name, thrown), { cause: thrown }),
    ),
  )
