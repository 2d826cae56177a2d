import * as Effect from "effect/Effect"
import { isPromiseLike } from "effect/Predicate"
import { HostError } from "./errors.ts"
import { logError } from "./log.ts"

/**
 * Calls host code that only observes a run: a listener, a `Recorder` or a tracer. It is called from inside the driver,
 * so what it throws or rejects with is logged under `name` and never alters the run.
 */
export function callObserver<A>(name: string, code: () => A): A | undefined {
  try {
    const result = code()
    if (isPromiseLike(result)) result.then(undefined, (thrown) => logFailure(name, thrown))
    return result
  } catch (thrown) {
    logFailure(name, thrown)
    return undefined
  }
}

const logFailure = (name: string, thrown: unknown) => Effect.runSync(logError(HostError.from(name, thrown).message))
