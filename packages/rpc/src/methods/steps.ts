import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { RunSummary } from "weft-sdk/storage"
import { readItemPage, readStepPage, readStep, listRecentAgentSteps, listRecentToolCalls } from "#internal/sql/features"
import {
  Count,
  Flag,
  Id,
  Json,
  createLimitSchema,
  optional,
  Text,
  TextOrNull,
  Time,
  TimeOrNull,
} from "../table/fields.ts"
import { method } from "../table/method.ts"
import { requireDefinition } from "./lifecycle.ts"
import { CallReconciliation, Step, StepStatus, Truncated, createTruncator, toStepViews } from "./views.ts"

const ItemStatus = Schema.Literals(["running", "completed", "failed", "cancelled"])
const runRefFields = { runId: Id, workflowId: TextOrNull, workflowName: TextOrNull, isTrial: Flag }
const toRunRef = ({ id, workflowId, workflowName, isTrial }: RunSummary) => ({
  runId: id,
  workflowId,
  workflowName,
  isTrial,
})
const DEFAULT_CALL_LIMIT = 20
const STATUS_BY_OUTCOME = { unknown: "unknown", succeeded: "completed", retry: "failed", failed: "failed" } as const

export const stepMethods = {
  listRunSteps: method({
    summary: "A page of a run's ended steps in the order they ended, followed by all active steps.",
    scope: "runs:inspect",
    params: {
      runId: Id,
      /** Only the steps of one graph: `""` for the run's own, or an item's path such as `each/3`. */
      within: optional(Text),
      /** The `cursor` of the page before. */
      cursor: optional(Count),
      limit: createLimitSchema(2000),
      /** With `false`, input, output, meta, usage and cost are null. That is enough for a canvas or a timeline. */
      values: optional(Flag),
      /** Only the steps that have a `compensation`. It changes after a step has ended, and its cursor does not. */
      compensated: optional(Flag),
    },
    result: Schema.Struct({ steps: Schema.Array(Step), cursor: Count, hasMore: Flag, total: Count }),
    handle: Effect.fnUntraced(function* ({ runId, ...query }, { caller }) {
      yield* caller.requireRun("inspect", runId)
      const page = yield* readStepPage(runId, query)
      return { ...page, steps: yield* toStepViews(page.steps) }
    }),
  }),

  getRunStep: method({
    summary: "One step with its whole input, output and meta, however large.",
    scope: "runs:inspect",
    params: { runId: Id, path: Schema.NonEmptyString },
    result: Schema.NullOr(Step),
    handle: Effect.fnUntraced(function* ({ runId, path }, { caller }) {
      const step = (yield* caller.findRun("inspect", runId)) && (yield* readStep(runId, path))
      return step ? (yield* toStepViews([step], createTruncator(Infinity)))[0]! : null
    }),
  }),

  listRunItems: method({
    summary: "A page of the items that the iteration at path has started. An item's steps are within `<path>/<index>`.",
    scope: "runs:inspect",
    params: {
      runId: Id,
      path: Schema.NonEmptyString,
      status: optional(ItemStatus),
      limit: createLimitSchema(2000),
      offset: optional(Count),
    },
    result: Schema.Struct({
      items: Schema.Array(
        Schema.Struct({ index: Count, status: ItemStatus, startedAt: Time, finishedAt: TimeOrNull, error: TextOrNull }),
      ),
      total: Count,
    }),
    handle: ({ runId, path, ...query }, { caller }) =>
      Effect.andThen(caller.requireRun("inspect", runId), readItemPage(runId, path, query)),
  }),

  listToolInvocations: method({
    summary: "A tool's latest calls, by nodes and by agents, in the latest 2,000 runs.",
    scope: "runs:inspect",
    params: {
      toolId: Id,
      limit: createLimitSchema(100),
      /** Without it, a trial is listed only if its `liveToolIds` name the tool. */
      includeTrials: optional(Flag),
    },
    result: Schema.Array(
      Schema.Struct({
        ...runRefFields,
        /** These four are those of the step that made the call. */
        path: Text,
        nodeId: Text,
        startedAt: Time,
        finishedAt: TimeOrNull,
        status: Schema.Literals([...StepStatus.literals, "unknown"]),
        /** Set if the call's response was lost. */
        reconciliation: optional(CallReconciliation),
        /** The tool was not called, and `output` is a stand-in. */
        isSimulated: Flag,
        args: Json,
        output: Json,
        truncated: Truncated,
        error: TextOrNull,
      }),
    ),
    handle: Effect.fnUntraced(function* ({ toolId, limit = DEFAULT_CALL_LIMIT, includeTrials }, { caller }) {
      const calls = yield* listRecentToolCalls(toolId, { limit, includeTrials, bounds: caller.bounds })
      const runs = yield* caller.filterAuthorizedById(
        "inspect",
        calls.map(({ step }) => step.runId),
      )
      const truncate = createTruncator()
      return calls.flatMap(({ step, args, output, error = null, isSimulated, reconciliation }) => {
        const run = runs.get(step.runId)
        if (!run) return []
        const storedStatus =
          step.nodeKind === "tool" ? step.status : error ? "failed" : output === undefined ? step.status : "completed"
        const status = reconciliation?.isRepeated === false ? STATUS_BY_OUTCOME[reconciliation.outcome] : storedStatus
        const { path, nodeId, startedAt, finishedAt = null } = step
        return [
          {
            ...toRunRef(run),
            path,
            nodeId,
            startedAt,
            finishedAt,
            status,
            reconciliation,
            error,
            isSimulated,
            ...truncate({ args, output }),
          },
        ]
      })
    }),
  }),

  listAgentCalls: method({
    summary: "A stored agent's latest steps, in the latest 2,000 runs.",
    scope: "runs:inspect",
    params: { agentId: Id, limit: createLimitSchema(100), includeTrials: optional(Flag) },
    result: Schema.Array(Schema.Struct({ ...runRefFields, ...Step.fields })),
    handle: Effect.fnUntraced(function* ({ agentId, limit = DEFAULT_CALL_LIMIT, includeTrials }, { caller }) {
      const { id, slug } = yield* requireDefinition("agent", agentId)
      const found = yield* listRecentAgentSteps([id, slug], { limit, includeTrials, bounds: caller.bounds })
      const runs = yield* caller.filterAuthorizedById(
        "inspect",
        found.map(({ runId }) => runId),
      )
      const steps = found.filter(({ runId }) => runs.has(runId))
      return (yield* toStepViews(steps)).map((step, i) => ({ ...toRunRef(runs.get(steps[i]!.runId)!), ...step }))
    }),
  }),
}
