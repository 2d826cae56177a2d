import type { Context } from "effect/Context"
import * as Effect from "effect/Effect"
import type { Fiber } from "effect/Fiber"
import { identity } from "effect/Function"
import { isPromiseLike } from "effect/Predicate"
import { HostError } from "./errors.ts"
import { defaultLimits, Limits, MAX_TIMER_MS, type WfLimits } from "./limits.ts"

/** A value that a host may return at once or as a promise. */
export type Async<T> = T | PromiseLike<T>

/**
 * Calls host code that may return a value, a Promise or an Effect. It fails with what `onThrow` makes of whatever that
 * code threw. Every tool call comes through here, so it is one Effect and not a pipeline of them.
 */
export const runHostCode = <A, E = unknown>(
  code: () => Async<A> | Effect.Effect<A, unknown>,
  onThrow: (thrown: unknown) => E = identity as (thrown: unknown) => E,
): Effect.Effect<A, E> =>
  Effect.callback((resume) => {
    const fail = (thrown: unknown) => Effect.failSync(() => onThrow(thrown))
    try {
      const result = code()
      if (Effect.isEffect(result))
        resume(Effect.catch(Effect.catchDefect(result as Effect.Effect<A, unknown>, Effect.fail), fail))
      else if (!isPromiseLike(result)) resume(Effect.succeed(result as A))
      else
        result.then(
          (value) => resume(Effect.succeed(value as A)),
          (thrown) => resume(fail(thrown)),
        )
    } catch (thrown) {
      resume(fail(thrown))
    }
  })

/** Wraps host code so that an Effect that it returns goes through `transform`. Other results are unchanged. */
export const mapReturnedEffect =
  <Args, Call>(
    code: (args: Args, call: Call) => unknown,
    transform: (effect: Effect.Effect<unknown, unknown>) => unknown,
  ) =>
  (args: Args, call: Call): unknown => {
    const result = code(args, call)
    return Effect.isEffect(result) ? transform(result as Effect.Effect<unknown, unknown>) : result
  }

/** Calls the host function `name`, with no timeout, and names it if it throws. */
export const callHostWithoutTimeout = <A>(name: string, code: () => Async<A>): Effect.Effect<A, HostError> =>
  runHostCode(code, (thrown) => HostError.from(name, thrown))

/** Calls the host function `name`, and names it if it throws or exceeds `limits.hostTimeoutMs`. */
export const callHost = <A>(name: string, code: () => Async<A>): Effect.Effect<A, HostError> =>
  withHostTimeout(name, callHostWithoutTimeout(name, code))

const pendingCalls = new WeakMap<Fiber<unknown, unknown>, string>()

/** The name of the host function that `fiber` is waiting for, if any. */
export const getPendingHostCall = (fiber: Fiber<unknown, unknown>): string | undefined => pendingCalls.get(fiber)

/**
 * Fails with a `HostError` if `call` has not ended within `limit`. A call that ends at once sets no timer. The timer
 * is the platform's, because a test's clock skips ahead while host code runs in real time.
 */
export const withHostTimeout = <A, E, R>(
  name: string,
  call: Effect.Effect<A, E, R>,
  limit: "hostTimeoutMs" | "approveTimeoutMs" = "hostTimeoutMs",
): Effect.Effect<A, E | HostError, R> =>
  Effect.withFiber((parent) => {
    const fiber = Effect.runForkWith(parent.context as Context<R>)(call)
    return fiber.pollUnsafe() ?? joinWithTimeout(name, fiber, parent, limit)
  })

const joinWithTimeout = <A, E>(
  name: string,
  fiber: Fiber<A, E>,
  parent: Fiber<unknown, unknown>,
  limit: keyof WfLimits,
) =>
  Effect.callback<A, E | HostError>((resume) => {
    const timeoutMs = parent.getRef(Limits)[limit] ?? defaultLimits[limit]
    const timer = setTimeout(
      () => {
        cancel()
        const message = `${name} did not settle within ${timeoutMs} ms (limits.${limit}).`
        resume(Effect.fail(new HostError({ message, reason: { _tag: "TimeoutError", message } })))
      },
      Math.min(timeoutMs, MAX_TIMER_MS),
    )
    const release = () => {
      clearTimeout(timer)
      pendingCalls.delete(parent)
    }
    pendingCalls.set(parent, name)
    const removeObserver = fiber.addObserver((exit) => {
      release()
      resume(exit)
    })
    const cancel = () => {
      release()
      removeObserver()
      fiber.interruptUnsafe()
    }
    return Effect.sync(cancel)
  })
