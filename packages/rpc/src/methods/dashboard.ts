import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { RunSummary } from "weft-sdk/storage"
import { type Figures, loadPricing, readDashboard } from "#internal/sql/features"
import { Cost, Count, Id, optional, Text, TextOrNull, Time } from "../table/fields.ts"
import { method } from "../table/method.ts"
import { Run, RunStatus, Tokens, toRunViews } from "./views.ts"

const Duration = Schema.NullOr(Schema.Finite)

const metricFields = {
  /** Real runs without a parent. Steps, tokens and cost include those of children, trials and evals. */
  runs: Count,
  completed: Count,
  failed: Count,
  cancelled: Count,
  /** How many of `runs` have been deleted since. */
  deletedRuns: Count,
  steps: Count,
  /** From creation to end, over the completed runs. */
  avgDurationMs: Duration,
  totalTokens: Count,
  /** Of the models that have a price. */
  costUsd: Schema.Finite,
}
const feedbackFields = { feedbackUp: Count, feedbackDown: Count }
/** Of the completed runs, each rounded up by at most a third. */
const latencyFields = { p50DurationMs: Duration, p95DurationMs: Duration, p99DurationMs: Duration }

const toLatencies = (figures: Figures) => ({
  p50DurationMs: figures.getPercentile(50),
  p95DurationMs: figures.getPercentile(95),
  p99DurationMs: figures.getPercentile(99),
})

export const dashboardMethods = {
  getDashboard: method({
    summary:
      "Runs, failures, latency, cost and feedback of a period: by hour or day, by workflow, by model and by cause.",
    scope: "runs:inspect",
    params: {
      since: optional(Time),
      until: optional(Time),
      bucket: optional(Schema.Literals(["hour", "day"])),
      /** An IANA name. The default is UTC. */
      timeZone: optional(Id),
    },
    result: Schema.Struct({
      since: Time,
      until: Time,
      bucket: Schema.Literals(["hour", "day"]),
      timeZone: Text,
      totals: Schema.Struct({ ...metricFields, ...feedbackFields, ...latencyFields }),
      /** One for each bucket, empty ones included. `at` is its start. The first starts at `since`. */
      series: Schema.Array(Schema.Struct({ at: Time, ...metricFields, ...feedbackFields })),
      /** `workflowId` is null for runs of a bare graph, and `name` also for a deleted workflow. */
      workflows: Schema.Array(
        Schema.Struct({ workflowId: TextOrNull, name: TextOrNull, ...metricFields, ...latencyFields }),
      ),
      models: Schema.Array(Schema.Struct({ modelId: Text, runs: Count, ...Tokens.fields, costUsd: Cost })),
      /** The runs that have not ended, from any period. */
      backlog: Schema.Array(
        Schema.Struct({ workflowId: TextOrNull, status: RunStatus, runs: Count, oldestCreatedAt: Time }),
      ),
      /** The ten most frequent kinds of failure. */
      causes: Schema.Array(
        Schema.Struct({ cause: Id, runs: Count, workflowCount: Count, latestRun: Schema.NullOr(Run) }),
      ),
      recentFailures: Schema.Array(Run),
    }),
    handle: Effect.fnUntraced(function* (query, call) {
      const { totals, series, workflows, causes, recentFailures, ...rest } = yield* readDashboard(
        query,
        call.caller.bounds,
      )
      const computeCost = yield* loadPricing([...totals.models.keys()])
      const toMetrics = ({ counts, avgDurationMs, models }: Figures) => ({
        ...counts,
        avgDurationMs,
        totalTokens: models.values().reduce((sum, { usage }) => sum + usage.inputTokens + usage.outputTokens, 0),
        costUsd: models.entries().reduce((sum, [id, { usage }]) => sum + (computeCost([[id, usage]]) ?? 0), 0),
      })
      const toVisibleRuns = (runs: readonly RunSummary[]) =>
        Effect.flatMap(call.caller.filterAuthorized("inspect", runs), (visible) => toRunViews(call, visible))
      const latestRuns = yield* toVisibleRuns(causes.flatMap(({ latestRun }) => latestRun ?? []))
      return {
        ...rest,
        totals: { ...toMetrics(totals), ...toLatencies(totals) },
        series: series.map(({ at, figures }) => ({ at, ...toMetrics(figures) })),
        workflows: workflows
          .map(({ figures, ...workflow }) => ({
            ...workflow,
            ...Struct.omit(toMetrics(figures), ["feedbackUp", "feedbackDown"]),
            ...toLatencies(figures),
          }))
          .toSorted((a, b) => b.runs - a.runs),
        models: [...totals.models].map(([modelId, { runs, usage }]) => ({
          modelId,
          runs,
          ...Struct.omit(usage, ["pricedInputTokens", "pricedOutputTokens"]),
          costUsd: computeCost([[modelId, usage]]),
        })),
        causes: causes.map((cause) => ({
          ...cause,
          latestRun: latestRuns.find(({ id }) => id === cause.latestRun?.id) ?? null,
        })),
        recentFailures: yield* toVisibleRuns(recentFailures),
      }
    }),
  }),
}
