import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { logStaticNote, GraphExecutor, type GraphResult } from "../driver/GraphExecutor.ts"
import { AbandonedError, amendError, toRunErrorFromCause, NodeError, type RunError } from "../../values/errors.ts"
import { SiblingFailures } from "../driver/failure-routing.ts"
import { withDeadline } from "./deadline.ts"
import { resolveItems } from "./iteration-items.ts"
import type { NodeRunner, NodeTask } from "../driver/NodeRunners.ts"

/** Items without a step never wait, so the iteration yields to the event loop after this many. */
const ITEMS_PER_TICK = 1024

export const runIteration: NodeRunner<"iteration"> = Effect.fnUntraced(function* (task) {
  const { run, executor, node, planned, outputs, step } = task
  const { concurrency, stopOnError, maxItems: limit = run.limits.maxItems } = node.config
  const items = yield* resolveItems(task)
  if (items.length > limit) {
    return yield* new NodeError({
      message: `config.source has ${items.length} items, and config.maxItems allows ${limit}.`,
    })
  }
  const meta = { total: items.length, failed: 0, concurrency, stopOnError, limit }
  step.meta = meta
  logStaticNote(task, { n: items.length, total: items.length })

  const results = Array.from<unknown>({ length: items.length })
  let next = 0
  /** Once set, no further item starts. */
  let stopError: RunError | undefined
  let firstFailure: { readonly index: number; readonly error: RunError } | undefined
  let timeout: RunError | undefined
  const isHalted = () => timeout !== undefined || executor.isHalted()
  const findNode = (nodeId: string) => executor.findNode(nodeId)

  const failures = new SiblingFailures()
  const failItem = (index: number, error: RunError) => {
    failures.add(error)
    if (error._tag === "AbandonedError") return void (stopError ??= error)
    meta.failed++
    run.addFailedItems(step.path, 1)
    results[index] = { __iterationError: error.message }
    if (!firstFailure || index < firstFailure.index) firstFailure = { index, error }
    if (!stopOnError || stopError) return
    stopError = error
    run.durable.abandon(step.path)
  }
  const completeItem = (index: number, { output, lateError }: GraphResult) => {
    results[index] = output ?? null
    if (lateError) executor.reportLateError(planned, lateError)
  }
  const runItem = () => {
    const index = next++
    const item = { path: `${step.path}/${index}`, index, parentNodeId: node.id, outputs, isHalted, findNode }
    return Effect.flatMap(Effect.exit(new GraphExecutor(run, planned.subplan!, item).execute(items[index])), (exit) => {
      if (exit._tag === "Success") completeItem(index, exit.value)
      else failItem(index, toRunErrorFromCause(exit.cause))
      if ((index + 1) % ITEMS_PER_TICK > 0) return Effect.void
      // Only the run's own yield waits for its buffered trace rows to be written.
      run.durable.requestYield?.()
      return run.durable.compute(Effect.yieldNow)
    })
  }
  const hasNext = () => next < items.length && !stopError && !isHalted()
  const work = runWorkers(task, items.length, hasNext, runItem)
  yield* withDeadline(task, "items", work, (error) => (timeout = error))

  if (timeout ?? stopError) return yield* failures.amend((timeout ?? stopError)!)
  if (next < items.length) {
    return yield* new AbandonedError({ message: `The iteration stopped after ${next} of ${items.length} items.` })
  }
  if (!firstFailure || allowsFailedItems(task)) return { output: results }
  const { error } = firstFailure
  return yield* amendError(failures.amend(error), {
    message: `${error.message} (${meta.failed} of ${meta.total} items of "${node.id}" failed)`,
  })
})

/**
 * Runs the items in `concurrency` loops. `Durable` adds a loop for each item that waits, and a loop beyond
 * `concurrency` ends with its item.
 */
const runWorkers = Effect.fnUntraced(function* (
  { run, node, step }: NodeTask<"iteration">,
  itemCount: number,
  hasNextItem: () => boolean,
  runItem: () => Effect.Effect<void>,
) {
  const { concurrency } = node.config
  let workerCount = Math.min(concurrency, itemCount)
  const createWorker = () => {
    let isSurplus = false
    const onItemEnd = () => {
      isSurplus = workerCount > concurrency
      if (isSurplus) workerCount--
    }
    return Effect.whileLoop({ while: () => !isSurplus && hasNextItem(), body: runItem, step: onItemEnd })
  }
  const work = Effect.all(Array.from({ length: workerCount }, createWorker), {
    concurrency: "unbounded",
    discard: true,
  })
  if (itemCount <= concurrency) return yield* work

  const fork = Effect.runForkWith(yield* Effect.context())
  const addedWorkers: Fiber.Fiber<void>[] = []
  const add = () => {
    if (!hasNextItem()) return
    workerCount++
    addedWorkers.push(fork(createWorker()))
  }
  const close = run.durable.limitItems(step.path, { concurrency, getCount: () => workerCount, hasNextItem, add })
  const joinAddedWorkers = Effect.gen(function* () {
    for (const worker of addedWorkers) yield* Fiber.join(worker)
  })
  const stop = Effect.sync(() => {
    close()
    for (const worker of addedWorkers) worker.interruptUnsafe()
  })
  yield* Effect.ensuring(Effect.andThen(work, joinAddedWorkers), stop)
})

/** An iteration whose completion is stored has passed its results on, so it must complete again. */
const allowsFailedItems = ({ run, node, step }: NodeTask<"iteration">) =>
  node.config.allowFailedItems === true || run.spec.decisions?.get(step.path)?.status === "completed"
