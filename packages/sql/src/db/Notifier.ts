import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"

/** An id with this prefix wakes no run. It tells watchers that the run has a stored result or failure. */
export const SETTLED_PREFIX = "!"

type WakeListener = (runIds: readonly string[]) => void

/** Notifies executors of runs that have become due or have a message. Polling recovers a lost notification. */
export class Notifier extends Context.Service<
  Notifier,
  {
    wake(runIds: readonly string[]): Effect.Effect<void>
    /** Calls `listener` for the notifications that reach this process, until the scope closes. */
    subscribe(listener: WakeListener): Effect.Effect<void, never, Scope.Scope>
  }
>()("weft/Notifier") {
  /** Notifies only the workers in this process. */
  static readonly layerLocal = Layer.sync(Notifier, () => {
    const listeners = new Set<WakeListener>()
    return {
      wake: (runIds) => Effect.sync(() => listeners.forEach((listener) => listener(runIds))),
      subscribe(listener) {
        const unsubscribe = () => Effect.sync(() => listeners.delete(listener))
        return Effect.acquireRelease(
          Effect.sync(() => void listeners.add(listener)),
          unsubscribe,
        )
      },
    }
  })
}
