import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import { StorageError } from "weft-sdk/storage"
import { type ErasedRun, type Eraser, toStorageError } from "#internal/sql"
import { getRoom } from "../room/connection.ts"
import type { WeftEnv } from "../workspace/bindings.ts"
import { getFirstInstanceId, getNextInstanceId } from "../workspace/names.ts"

const DELETE_BATCH_SIZE = 100

/** The ids of all instances that a run has had. */
async function listInstanceIds({ id: runId, instanceId }: ErasedRun, workspace: string | undefined): Promise<string[]> {
  const first = await getFirstInstanceId({ runId, workspace })
  const ids = [first]
  const count = Number(instanceId?.slice(first.length + 1) || 1)
  while (ids.length < count) ids.push(getNextInstanceId(first, ids.at(-1)!))
  return ids
}

/** Deletes the Workflow instances of runs, and clears their rooms. */
export function createEraser(env: WeftEnv, workspace: string | undefined): Eraser {
  async function eraseRuns(runs: readonly ErasedRun[]): Promise<void> {
    const instanceIds = await Promise.all(runs.map((run) => listInstanceIds(run, workspace)))
    for (const ids of chunksOf(instanceIds.flat(), DELETE_BATCH_SIZE)) {
      const { errors } = await env.GRAPH_WORKFLOW.deleteBatch(ids)
      // An instance may never have been created, or be past its retention.
      const error = errors.find(({ message }) => !/not.found/i.test(message))
      if (error) throw new StorageError({ message: `Instance ${error.id} could not be deleted: ${error.message}` })
    }
    if (!env.RUN_ROOM) return
    const clearRoom = ({ id }: ErasedRun) =>
      (getRoom(env, { runId: id, workspace }) as unknown as { clear(): Promise<void> }).clear()
    await Promise.all(runs.map(clearRoom))
  }
  return { eraseRuns: (runs) => Effect.tryPromise({ try: () => eraseRuns(runs), catch: toStorageError }) }
}
