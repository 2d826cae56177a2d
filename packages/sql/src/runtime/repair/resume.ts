import * as Effect from "effect/Effect"
import { forEachInSlices, StepPath } from "#internal/core"
import { ConflictError } from "../../db/errors.ts"
import { checkRequest } from "../options/request.ts"
import { CONTINUATION_PREFIX } from "../../store/thread-writes.ts"
import { listInheritedEntries } from "../inheritance/inherit.ts"
import { countOutputs } from "../inheritance/late-failures.ts"
import { isLoop, listDownstreamPaths } from "../inheritance/redo.ts"
import {
  createSuccessor,
  launchRepeat,
  loadEndedRun,
  planRedo,
  type RepeatOptions,
  repeatOptionsSchema,
} from "./repeat.ts"

/** Starts a run that continues a failed or cancelled one. A second call returns the same run. */
export const resumeRun = Effect.fnUntraced(function* (runId: string, options: RepeatOptions = {}) {
  yield* checkRequest(repeatOptionsSchema, options, "resume")
  const source = yield* loadEndedRun(runId)
  if (source.row.status === "completed" && source.row.error === null) {
    return yield* new ConflictError({
      message: `The run ${runId} has completed, so there is nothing to resume. Fork it instead.`,
    })
  }
  if (source.run.parentRunId) {
    return yield* new ConflictError({
      message: `The run ${runId} is a child. Resume ${source.run.rootRunId}, which resumes it too.`,
    })
  }
  const run = {
    ...(yield* createSuccessor(source, options, { mode: "resume" })),
    idempotencyKey: CONTINUATION_PREFIX + runId,
  }
  return yield* launchRepeat(
    { source, run, inherited: yield* listInheritedEntries(source), isRedone: () => false },
    options,
  )
})

/** Starts a run that tries an ended run's failed items again, and then runs what follows their iterations. */
export const retryFailedItems = Effect.fnUntraced(function* (runId: string, options: RepeatOptions = {}) {
  yield* checkRequest(repeatOptionsSchema, options, "retry")
  const source = yield* loadEndedRun(runId)
  const { plan } = source.run.graph
  const outputCounts = yield* countOutputs(source)
  const isFailedItem = (item: string) => item && !outputCounts.has(item) && !isLoop(plan, StepPath.getParent(item))
  const items = new Set<string>()
  yield* forEachInSlices(source.steps.keys().map(StepPath.getParent), (item) => isFailedItem(item) && items.add(item))
  const { status, failed_items: failedItemCount } = source.row
  // The items that failed a child run are retried with that child, as in a resume.
  if (items.size === 0 && (status === "completed" || failedItemCount === 0)) {
    const hint = failedItemCount > 0 ? " of its own. Call retryFailedItems() on the child run that has them" : ""
    return yield* new ConflictError({ message: `The run ${runId} has no failed items${hint}.` })
  }
  const later = [...new Set([...items].map(StepPath.getParent))].flatMap((iteration) =>
    listDownstreamPaths(plan, iteration),
  )
  const run = {
    ...(yield* createSuccessor(source, options, { mode: "failed-items" })),
    idempotencyKey: CONTINUATION_PREFIX + runId,
  }
  return yield* launchRepeat(yield* planRedo(source, run, yield* listInheritedEntries(source, items), later), options)
})
