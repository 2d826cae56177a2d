import type { Clock } from "effect/Clock"

/** Milliseconds from an arbitrary origin. A step of the system clock does not change them, so durations use this. */
export const getMonotonicMs = (clock: Clock): number => Number(clock.monotonicTimeNanosUnsafe()) / 1e6
