import { MixedScheduler } from "effect/Scheduler"

/** Runs a task on the event loop's next turn, after all pending promise callbacks. */
export const nextTick: (task: () => void) => void = new MixedScheduler().setImmediate
