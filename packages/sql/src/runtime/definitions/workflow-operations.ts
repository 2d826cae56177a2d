// The operations that workflows have and agents lack.
import * as Effect from "effect/Effect"
import { ConflictError, createNotFoundError } from "../../db/errors.ts"
import { readActivations } from "../../store/definitions/activation.ts"
import { buildDeletionWrites, listDependents } from "../../store/definitions/delete-workflow.ts"
import { WORKFLOW } from "../../store/definitions/kinds.ts"
import { CONFLICT_RETRIES, createLifecycle } from "../../store/definitions/lifecycle.ts"
import { Storage } from "../../store/Store.ts"

const getLifecycle = Storage.useSync((store) => createLifecycle(store, WORKFLOW))

/** A publish that changes the schedule at the same moment is a conflict, after which the schedule is read again. */
const setPaused = Effect.fnUntraced(
  function* (id: string, paused: boolean) {
    const { existing, commit, writes } = yield* getLifecycle
    yield* commit(yield* writes.update((yield* existing(id)).id, { paused }))
  },
  (attempt) => Effect.retry(attempt, { times: CONFLICT_RETRIES, while: ({ _tag }) => _tag === "ConflictError" }),
)

export const pauseWorkflow = (id: string) => setPaused(id, true)

export const resumeWorkflow = (id: string) => setPaused(id, false)

export const getActivation = Effect.fnUntraced(function* (id: string) {
  const workflow = yield* (yield* getLifecycle).operations.get(id)
  if (!workflow) return yield* createNotFoundError("workflow", id)
  return (yield* readActivations(workflow.id))(workflow, workflow.latest.body)
})

export const deleteWorkflow = Effect.fnUntraced(function* (id: string) {
  const { existing, commit } = yield* getLifecycle
  const workflow = yield* existing(id)
  const reject = (reason: string) =>
    new ConflictError({ message: `The workflow "${workflow.name}" cannot be deleted: ${reason}.` })
  if (workflow.definedInCode) return yield* reject("it is defined in code")
  const dependents = (yield* listDependents(workflow)).map(({ kind, name }) => `the ${kind} "${name}"`)
  if (dependents.length > 0) return yield* reject(`it is used by ${dependents.join(", ")}`)
  yield* commit(buildDeletionWrites(workflow.id, (yield* Storage).now()))
})
