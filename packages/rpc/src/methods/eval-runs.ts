import * as Effect from "effect/Effect"
import { createWorkspaceLedger } from "#internal/sql"
import * as Schema from "effect/Schema"
import { integer } from "#internal/core"
import type { AgentConfigInput } from "weft-sdk/engine"
import { ConflictError, Runs } from "weft-sdk/storage"
import {
  CHANGES,
  CheckResult,
  compareEvalRuns,
  resolveDefaultJudge,
  loadEvalRun,
  requireRow,
  requireSet,
  finalizeEvalRun,
  findEvalRun,
  gradeCell,
  listEvalRuns,
  openEvalRun,
  readEvidence,
  readResults,
  recordFailure,
  runEvals,
  startRow,
  Verdict,
} from "#internal/sql/features"
import {
  Cost,
  Count,
  Flag,
  GraphInput,
  Id,
  createLimitSchema,
  createObjectSchema,
  optional,
  BoundedText,
  Text,
  TextOrNull,
  Time,
  TimeOrNull,
} from "../table/fields.ts"
import { type Call, command, method } from "../table/method.ts"

const Metric = Schema.NullOr(Schema.Finite)
const variant = { modelId: TextOrNull, promptLabel: TextOrNull }
const cellFields = { rowId: Id, rowName: Text, setId: Id, ...variant, wfRunId: TextOrNull }
const gradeFields = { status: Verdict, score: Metric, error: TextOrNull }

const EvalRun = Schema.Struct({
  id: Id,
  status: Schema.Literals(["running", "completed", "failed", "cancelled"]),
  setIds: Schema.Array(Id),
  label: TextOrNull,
  /** Whether createEvalRun opened it. */
  isManual: Flag,
  total: Count,
  passed: Count,
  /** Errors included. */
  failed: Count,
  errors: Count,
  /** `passed` out of `total`, so a row that has no result counts as not passed. */
  passRate: Metric,
  score: Metric,
  error: TextOrNull,
  createdBy: TextOrNull,
  startedAt: Time,
  finishedAt: TimeOrNull,
})

const EvalResult = Schema.Struct({
  id: Id,
  ...cellFields,
  attempt: Count,
  ...gradeFields,
  durationMs: Metric,
  costUsd: Cost,
  checkResults: Schema.Array(CheckResult),
})

/** `costUsd` is the mean for one run of a row, and `latencyMs` the median. */
const Metrics = Schema.Struct({
  passed: Count,
  total: Count,
  passRate: Schema.Finite,
  costUsd: Cost,
  latencyMs: Metric,
})
/** These count only the results that exist. */
const Variants = Schema.Array(Schema.Struct({ ...variant, ...Metrics.fields }))
const comparisonFields = { current: Schema.NullOr(Metrics), baseline: Schema.NullOr(Metrics) }

const SetIds = Schema.NonEmptyArray(Id).check(Schema.isMaxLength(100))
const cell = {
  evalRunId: Id,
  rowId: Id,
  modelId: optional(Id),
  promptLabel: optional(Id),
  promptBody: optional(BoundedText),
  attempt: optional(Count),
}
const START_ERRORS = ["GraphInvalidError", "WorkflowBudgetError"] as const

/** Reports are workspace-wide and include run outputs, so a scoped caller may not read them. */
const requireEvalRead = ({ caller }: Call) => caller.requireNoRunFilter("An eval run")

/** An eval calls real models, and may call read-only tools. */
const requireEvalRun = (call: Call) =>
  Effect.andThen(requireEvalRead(call), call.caller.requireScope(["runs:trigger"], "Running an eval"))

/**
 * A result includes its run's output, so it is omitted if `authorize` rejects inspecting that run. Pruned runs are not
 * checked.
 */
