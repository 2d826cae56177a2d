import * as Effect from "effect/Effect"
import type { Durable } from "../../durable/Durable.ts"
import { SINGLE_CALL } from "../../durable/policy.ts"
import { amendError, toRunErrorFromCause, type RunError } from "../../values/errors.ts"
import type { CompiledGraph } from "../../graph/compile.ts"
import { formatNodeName } from "../../graph/problem.ts"
import { isPartialRunOutput } from "../../graph/test-run.ts"
import { countRun } from "../../durable/metrics.ts"
import { RunTrace } from "./RunTrace.ts"
import type { Recorder } from "../../services/Recorder.ts"
import { type AcceptResult, GraphExecutor } from "./GraphExecutor.ts"
import { findNode } from "../../graph/plan.ts"
import { checkAgainstHost, parseResult, parseTriggerInput } from "./preflight.ts"
import { Run, type RunServices, type RunSpec } from "./Run.ts"

/** How a run ended. A completed run has an `error` when a node failed after its result. */
export type RunOutcome = { readonly failedItems: number } & (
  | {
      readonly status: "completed"
      readonly output: unknown
      readonly outputNodeId: string
      readonly error?: RunError | undefined
    }
  | { readonly status: "failed" | "cancelled"; readonly error: RunError }
)

/** Runs a run to its end, on whichever backend provides `Durable` and `Recorder`. */
export const executeRun = (spec: RunSpec): Effect.Effect<RunOutcome, never, RunServices | Durable | Recorder> =>
  Effect.contextWith((services) => {
    const trace = RunTrace.of(spec, services)
    const run = new Run(spec, trace?.instrument(services) ?? services)
    const { graph } = spec
    const contract = run.host.triggers.get(graph.plan.trigger.node.config.triggerKind)?.outputContractSchema
    const checkResult: AcceptResult = (value, outputNodeId) =>
      contract && !(spec.testOverrides && isPartialRunOutput(outputNodeId))
        ? run.durable.compute(parseResult(contract, value))
        : Effect.succeed(value)
    const accept: AcceptResult = (value, outputNodeId) =>
      Effect.flatMap(checkResult(value, outputNodeId), (output) => {
        if (run.budgetOverrun) return Effect.fail(run.budgetOverrun)
        if (!passesOnWrites(run) && !run.durable.getCancellation()) {
          run.hasResult = true
          run.recorder.result(output, outputNodeId, run.blobs.listAuthorizedKeys(output))
        }
        return Effect.succeed(output)
      })
    const check = () =>
      checkAgainstHost(graph, spec.manifest, spec.context).pipe(
        Effect.andThen(parseTriggerInput(graph, spec.input, run.durable.now())),
        Effect.provideContext(services as typeof services),
      )
    const input = spec.isChecked
      ? Effect.succeed(spec.input)
      : run.durable.step(getTriggerKey(graph), SINGLE_CALL, check)

    const outcome = Effect.matchCause(
      Effect.flatMap(input, (parsed) => new GraphExecutor(run, graph.plan, undefined, accept).execute(parsed)),
      {
        onSuccess: ({ output, outputNodeId, lateError }): RunOutcome => {
          const error = lateError && addNodeContext(lateError, graph)
          return { status: "completed", output, outputNodeId, error, failedItems: run.failedItems }
        },
        onFailure: (cause): RunOutcome => ({
          status: "failed",
          error: addNodeContext(toRunErrorFromCause(cause), graph),
          failedItems: run.failedItems,
        }),
      },
    )
    const settled = Effect.flatMap(outcome, (executed) => settleWrites(run, applyOverrun(run, executed)))
    return Effect.map(settled, (ended) => {
      trace?.end(ended)
      countRun(ended.status, services)
      return ended
    })
  })

function applyOverrun({ budgetOverrun: error, failedItems }: Run, executed: RunOutcome): RunOutcome {
  const hasReported = executed.status === "failed" && executed.error._tag === error?._tag
  return error && !hasReported ? { status: "failed", error, failedItems } : executed
}

/** A child that has compensations answers only when it ends, so that its parent gets all its writes. */
const passesOnWrites = ({ spec, compensations }: Run) => spec.isChild === true && compensations !== undefined

/** Undoes the writes of a run that has failed or was cancelled, or passes those of a completed child to its parent. */
function settleWrites(run: Run, executed: RunOutcome): Effect.Effect<RunOutcome> {
  const { durable, recorder, compensations, failedItems } = run
  const cancellation = durable.getCancellation()
  if (executed.status === "completed" && !cancellation) {
    if (!passesOnWrites(run)) return Effect.succeed(executed)
    return Effect.flatMap(Effect.andThen(durable.requireFullReplay(), compensations!.listWrites()), (keyed) => {
      if (durable.getCancellation()) return settleWrites(run, executed)
      const { output, outputNodeId } = executed
      const writes = keyed.map(({ write }) => write)
      recorder.result(output, outputNodeId, run.blobs.listAuthorizedKeys([output, writes]), writes)
      return Effect.succeed(executed)
    })
  }
  const error = cancellation ?? executed.error!
  // A child's cancellation is the failure of a node of its parent.
  const status = error._tag === "RunCancelledError" && error.nodeId === undefined ? "cancelled" : "failed"
  if (!compensations || run.hasResult) return Effect.succeed({ status, error, failedItems })
  return Effect.gen(function* () {
    yield* durable.requireFullReplay()
    if (!compensations.isEmpty) recorder.beginCompensation?.(error)
    const problem = yield* compensations.undoWrites()
    return {
      status,
      error: problem ? amendError(error, { message: `${error.message}\n${problem}` }) : error,
      failedItems,
    }
  })
}

/** The step that checks a run's input, when that was not done at its start. */
export const getTriggerKey = (graph: CompiledGraph) => `${graph.plan.trigger.segment}/check`

/** Adds the node's name to a run's error. A step's row identifies its node already. */
function addNodeContext(error: RunError, { plan }: CompiledGraph): RunError {
  const planned = error.path === undefined ? undefined : findNode(plan, error.path)
  if (!planned) return error
  const item = error.path === planned.segment ? "" : ` at ${error.path}`
  return amendError(error, { message: `Node ${formatNodeName(planned.node)}${item} failed: ${error.message}` })
}
