import * as Context from "effect/Context"
import { constVoid } from "effect/Function"
import type { Fiber } from "effect/Fiber"

/** Receives an attempt that an execution interrupted as it ended, and whose finalizers still use the run's services. */
export const OnFinalizingAttempt = Context.Reference<(fiber: Fiber<unknown, unknown>) => void>(
  "weft/OnFinalizingAttempt",
  {
    defaultValue: () => constVoid,
  },
)