const omitUninspectable = Effect.fnUntraced(function* <Row extends { readonly wfRunId: string | null }>(
  rows: readonly Row[],
  { caller }: Call,
) {
  if (!caller.hasAuthorize) return rows
  const runs = yield* caller.getAccessById(rows.flatMap(({ wfRunId }) => wfRunId ?? []))
  return rows.filter(({ wfRunId }) => runs.get(wfRunId ?? "")?.access.canInspect ?? true)
})

const requireManualRun = Effect.fnUntraced(function* (evalRunId: string, call: Call) {
  const run = yield* Effect.andThen(requireEvalRun(call), loadEvalRun(evalRunId))
  return run.isManual
    ? run
    : yield* new ConflictError({ message: `evalRunId "${evalRunId}" was started by runEvals, which grades its rows.` })
})

const openCell = Effect.fnUntraced(function* <Params extends { evalRunId: string; rowId: string }>(
  params: Params,
  call: Call,
) {
  const { status } = yield* requireManualRun(params.evalRunId, call)
  if (status !== "running")
    return yield* new ConflictError({ message: `evalRunId "${params.evalRunId}" has the status ${status}.` })
  return { ...params, row: yield* requireRow(params.rowId) }
})

export const evalRunMethods = {
  runEvals: method({
    summary:
      "Runs and grades every row of some sets, for each model, prompt and repeat, as one durable run. Also requires runs:trigger.",
    scope: "definitions:edit",
    params: {
      setIds: SetIds,
      draft: optional(Flag),
      version: optional(integer(1)),
      graph: optional(GraphInput),
      models: optional(Schema.Array(Id).check(Schema.isMaxLength(50))),
      prompts: optional(
        Schema.Array(Schema.Struct({ label: Id, body: optional(BoundedText) })).check(Schema.isMaxLength(50)),
      ),
      repeats: createLimitSchema(100),
      concurrency: createLimitSchema(256),
      judgeModelId: optional(Id),
      label: optional(Id),
    },
    result: Schema.Struct({ evalRunId: Id, total: Count }),
    errors: START_ERRORS,
    handle: Effect.fnUntraced(function* (params, call) {
      yield* requireEvalRun(call)
      const judgeModelId = params.judgeModelId ?? call.options.evalJudgeModelId
      return yield* runEvals({ ...params, judgeModelId }, yield* call.caller.resolveIdentity({}))
    }),
  }),

  cancelEvalRun: command({
    summary: "Cancels an eval run from runEvals. Existing results are kept.",
    scope: "runs:cancel",
    params: { evalRunId: Id },
    handle: Effect.fnUntraced(function* ({ evalRunId }, call) {
      yield* Effect.andThen(requireEvalRead(call), loadEvalRun(evalRunId))
      yield* call.caller.requireRun("cancel", evalRunId)
      yield* (yield* Runs).cancel(evalRunId)
    }),
  }),

  listEvalRuns: method({
    summary: "Eval runs with their totals so far, newest first.",
    scope: "runs:inspect",
    params: { setId: optional(Id), limit: createLimitSchema(200) },
    result: Schema.Array(EvalRun),
    handle: (params, call) => Effect.andThen(requireEvalRead(call), listEvalRuns(params)),
  }),

  getEvalRun: method({
    summary:
      "An eval run with each of its results. With results: false, only its totals, and with rowId only that row's.",
    scope: "runs:inspect",
    params: { evalRunId: Id, results: optional(Flag), rowId: optional(Id) },
    result: Schema.NullOr(Schema.Struct({ run: EvalRun, results: Schema.Array(EvalResult) })),
    handle: Effect.fnUntraced(function* ({ evalRunId, results = true, rowId }, call) {
      const run = yield* Effect.andThen(requireEvalRead(call), findEvalRun(evalRunId))
      return run
        ? { run, results: results ? yield* omitUninspectable(yield* readResults(evalRunId, rowId), call) : [] }
        : null
    }),
  }),

  compareEvalRuns: method({
    summary:
      "Compares an eval run with a baseline, regressions first. The default baseline is the last completed run of the same sets.",
    scope: "runs:inspect",
    params: { evalRunId: Id, baselineId: optional(Id) },
    result: Schema.Struct({
      run: EvalRun,
      baselineRun: Schema.NullOr(EvalRun),
      ...comparisonFields,
      variants: Variants,
      baselineVariants: Variants,
      /** Whether the baseline lacks one of the variants, whose rows are then compared with the closest that it has. */
      hasVariantMismatch: Flag,
      rows: Schema.Array(
        Schema.Struct({
          ...cellFields,
          status: Schema.NullOr(Verdict),
          change: Schema.Literals(CHANGES),
          reason: TextOrNull,
          ...comparisonFields,
        }),
      ),
    }),
    handle: Effect.fnUntraced(function* ({ evalRunId, baselineId }, call) {
      const comparison = yield* Effect.andThen(requireEvalRead(call), compareEvalRuns(evalRunId, baselineId))
      return { ...comparison, rows: yield* omitUninspectable(comparison.rows, call) }
    }),
  }),

  createEvalRun: method({
    summary: "Opens an eval run whose caller starts and grades each row itself.",
    scope: "definitions:edit",
    params: { setIds: SetIds, total: optional(Count) },
    result: Schema.Struct({ evalRunId: Id }),
    handle: Effect.fnUntraced(function* ({ setIds, total = 0 }, call) {
      const sets = yield* Effect.andThen(requireEvalRun(call), Effect.forEach(setIds, requireSet))
      return { evalRunId: yield* openEvalRun({ sets, total, isManual: true, by: call.caller.userId }) }
    }),
  }),

  startEvalRun: method({
    summary: "Starts one row's run.",
    scope: "definitions:edit",
    params: {
      ...cell,
      config: optional(createObjectSchema<AgentConfigInput>("An agent's config, instead of the target's.")),
    },
    result: Schema.Struct({ wfRunId: Id }),
    errors: [...START_ERRORS, "ConflictError"],
    handle: Effect.fnUntraced(function* (params, call) {
      const { row } = yield* openCell(params, call)
      return { wfRunId: yield* startRow(row, params, yield* call.caller.resolveIdentity({})) }
    }),
  }),

  gradeEvalResult: method({
    summary: "Checks a row against a run that has ended, and stores the verdict.",
    scope: "definitions:edit",
    params: { ...cell, wfRunId: Id },
    result: Schema.Struct(gradeFields),
    errors: ["ConflictError"],
    handle: Effect.fnUntraced(function* (params, call) {
      const opened = yield* openCell(params, call)
      yield* call.caller.requireScope(["runs:inspect"], "Grading a run")
      const { triggerKind } = yield* call.caller.requireRun("inspect", params.wfRunId)
      const evidence = yield* readEvidence(params.wfRunId)
      if (!evidence.hasEnded)
        return yield* new ConflictError({ message: `wfRunId "${params.wfRunId}" has not ended yet.` })
      const { env, options, workspace } = call
      const modelId = yield* resolveDefaultJudge(options.evalJudgeModelId)
      return yield* gradeCell(opened, evidence, {
        modelId,
        context: { triggerKind, isEval: true, env, workspace },
        budgetLedger: yield* createWorkspaceLedger,
      })
    }),
  }),

  recordEvalFailure: method({
    summary: "Stores that a row could not be run or graded.",
    scope: "definitions:edit",
    params: { ...cell, wfRunId: optional(Id), error: BoundedText },
    result: Schema.Struct(gradeFields),
    errors: ["ConflictError"],
    handle: (params, call) => Effect.flatMap(openCell(params, call), (opened) => recordFailure(opened, params.error)),
  }),

  finalizeEvalRun: method({
    summary: "Finalizes a run from createEvalRun, and returns its totals.",
    scope: "definitions:edit",
    params: { evalRunId: Id },
    result: EvalRun,
    errors: ["ConflictError"],
    handle: ({ evalRunId }, call) => Effect.andThen(requireManualRun(evalRunId, call), finalizeEvalRun(evalRunId)),
  }),
}
