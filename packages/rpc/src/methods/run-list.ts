import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { addCounts, listRunTriggerKinds, searchRuns } from "#internal/sql/features"
import { Count, createLimitSchema, Flag, Id, optional, Text, Time } from "../table/fields.ts"
import { method } from "../table/method.ts"
import { Run, RunStatus, toRunViews } from "./views.ts"

export const Trials = Schema.Literals(["exclude", "include", "only"])
export const SearchText = Text.check(Schema.isMaxLength(1024))

export const runFilterFields = {
  workflowId: optional(Id),
  workflowVersionId: optional(Id),
  triggerKind: optional(Id),
  status: optional(RunStatus),
  /** Only runs that have not ended. */
  unfinished: optional(Flag),
  subjectId: optional(Id),
  correlationId: optional(Id),
  actorId: optional(Id),
  /** A `cause` from `getDashboard`. */
  cause: optional(Id),
  hasFailedItems: optional(Flag),
  /** Runs with `simulate`. The default is `exclude`. */
  trials: optional(Trials),
  /** A run's id or its start, or words that are each part of its label, its other ids, its error, its input or its workflow's name. */
  search: optional(SearchText),
  since: optional(Time),
  until: optional(Time),
}

export const runListMethods = {
  listRuns: method({
    summary: "Runs without a parent, or with parentRunId the children of one, newest first.",
    scope: "runs:inspect",
    params: {
      ...runFilterFields,
      /** Every run that used this model, including children, trials and evals. */
      modelId: optional(Id),
      parentRunId: optional(Id),
      limit: createLimitSchema(200),
      offset: optional(Count),
    },
    result: Schema.Struct({
      runs: Schema.Array(Run),
      total: Count,
      /** How many runs each `status` would list. */
      statusCounts: Schema.Record(Text, Count),
      /** False if a `search` stopped counting, so that the counts are lower bounds. */
      isCountExact: Flag,
      /** The server's time before it counted. As `until`, it excludes every later run. */
      readAt: Time,
      limit: Count,
      offset: Count,
    }),
    handle: Effect.fnUntraced(function* (query, call) {
      const page = yield* searchRuns(query, call.caller.bounds)
      const runs = yield* toRunViews(call, yield* call.caller.filterAuthorized("inspect", page.runs))
      if (!call.caller.hasAuthorize || !query.search?.trim()) return { ...page, runs }
      // A count would tell whether a run that `authorize` rejects contains the text.
      const isFull = page.runs.length === page.limit
      const total = page.offset + (isFull ? page.limit + 1 : runs.length)
      return { ...page, runs, total, statusCounts: addCounts(runs), isCountExact: !isFull && page.offset === 0 }
    }),
  }),

  listRunTriggerKinds: method({
    summary: "The kinds of trigger that have started a run.",
    scope: "runs:inspect",
    result: Schema.Array(Text),
    handle: (_, { caller }) => listRunTriggerKinds(caller.bounds),
  }),
}
