import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LogToStderr } from "effect/References"
import { getErrorMessage, logError } from "#internal/core"
import { inWorkspace, type StorageServices } from "../../store/RunStore.ts"

interface PeriodicTask {
  readonly name: string
  readonly intervalMs: number
  readonly delayMs?: number
  readonly listWorkspaces: Effect.Effect<
    readonly { readonly workspace: string | undefined }[],
    unknown,
    StorageServices
  >
  readonly run: Effect.Effect<unknown, unknown, StorageServices>
}

/** Runs a task in each workspace that needs it, for as long as the layer lives. One that fails does not stop the others. */
export function layerPeriodicTask(task: PeriodicTask): Layer.Layer<never, never, StorageServices> {
  const logFailure = (error: unknown) => logError(`${task.name} failed, and will be retried. ${getErrorMessage(error)}`)
  return task.listWorkspaces.pipe(
    Effect.flatMap(Effect.forEach(({ workspace }) => Effect.catch(inWorkspace(workspace, task.run), logFailure))),
    Effect.catchDefect(Effect.fail),
    Effect.catch(logFailure),
    Effect.andThen(Effect.sleep(task.intervalMs)),
    Effect.forever,
    Effect.delay(task.delayMs ?? 0),
    Effect.provideService(LogToStderr, true),
    Effect.forkScoped,
    Layer.effectDiscard,
  )
}
