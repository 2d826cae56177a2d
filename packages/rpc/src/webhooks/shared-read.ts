import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { nextTick } from "#internal/core"
import type { Store } from "#internal/sql"

/** By store, because each request to a Worker has its own, and must not wait for another request's I/O. */
const pendingReads = new WeakMap<Store, Map<string, Fiber.Fiber<unknown, unknown>>>()

/**
 * Runs `read` once for all requests that ask for `key` in the same event loop iteration. It starts after the last of
 * them has asked, so unlike a cache it never returns a path or a secret that had been replaced by then.
 */
export const shareRead = <A, E>(store: Store, key: string, read: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.contextWith((services: Context.Context<never>) => {
    const fibers = pendingReads.getOrInsertComputed(store, () => new Map())
    const awaitNextTick = Effect.callback<void>((resume) =>
      nextTick(() => {
        fibers.delete(key)
        resume(Effect.void)
      }),
    )
    const fiber = fibers.getOrInsertComputed(key, () =>
      Effect.runForkWith(services)(Effect.andThen(awaitNextTick, read)),
    )
    return Fiber.join(fiber as Fiber.Fiber<A, E>)
  })
