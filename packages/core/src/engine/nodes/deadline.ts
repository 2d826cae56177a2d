import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { type RunError, StepTimeoutError } from "../../values/errors.ts"
import type { NodeTask } from "../driver/NodeRunners.ts"

/** Runs `work`, and calls `onTimeout` if the durable timer at `key` fires first. */
export const withTimer = Effect.fnUntraced(function* <A, E>(
  { durable }: NodeTask["run"],
  key: string,
  timeoutMs: number,
  work: Effect.Effect<A, E>,
  onTimeout: () => void,
) {
  let isFinished = false
  const expire = Effect.map(durable.sleep(key, timeoutMs), () => isFinished || onTimeout())
  const timer = yield* Effect.forkChild(expire, { startImmediately: true })
  const exit = yield* Effect.exit(work)
  isFinished = true
  durable.abandon(key)
  yield* Fiber.await(timer)
  return yield* exit
})

/** Runs the subgraph's `work` against the node's `timeoutMs`. When that is over, all attempts in flight are aborted. */
export function withDeadline<A, E>(
  { run, node, step }: NodeTask,
  unit: "items" | "passes",
  work: Effect.Effect<A, E>,
  onTimeout: (error: RunError) => void,
): Effect.Effect<A, E> {
  const timeoutMs = node.execution?.timeoutMs
  if (timeoutMs === undefined) return work
  return withTimer(run, `${step.path}/deadline`, timeoutMs, work, () => {
    const message = `The ${node.kind} timed out: execution.timeoutMs is ${timeoutMs}, for all ${unit} together.`
    onTimeout(new StepTimeoutError({ message }))
    run.durable.abandon(step.path, { timeOut: true })
  })
}
