import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import { getErrorMessage, logError } from "#internal/core"
import { bindList, sql } from "#internal/sql"
import type { WorkflowBinding, WorkspaceDatabase } from "../workspace/bindings.ts"
import { getFirstInstanceId, getNextInstanceId } from "../workspace/names.ts"
import { MAX_CREATIONS_PER_SECOND, withCreationRate } from "./creation-rate.ts"

/** The one event that an instance listens for. Its payload is empty: the message is in D1. */
export const WAKE_EVENT = "weft-wake"

const ENDED_STATUSES = new Set(["complete", "errored", "terminated"])

/** A run, and the instance that is meant to execute it. */
interface Target {
  readonly runId: string
  readonly instanceId: string
  /** No instance has claimed the run yet, so there is probably none. */
  readonly isNew: boolean
  readonly isFinished: boolean
}

export type InstanceDispatcher = ReturnType<typeof createInstanceDispatcher>

/** Logs instead of failing: the change is already stored, and the scheduled handler wakes any run that is missed. */
const tryWake = <A>(work: () => Promise<A>) =>
  Effect.tryPromise({ try: work, catch: getErrorMessage }).pipe(
    Effect.tapError((message) => logError(`A run was not woken, and is left to the scheduled handler. ${message}`)),
  )

/**
 * Ensures that a run has a live instance, and notifies that instance of changes. `wf_run.cloudflare_run_id` names
 * that instance once it is no longer the first.
 */
export function createInstanceDispatcher(
  { db, workspace, hasOwnDatabase }: WorkspaceDatabase,
  workflow: WorkflowBinding,
) {
  const options = { workspace: (!hasOwnDatabase && workspace) || "" }

  async function findTargets(runIds: readonly string[]): Promise<Target[]> {
    const [rows = []] = await db.driver.batch(
      [sql`SELECT id, epoch, finished_at, cloudflare_run_id FROM wf_run WHERE id IN ${bindList(runIds)}`],
      options,
    )
    return Promise.all(
      rows.map(async (row) => {
        const runId = row.id as string
        const instanceId = (row.cloudflare_run_id as string | null) ?? (await getFirstInstanceId({ runId, workspace }))
        return { runId, instanceId, isNew: row.epoch === 0, isFinished: row.finished_at !== null }
      }),
    )
  }

  /** Creates the instances of the new runs in `targets`, and returns the other targets. */
  async function createNewInstances(targets: readonly Target[]): Promise<Target[]> {
    const instances = targets
      .filter(({ isNew }) => isNew)
      .map(({ runId, instanceId }) => ({ id: instanceId, params: { runId, workspace } }))
    if (instances.length === 0) return [...targets]
    const { created } = await withCreationRate(workflow, instances.length, () => workflow.createBatch({ instances }))
    return targets.filter(({ instanceId }) => !created.some(({ id }) => id === instanceId))
  }

  async function createInstance(runId: string, id: string): Promise<void> {
    try {
      await withCreationRate(workflow, 1, () => workflow.create({ id, params: { runId, workspace } }))
    } catch (thrown) {
      if (!/already.exists/i.test(getErrorMessage(thrown))) throw thrown
      // Another caller may have created it before this change was stored.
      await (await workflow.get(id)).sendEvent({ type: WAKE_EVENT, payload: null })
    }
  }

  /** Creates the instance that takes the run over from `instanceId`. */
  async function replaceInstance(runId: string, instanceId: string): Promise<void> {
    const first = await getFirstInstanceId({ runId, workspace })
    const next = getNextInstanceId(first, instanceId)
    await db.driver.batch(
      [
        sql`UPDATE wf_run SET cloudflare_run_id = ${next} WHERE id = ${runId} AND coalesce(cloudflare_run_id, ${first}) = ${instanceId}`,
      ],
      options,
    )
    await createInstance(runId, next)
  }

  async function wakeInstance({ runId, instanceId, isFinished }: Target): Promise<void> {
    // The instance may never have been created, or be past its retention. Any other failure recurs on creation.
    const instance = await workflow.get(instanceId).catch(() => undefined)
    if (!instance) return isFinished ? undefined : createInstance(runId, instanceId)
    const { status } = await instance.status()
    if (!ENDED_STATUSES.has(status)) return instance.sendEvent({ type: WAKE_EVENT, payload: null })
    if (!isFinished) await replaceInstance(runId, instanceId)
  }

  const wakeRuns = Effect.fnUntraced(
    function* (runIds: readonly string[]) {
      if (runIds.length === 0) return
      for (const targets of chunksOf(yield* tryWake(() => findTargets(runIds)), MAX_CREATIONS_PER_SECOND)) {
        const existing = yield* tryWake(() => createNewInstances(targets))
        const wakes = existing.map((target) => Effect.ignore(tryWake(() => wakeInstance(target))))
        yield* Effect.all(wakes, { concurrency: "unbounded" })
      }
    },
    (wake) => Effect.uninterruptible(Effect.ignore(wake)),
  )

  return { wakeRuns, replaceInstance }
}
