import type { Exit } from "effect/Exit"
import type { Fiber } from "effect/Fiber"

/**
 * Calls `listener` when a fiber ends, and then releases it. After a burst of concurrent runs, V8 allocates a fiber's
 * list of observers in the old generation, where it would keep the whole step alive until the next full collection.
 */
export function onFiberExit<A, E>(fiber: Fiber<A, E>, listener: ((exit: Exit<A, E>) => void) | undefined): void {
  fiber.addObserver((exit) => {
    const call = listener!
    listener = undefined
    call(exit)
  })
}
