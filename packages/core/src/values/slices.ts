// Loops that let the event loop run between slices of their work. A slice is counted and not timed: a deployed Worker's
// clock stands still while it computes, and a simulation must take the same turns for the same seed.
import * as Effect from "effect/Effect"
import { getStoredSize } from "./json-size.ts"
import { nextTick } from "./tick.ts"

/** `Effect.yieldNow` is only a microtask in a context that was captured under `runSync`. */
export const yieldToEventLoop = Effect.callback<void>((resume) => nextTick(() => resume(Effect.void)))

/** The total weight of the items in one slice. A weight of 1 is up to about 5 µs of work. */
export const SLICE_WEIGHT = 2000

/** One yield from a timer or an I/O callback ends in the same event loop iteration, before any other timer. */
const yieldWholeIteration = Effect.andThen(yieldToEventLoop, yieldToEventLoop)

/** Separates two phases of work that cannot be sliced, unless their `weight` fits in one slice. */
export const yieldIfHeavy = (weight: number) => (weight > SLICE_WEIGHT ? yieldWholeIteration : Effect.void)

/** The weight of parsing, copying or serializing JSON of this length. */
export const getJsonWeight = (length: number) => length / 200

/** Separates two traversals of a value that `toStored` returned, unless it is small. */
export const yieldIfLarge = (value: unknown) => yieldIfHeavy(getJsonWeight(getStoredSize(value)))

/** Calls `visit` for each item. It yields only between two slices, so a short loop is synchronous. */
export function forEachInSlices<A>(
  items: Iterable<A>,
  visit: (item: A, index: number) => void,
  getWeight?: (item: A) => number,
): Effect.Effect<void> {
  return Effect.suspend(() => {
    const iterator = items[Symbol.iterator]()
    let index = 0
    function runSlice(): Effect.Effect<void> {
      for (let weight = 0; weight < SLICE_WEIGHT;) {
        const { done, value } = iterator.next()
        if (done) return Effect.void
        weight += getWeight?.(value) ?? 1
        visit(value, index++)
      }
      return Effect.flatMap(yieldToEventLoop, runSlice)
    }
    return runSlice()
  })
}

export const mapInSlices = <A, B>(items: Iterable<A>, map: (item: A) => B, getWeight?: (item: A) => number) =>
  Effect.suspend(() => {
    const results: B[] = []
    return Effect.as(
      forEachInSlices(items, (item) => results.push(map(item)), getWeight),
      results,
    )
  })

export const filterInSlices = <A>(items: Iterable<A>, isKept: (item: A, index: number) => boolean) =>
  Effect.suspend(() => {
    const kept: A[] = []
    return Effect.as(
      forEachInSlices(items, (item, index) => isKept(item, index) && kept.push(item)),
      kept,
    )
  })

/** Work that both synchronous and asynchronous callers need. It yields the weight of each part that it has done. */
export type Sliceable<A> = Generator<number, A, undefined>

export function runToCompletion<A>(work: Sliceable<A>): A {
  let step = work.next()
  while (!step.done) step = work.next()
  return step.value
}

/** Runs the work that `start` returns, and yields only between two slices. Without `toError`, an exception is a defect. */
export function runInSlices<A, E = never>(
  start: () => Sliceable<A>,
  toError?: (thrown: unknown) => E,
): Effect.Effect<A, E> {
  function runSlice(started?: Sliceable<A>): Effect.Effect<A, E> {
    try {
      const work = started ?? start()
      for (let weight = 0; weight < SLICE_WEIGHT;) {
        const step = work.next()
        if (step.done) return Effect.succeed(step.value)
        weight += step.value
      }
      return Effect.flatMap(yieldToEventLoop, () => runSlice(work))
    } catch (thrown) {
      return toError ? Effect.fail(toError(thrown)) : Effect.die(thrown)
    }
  }
  return Effect.suspend(runSlice)
}
