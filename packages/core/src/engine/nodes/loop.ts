import * as Effect from "effect/Effect"
import { resolveSourceOrInput } from "../../graph/bindings.ts"
import { AbandonedError, LoopLimitError, NodeError, type RunError } from "../../values/errors.ts"
import { formatPreview } from "../../values/json.ts"
import { GraphExecutor, logStaticNote } from "../driver/GraphExecutor.ts"
import type { NodeRunner, NodeTask } from "../driver/NodeRunners.ts"
import { NodeCheckpoints } from "../driver/NodeCheckpoints.ts"
import { withDeadline } from "./deadline.ts"
import { bindExpression } from "./expression.ts"
import { callPredicate } from "./step.ts"

/** A replay goes through at most this many passes. A checkpoint after each would store every output a third time. */
const PASSES_PER_CHECKPOINT = 8

interface Progress {
  /** Of the next pass. */
  readonly index: number
  readonly input: unknown
}

export const runLoop: NodeRunner<"loop"> = (task) => {
  const { run, executor, node, planned, outputs, step } = task
  const { source, maxIterations, delayMs } = node.config
  const first: Progress = { index: 0, input: resolveSourceOrInput(source, task.input, outputs) }
  const meta = (step.meta = { passes: 0, maxIterations })
  logStaticNote(task)

  let timeout: RunError | undefined
  const isHalted = () => timeout !== undefined || executor.isHalted()
  const findNode = (nodeId: string) => executor.findNode(nodeId)
  const checkpoints = new NodeCheckpoints<Progress>(task)

  const runPasses = Effect.gen(function* () {
    const start = (yield* checkpoints.restore()) ?? first
    for (let { index, input } = start; ; index++) {
      if (index > start.index && index % PASSES_PER_CHECKPOINT === 0) yield* checkpoints.save(index, { index, input })
      if (index > 0 && delayMs > 0) yield* run.durable.sleep(`${step.path}/delay:${index}`, delayMs)
      if (isHalted()) return yield* new AbandonedError({ message: `The loop stopped after ${index} passes.` })

      meta.passes = index + 1
      const path = `${step.path}/${index}`
      const pass = { path, index, parentNodeId: node.id, outputs, isHalted, findNode, isPass: true }
      const { output, lateError } = yield* new GraphExecutor(run, planned.subplan!, pass).execute(input)
      if (lateError) checkpoints.reportLateError(lateError)
      if (yield* isFinished(task, index, output)) return { output }
      if (meta.passes === maxIterations) {
        const message = `The loop's condition is still false after ${maxIterations} passes, which is config.maxIterations.`
        return yield* new LoopLimitError({ message, maxIterations, lastOutput: output })
      }
      input = output
    }
  })
  const work = Effect.ensuring(runPasses, checkpoints.close)
  return Effect.mapError(
    withDeadline(task, "passes", work, (error) => (timeout = error)),
    (error) => timeout ?? error,
  )
}

/** Evaluates the loop's condition on the output of the pass at `index`. */
function isFinished(task: NodeTask<"loop">, index: number, output: unknown): Effect.Effect<boolean, RunError> {
  const { run, node, step } = task
  const { until, predicateId } = node.config
  const key = `${step.path}/until:${index}`
  if (predicateId !== undefined) return callPredicate(task, key, predicateId, output, index)
  const evaluate = bindExpression(run, key, "config.until", until!)
  return Effect.flatMap(run.durable.compute(evaluate({ root: output, variables: { index } })), (result) => {
    if (typeof result === "boolean") return Effect.succeed(result)
    const given = result === undefined ? "no value" : formatPreview(result)
    const message = `config.until must be true or false, and gave ${given} for the output of pass ${index}.`
    return Effect.fail(new NodeError({ message }))
  })
}
