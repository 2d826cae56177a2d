import { logForNode } from "../../driver/GraphExecutor.ts"
import type { NodeTask } from "../../driver/NodeRunners.ts"
import type { LogLevel } from "../../../services/events.ts"
import type { MachineStep, MachineTransitionRecord } from "../../../machine/protocol.ts"

/** How many transitions and ignored events a node's row keeps. The timeline has them all. */
const MAX_RECORDS = 100

export type MachineMeta = {
  state: unknown
  transitionCount: number
  readonly transitions: MachineTransitionRecord[]
  readonly ignored: { event: string; reason: string; message: string }[]
}

/** Records a machine's moves in the timeline and in its node's `meta`. It never sees the definition or its headers. */
export class MachineTrace {
  readonly #task: NodeTask<"machine">
  /** When this execution came to the node. Its step keeps the time of the first one. */
  readonly #startedAt: number
  readonly meta: MachineMeta

  constructor(task: NodeTask<"machine">, stored?: MachineMeta) {
    this.#task = task
    this.#startedAt = task.run.clock.currentTimeMillisUnsafe()
    this.meta = structuredClone(stored) ?? { state: undefined, transitionCount: 0, transitions: [], ignored: [] }
    task.step.meta = this.meta
  }

  /** `event` is the name of the event that led to this step, if one did. */
  record({ snapshot, taken, ignored }: MachineStep, event?: string): void {
    const { meta } = this
    meta.state = snapshot.value
    meta.transitionCount = snapshot.transition
    for (const transition of taken) {
      appendBounded(meta.transitions, transition)
      this.#log("state", `${transition.from} -> ${transition.to} (${transition.cause})`)
    }
    if (!ignored || event === undefined) return
    appendBounded(meta.ignored, { event, ...ignored })
    this.#log("warn", `Ignored: ${ignored.message}`)
  }

  #log(level: LogLevel, message: string): void {
    const { run, isNew } = this.#task
    // What follows from an outcome older than this execution was logged by an earlier one.
    if (isNew || run.durable.now() >= this.#startedAt) logForNode(this.#task, level, message)
  }
}

function appendBounded<A>(latest: A[], item: A): void {
  if (latest.push(item) > MAX_RECORDS) latest.shift()
}
