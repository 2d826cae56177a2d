import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { SkippingClock } from "../engine/memory.ts"

function createSkippingClock(base: Clock.Clock): SkippingClock {
  let skipped = 0
  let nextSkip = Deferred.makeUnsafe<void>()
  const millis = () => base.currentTimeMillisUnsafe() + skipped
  const nanos = () => base.currentTimeNanosUnsafe() + BigInt(Math.round(skipped)) * 1_000_000n
  // After each skip, a sleeper waits only for what remains, however late it had read the time.
  const sleepUntil = (until: number): Effect.Effect<void> =>
    Effect.raceFirst(Effect.as(Deferred.await(nextSkip), true), base.sleep(Duration.millis(until - millis()))).pipe(
      Effect.flatMap((hasSkipped) => (hasSkipped && until > millis() ? sleepUntil(until) : Effect.void)),
    )
  return {
    currentTimeMillisUnsafe: millis,
    currentTimeMillis: Effect.sync(millis),
    currentTimeNanosUnsafe: nanos,
    currentTimeNanos: Effect.sync(nanos),
    monotonicTimeNanosUnsafe: () => base.monotonicTimeNanosUnsafe(),
    monotonicTimeNanos: base.monotonicTimeNanos,
    sleep: (duration) => Effect.suspend(() => sleepUntil(millis() + Duration.toMillis(duration))),
    skipTo(at) {
      skipped += Math.max(0, at - millis())
      const skip = nextSkip
      nextSkip = Deferred.makeUnsafe()
      Deferred.doneUnsafe(skip, Effect.void)
    },
  }
}

/** Provides one run with a clock that jumps to the next timer whenever the run and its children have nothing else to do. */
export const withSkippingClock = <A, E, R>(run: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Clock.clockWith((base) => Effect.provideService(run, Clock.Clock, createSkippingClock(base)))
