import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Runs } from "weft-sdk/storage"
import { BULK_ACTIONS, type BulkAction } from "#internal/core/values"
import { AccessPolicy, createNotFoundError, RunStore } from "#internal/sql"
import { groupRunsByVersion, listBulkJobs, selectBulkRuns, startBulkJob } from "#internal/sql/features"
import type { Caller } from "../access/Caller.ts"
import { Count, Id, optional, Text, TextOrNull, Time, TimeOrNull } from "../table/fields.ts"
import { command, method } from "../table/method.ts"
import { runFilterFields } from "./run-list.ts"
import { RunStatus } from "./views.ts"

const Action = Schema.Literals(BULK_ACTIONS)
const RUNS_PER_CHECK = 500

/** Those of `runIds` on which the caller could take `action` one at a time. */
const filterPermitted = Effect.fnUntraced(function* (caller: Caller, action: BulkAction, runIds: readonly string[]) {
  const runActions = action === "cancel" ? (["inspect", "cancel"] as const) : (["inspect", "retry", "start"] as const)
  for (const runAction of caller.hasAuthorize ? runActions : [])
    runIds = [...(yield* caller.filterAuthorizedById(runAction, runIds)).keys()]
  const groups = yield* groupRunsByVersion(runIds)
  if (action === "cancel") return groups.flat()
  const [policy, runStore] = [yield* AccessPolicy, yield* RunStore]
  // The rest of the policy depends only on what a run executes.
  const checkRepeat = Effect.fnUntraced(function* (runId: string) {
    const source = yield* runStore.loadSourceRun(runId)
    if (source) yield* policy.checkStart({ ...source.run, sourceRunId: runId })
    return source !== undefined
  })
  const canRepeat = ([runId]: readonly string[]) =>
    Effect.catch(checkRepeat(runId!), (error) =>
      error._tag === "StorageError" && !error.permanent ? Effect.fail(error) : Effect.succeed(false),
    )
  return (yield* Effect.filter(groups, canRepeat)).flat()
})

const getOwner = (caller: Caller) => caller.scopeName(`weft:bulk:${caller.userId ?? ""}`)!

/** A job may span all runs, so a caller that sees only some of them sees only its own jobs. */
const listVisibleJobs = (caller: Caller, id?: string) =>
  listBulkJobs({ id, owner: caller.bounds || caller.hasAuthorize ? getOwner(caller) : undefined })

export const bulkJobMethods = {
  startBulkJob: method({
    summary: "Cancels, resumes or restarts every run that matches a filter now, as a durable job. It repeats no write.",
    scope: ["runs:cancel", "runs:trigger"],
    params: {
      action: Action,
      filter: Schema.Struct(runFilterFields),
      reason: optional(Text.check(Schema.isMaxLength(2000))),
    },
    result: Schema.Struct({ jobId: Id, total: Count }),
    handle: Effect.fnUntraced(function* ({ action, filter, reason }, { caller }) {
      yield* caller.requireScope(["runs:inspect"], "A filter of runs")
      yield* caller.requireScope([action === "cancel" ? "runs:cancel" : "runs:trigger"], `The action ${action}`)
      const matchingIds = yield* selectBulkRuns(action, filter, caller.bounds)
      const permitted = yield* Effect.forEach(chunksOf(matchingIds, RUNS_PER_CHECK), (ids) =>
        filterPermitted(caller, action, ids),
      )
      const permittedIds = new Set(permitted.flat())
      const runIds = matchingIds.filter((id) => permittedIds.has(id))
      return {
        jobId: yield* startBulkJob({ action, runIds, reason, userId: caller.userId }, getOwner(caller)),
        total: runIds.length,
      }
    }),
  }),

  listBulkJobs: method({
    summary: "The latest 20 bulk jobs, with their progress.",
    scope: "runs:inspect",
    result: Schema.Array(
      Schema.Struct({
        id: Id,
        action: Action,
        status: RunStatus,
        createdBy: TextOrNull,
        createdAt: Time,
        finishedAt: TimeOrNull,
        total: Count,
        appliedCount: Count,
        skippedCount: Count,
        /** By reason: how many runs, and the first five of them. */
        skipped: Schema.Record(Text, Schema.Struct({ count: Count, runIds: Schema.Array(Id) })),
      }),
    ),
    handle: (_, { caller }) => listVisibleJobs(caller),
  }),

  cancelBulkJob: command({
    summary: "Stops a bulk job. What it has done stays done.",
    scope: ["runs:cancel", "runs:trigger"],
    params: { jobId: Id },
    handle: Effect.fnUntraced(function* ({ jobId }, { caller }) {
      if ((yield* listVisibleJobs(caller, jobId)).length === 0) return yield* createNotFoundError("job", jobId)
      yield* (yield* Runs).cancel(jobId)
    }),
  }),
}
