import * as Effect from "effect/Effect"
import { ConflictError } from "../../db/errors.ts"
import { checkRequest } from "../options/request.ts"
import { createSuccessor, launchRepeat, loadEndedRun, type RepeatOptions, repeatOptionsSchema } from "./repeat.ts"
import { moveToVersion, withParsedInput } from "./version.ts"

/** Starts again with an ended run's input and options: on its workflow's latest version, or else on the same graph. */
export const restartRun = Effect.fnUntraced(function* (runId: string, options: RepeatOptions = {}) {
  yield* checkRequest(repeatOptionsSchema, options, "restart")
  const source = yield* loadEndedRun(runId)
  if (source.run.parentRunId)
    return yield* new ConflictError({ message: `The run ${runId} is a child. Restart ${source.run.rootRunId}.` })

  const successor = withParsedInput(yield* createSuccessor(source, options, { mode: "restart" }), source)
  const { id, settings } = successor
  const budget = settings.budget && { ...settings.budget, id }
  const fresh = { ...successor, keyPrefix: id, settings: { ...settings, budget, redo: undefined, isRepeat: undefined } }
  const run = fresh.workflowId && fresh.workflowVersionId ? yield* moveToVersion(fresh, "latest") : fresh
  return yield* launchRepeat({ source, run, inherited: [], isRedone: () => true }, options)
})
