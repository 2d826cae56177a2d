// An eval run is an ordinary stored run: an iteration over its cells, each of which starts a child run and grades it.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import {
  type ChildAnswer,
  type ChildRunRequest,
  compileGraph,
  HostError,
  MODEL_TURN,
  type StepPolicy,
} from "#internal/core"
import { type ModelProvider, type NodeRunner, NodeRunners, type ToolRegistry } from "weft-sdk/engine"
import { buildChain } from "../../runtime/runs/chain.ts"
import { Storage } from "../../store/Store.ts"
import { buildCellContext, isParsedInput, getTargetId, buildTriggerInput } from "./cell.ts"
import { readEvidence } from "./evidence.ts"
import type { EvalRow } from "./format.ts"
import { gradeCell, recordFailure, type Variant } from "./grade.ts"
import { EVAL_TRIGGER } from "../../store/StoredRun.ts"
import { finalizeEvalRun } from "./results.ts"

/** An eval run's input. It contains copies of the rows, so editing a set does not change a run that is under way. */
export interface EvalPlan {
  readonly evalRunId: string
  readonly rows: readonly EvalRow[]
  readonly variants: readonly Variant[]
  readonly judgeModelId: string | undefined
  /** `row` and `variant` are places in those lists. */
  readonly cells: readonly { readonly row: number; readonly variant: number; readonly attempt: number }[]
}

type Task = Parameters<NodeRunner<"step">>[0]
type Services = Context.Context<Storage | ModelProvider | ToolRegistry>

const CELL_TIMEOUT_MS = 30 * 60_000
/** With these pauses, the arms that outlive a result get about 14 minutes to end. */
const SETTLING = { pauses: 13, firstMs: 100 }
const GRADING: StepPolicy = { timeoutMs: 20 * 60_000, retries: MODEL_TURN.retries }

export const buildEvalGraph = (concurrency: number) =>
  compileGraph(
    buildChain(
      { id: "plan", kind: "trigger", label: "Rows", config: { triggerKind: EVAL_TRIGGER } },
      {
        id: "cells",
        kind: "iteration",
        label: "Each row",
        config: {
          source: { kind: "ref", nodeId: "plan", path: "cells" },
          concurrency,
          subgraph: buildChain(
            { id: "cell", kind: "trigger", config: { triggerKind: "iteration_item" } },
            { id: "trial", kind: "step", label: "Run and grade", config: { toolId: "trial" } },
            { id: "verdict", kind: "output" },
          ),
        },
      },
      { id: "totals", kind: "step", label: "Totals", config: { toolId: "totals" } },
      { id: "report", kind: "output" },
    ),
  )

const getEvalPlan = ({ outputs }: Task) => outputs.outputOf("plan") as EvalPlan

/** Work on storage as a durable step. */
const stored = <A>(
  { run, step }: Task,
  services: Services,
  key: string,
  work: Effect.Effect<A, unknown, Storage | ModelProvider | ToolRegistry>,
) =>
  run.durable.step(`${step.path}/${key}`, GRADING, () =>
    Effect.mapError(Effect.provideContext(work, services), (error) => HostError.from("Grading", error)),
  )

const runTrial = Effect.fnUntraced(function* (task: Task, services: Services) {
  const { run, step } = task
  const { evalRunId, rows, variants, judgeModelId } = getEvalPlan(task)
  const cellIndex = task.input as EvalPlan["cells"][number]
  const [row, variant] = [rows[cellIndex.row]!, variants[cellIndex.variant]!]
  const input = buildTriggerInput(row.input)
  const child: ChildRunRequest = {
    kind: "child",
    graph: run.spec.manifest.workflow(getTargetId(row.setId))!.compiled,
    input,
    isChecked: isParsedInput(row.input),
    authorizedBlobKeys: run.blobs.listAuthorizedKeys(input),
    context: buildCellContext(row, variant),
    isQuiet: true,
  }
  const start = (key: string) => run.durable.awaitResponse<ChildAnswer>(`${step.path}/${key}`, child, CELL_TIMEOUT_MS)
  // The time may have passed while no worker was up, which says nothing about the row.
  const answer = (yield* start("child")) ?? (yield* start("again"))
  step.meta = { row: row.name, childRunId: answer?.runId }
  const cell = { ...variant, evalRunId, row, attempt: cellIndex.attempt, wfRunId: answer?.runId }
  if (!answer) {
    const message = `Twice, the run had no result after ${CELL_TIMEOUT_MS / 60_000} minutes.`
    return yield* stored(task, services, "timeout", recordFailure(cell, message))
  }

  // A child answers at its first Output, and the checks must see its other arms too.
  for (let pause = 0; ; pause++) {
    const grade = Effect.flatMap(readEvidence(answer.runId), (evidence) =>
      evidence.hasEnded || pause === SETTLING.pauses
        ? gradeCell(cell, evidence, {
            modelId: judgeModelId,
            context: run.context,
            budgetLedger: run.spec.budgetLedger,
          })
        : Effect.succeed(undefined),
    )
    const verdict = yield* stored(task, services, `grade:${pause}`, grade)
    if (verdict) return verdict
    yield* run.durable.sleep(`${step.path}/settle:${pause}`, SETTLING.firstMs * 2 ** pause)
  }
})

/** Runs a program in which `step` nodes are those of `buildEvalGraph`. */
export const provideEvalRunners = <A, R>(program: Effect.Effect<A, never, R>) =>
  Effect.contextWith((services: Context.Context<Storage | ModelProvider | ToolRegistry | NodeRunners>) => {
    const step: NodeRunner<"step"> = (task) => {
      const work: ReturnType<typeof stored<unknown>> =
        task.node.id === "trial"
          ? runTrial(task, services)
          : stored(task, services, "finalize", finalizeEvalRun(getEvalPlan(task).evalRunId))
      return Effect.map(work, (output) => ({ output }))
    }
    const runners = Context.get(services, NodeRunners)
    // The totals follow even if a cell cannot be graded. It is set here so that it applies to stored graphs too.
    const iteration: NodeRunner<"iteration"> = ({ node, ...task }) =>
      runners.iteration({ ...task, node: { ...node, config: { ...node.config, allowFailedItems: true } } })
    return Effect.provideService(program, NodeRunners, { ...runners, step, iteration })
  })
