import { Fifo, type Journal } from "#internal/core"

/** The most calls that one worker makes at a time, by model id and by tool id. `*` stands for each one not named. */
export interface CallLimits {
  readonly models?: Readonly<Record<string, number>>
  readonly tools?: Readonly<Record<string, number>>
}

interface CallQueue {
  freeSlotCount: number
  /** The attempts that wait, by workspace. The first workspace is served next, and then moves to the end. */
  readonly attempts: Map<string | undefined, Fifo<() => void>>
  isDraining: boolean
}

/** A loop, not recursion: the attempts of a cancelled run all release their slots at once. */
function drainQueue(queue: CallQueue): void {
  if (queue.isDraining) return
  queue.isDraining = true
  for (const [workspace, attempts] of queue.attempts) {
    if (queue.freeSlotCount === 0) break
    queue.freeSlotCount--
    const start = attempts.shift()!
    queue.attempts.delete(workspace)
    if (attempts.size > 0) queue.attempts.set(workspace, attempts)
    start()
  }
  queue.isDraining = false
}

/**
 * Queues an attempt until its model or tool has a free slot, serving workspaces in turn. The wait counts toward no
 * timeout, and precedes the call's intent.
 */
export function limitCalls(limits: CallLimits): (workspace: string | undefined) => Journal["runAttempt"] {
  const queues = new Map<string, CallQueue>()
  return (workspace) =>
    (_key, { resource }, attempt) => {
      const ofKind = resource && limits[resource.kind]
      const limit = ofKind && (Object.hasOwn(ofKind, resource.id) ? ofKind[resource.id] : ofKind["*"])
      if (!resource || limit === undefined) return attempt(() => {})
      const queue = queues.getOrInsertComputed(`${resource.kind} ${resource.id}`, () => ({
        freeSlotCount: limit,
        attempts: new Map(),
        isDraining: false,
      }))
      const releaseSlot = () => {
        queue.freeSlotCount++
        drainQueue(queue)
      }
      queue.attempts.getOrInsertComputed(workspace, () => new Fifo()).push(() => attempt(releaseSlot))
      drainQueue(queue)
    }
}
