import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { WorkflowGraph } from "weft-sdk/engine"
import { Runs } from "weft-sdk/storage"
import { createNotFoundError, parseArtifactId, redactError } from "#internal/sql"
import { describeSimulation, listPinnedNodePaths, readLatestLogs, readStepPage } from "#internal/sql/features"
import { Count, Flag, Id, Json, createObjectSchema, optional, Text, TextOrNull, Time } from "../table/fields.ts"
import { method } from "../table/method.ts"
import { findFollowerAccess } from "./stream.ts"
import { Run, RunStatus, Step, Truncated, createTruncator, toRunViews, toStepViews } from "./views.ts"

const Log = Schema.Struct({
  level: Text,
  message: Text,
  ts: Time,
  path: optional(Text),
  nodeId: optional(Text),
  nodeKind: optional(Text),
  sequence: optional(Count),
})

export const runMethods = {
  getRun: method({
    summary: "A run with its graph, its latest logs and a page of its steps.",
    scope: "runs:inspect",
    params: {
      runId: Id,
      /** The `workflowVersionId` of an earlier response. If it matches, the graph is omitted. */
      knownVersionId: optional(Id),
      /** The `settledStepCursor` of an earlier response. Steps that had ended by then are omitted. */
      settledStepCursor: optional(Count),
    },
    result: Schema.NullOr(
      Schema.Struct({
        /** `getRunStatus` returns the full value of an output that is truncated here. */
        run: Schema.Struct({ ...Run.fields, output: Json, truncated: Truncated }),
        graph: Schema.NullOr(
          createObjectSchema<WorkflowGraph>("The graph that the run started with, with its defaults filled in."),
        ),
        versionNumber: Schema.NullOr(Count),
        /** For a run of a bare graph or of a draft, this is the run's own id. */
        workflowVersionId: Id,
        versionOmitted: Flag,
        /** The nodes that a test run has pinned, by node path. It is null whenever `graph` is. */
        pinnedNodePaths: Schema.NullOr(Schema.Array(Id)),
        /** What is real in a trial, and the tools and nodes whose calls are not. It is null for other runs, and whenever `graph` is. */
        simulation: Schema.NullOr(
          Schema.Struct({
            liveReads: Flag,
            liveToolIds: Schema.Array(Id),
            simulatedToolIds: Schema.Array(Id),
            simulatedNodePaths: Schema.Array(Id),
          }),
        ),
        /** Up to 200 ended steps in completion order, then all active steps. */
        steps: Schema.Array(Step),
        stepCount: Count,
        settledStepCursor: Count,
        /** More steps have ended: call again with `settledStepCursor`. */
        hasMoreSteps: Flag,
        /** `steps` is not the whole run. */
        stepsPartial: Flag,
        logs: Schema.Array(Log),
        logsTruncated: Flag,
      }),
    ),
    handle: Effect.fnUntraced(function* ({ runId, knownVersionId, settledStepCursor }, call) {
      const summary = yield* call.caller.findRun("inspect", runId)
      if (!summary) return null
      const runs = yield* Runs
      const [run] = yield* toRunViews(call, [summary])
      const workflowVersionId = summary.workflowVersionId ?? runId
      const versionOmitted = knownVersionId === workflowVersionId
      const page = yield* readStepPage(runId, { cursor: settledStepCursor })
      const { logs, isTruncated } = yield* readLatestLogs(runId)
      const truncate = createTruncator()
      return {
        run: { ...run!, ...truncate({ output: (yield* runs.status(runId)).output }) },
        graph: versionOmitted ? null : yield* runs.graph(runId),
        versionNumber: summary.versionNumber,
        workflowVersionId,
        versionOmitted,
        pinnedNodePaths: versionOmitted ? null : yield* listPinnedNodePaths(runId),
        simulation: versionOmitted || !summary.isTrial ? null : yield* describeSimulation(runId),
        steps: yield* toStepViews(page.steps, truncate),
        stepCount: page.total,
        settledStepCursor: page.cursor,
        hasMoreSteps: page.hasMore,
        stepsPartial: page.steps.length < page.total,
        logs,
        logsTruncated: isTruncated,
      }
    }),
  }),

  getRunStatus: method({
    summary: "A run's status, its whole output, its error and its count of failed items.",
    scope: ["runs:inspect", "runs:stream"],
    params: { runId: Id },
    result: Schema.NullOr(Schema.Struct({ status: RunStatus, output: Json, error: TextOrNull, failedItems: Count })),
    handle: Effect.fnUntraced(function* ({ runId }, { caller }) {
      const access = yield* findFollowerAccess(caller, runId)
      if (!access) return null
      const { status, output = null, error, failedItems } = yield* (yield* Runs).status(runId)
      return { status, output, failedItems, error: redactError(error, access) }
    }),
  }),

  readArtifact: method({
    summary: "The content that an event referred to because it was too large.",
    scope: "runs:inspect",
    params: { artifactId: Id },
    result: Schema.Struct({ id: Id, runId: Id, mediaType: Text, text: Text }),
    handle: Effect.fnUntraced(function* ({ artifactId }, { caller }) {
      const artifact = parseArtifactId(artifactId)
      if (!artifact || !(yield* caller.findRun("read-artifact", artifact.runId)))
        return yield* createNotFoundError("artifact", artifactId)
      // An artifact may contain a tool's result.
      yield* caller.requireRun("inspect", artifact.runId)
      return yield* (yield* Runs).readArtifact(artifactId)
    }),
  }),
}
