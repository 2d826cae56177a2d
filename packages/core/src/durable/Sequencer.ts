import type { Scheduler, SchedulerDispatcher } from "effect/Scheduler"
import { Fifo } from "./Fifo.ts"
import type { Entry } from "./Journal.ts"
import * as StepPath from "../values/StepPath.ts"

type Task = () => void

/**
 * An object that references a step's closures is a class here and in the driver. After a burst of concurrent runs, V8 starts to
 * allocate object literals in the old generation, where they keep all that they point to alive.
 */
class Waiter {
  readonly deliver: (entry: Entry) => void
  start: Task | undefined
  constructor(deliver: (entry: Entry) => void, start: Task) {
    this.deliver = deliver
    this.start = start
  }
}

/** The number of tasks between yields to the event loop, so that a busy run never starves the others. */
const TASKS_PER_TICK = 512

/**
 * Makes a run's own code deterministic. It delivers one outcome at a time, in journal order, and only once all
 * fibers that the last one resumed are suspended. New work starts only when no outcome is left, so a replay has
 * caught up before anything runs.
 */
export class Sequencer implements Scheduler {
  readonly executionMode = "async"
  readonly #tasks = new Fifo<Task>()
  #continuation: Task | undefined
  readonly #computations = new Fifo<{ finish?: Task }>()
  readonly #outcomes = new Fifo<Entry>()
  readonly #starts = new Fifo<Waiter>()
  readonly #waiters = new Map<string, Waiter>()
  /** Outcomes that had no waiter when they were delivered. A resumed run inherits some of its steps this way. */
  readonly #unclaimed = new Map<string, Entry>()
  readonly #runLastTask: () => boolean
  readonly #onIdle: Task
  readonly #pause: (resume: Task) => void
  #isDraining = false
  #taskCount = 0
  #replayCount: number
  /** The time of the latest outcome. */
  now: number

  /**
   * `runLastTask` is called whenever nothing else is left, until it returns false. Then `onIdle` is.
   * `pause` yields to the event loop.
   */
  constructor(
    history: readonly Entry[],
    startedAt: number,
    runLastTask: () => boolean,
    onIdle: Task,
    pause: (resume: Task) => void,
  ) {
    for (const entry of history) this.#outcomes.push(entry)
    this.#replayCount = history.length
    this.now = startedAt
    this.#runLastTask = runLastTask
    this.#onIdle = onIdle
    this.#pause = pause
  }

  shouldYield(): boolean {
    return false
  }

  /** The forks and yields of the run's fibers join the same queue. */
  makeDispatcher(): SchedulerDispatcher {
    return { scheduleTask: (task) => this.enqueue(task), flush: () => this.drainQueues() }
  }

  enqueue(task: Task): void {
    this.#tasks.push(task)
    this.drainQueues()
  }

  /** Yields to the event loop after the current task. If that stops early, its `continuation` is the next task. */
  requestYield(continuation?: Task): void {
    this.#continuation ??= continuation
    this.#taskCount = TASKS_PER_TICK
    this.drainQueues()
  }

  /** Requests the outcome of `key`. If the journal has none, `start` is called to produce it. */
  expect(key: string, deliver: (entry: Entry) => void, start: Task): void {
    const inherited = this.#unclaimed.size > 0 && this.#unclaimed.get(key)
    if (inherited) return this.enqueue(() => deliver(inherited))
    if (this.#waiters.has(key)) throw new Error(`The step key "${key}" is used twice.`)
    const waiter = new Waiter(deliver, start)
    this.#waiters.set(key, waiter)
    this.#starts.push(waiter)
    this.drainQueues()
  }

  /** The latest outcome at `key` that has been delivered without a waiter. */
  findUnclaimed(key: string): Entry | undefined {
    return this.#unclaimed.get(key)
  }

  /** Whether an outcome at or under `path` has yet to be delivered. */
  hasQueuedOutcome(path: string): boolean {
    return this.#outcomes.some(({ key }) => StepPath.isAtOrUnder(key, path))
  }

  /** Whether an outcome of an earlier execution has yet to be delivered. */
  get isReplaying(): boolean {
    return this.#replayCount > 0
  }

  /** Queues an outcome that has just been appended to the journal. */
  offer(entry: Entry): void {
    this.#outcomes.push(entry)
    this.drainQueues()
  }

  /** Blocks the delivery of all outcomes until the returned function is called. Computations finish in the order they began. */
  beginComputation(): (finish: Task) => void {
    const computation: { finish?: Task } = {}
    this.#computations.push(computation)
    return (finish) => {
      computation.finish = finish
      this.drainQueues()
    }
  }

  drainQueues(): void {
    if (this.#isDraining) return
    this.#isDraining = true
    while (this.#runNextTask()) {
      if (++this.#taskCount < TASKS_PER_TICK) continue
      this.#taskCount = 0
      this.#pause(() => {
        this.#isDraining = false
        this.drainQueues()
      })
      return
    }
    this.#isDraining = false
    if (this.#computations.size === 0) this.#onIdle()
  }

  #runNextTask(): boolean {
    const task = this.#continuation ?? this.#tasks.shift()
    this.#continuation = undefined
    if (task) {
      task()
      return true
    }
    if (this.#computations.size > 0) {
      const { finish } = this.#computations.peek()!
      if (finish) this.#computations.shift()
      finish?.()
      return finish !== undefined
    }
    const entry = this.#outcomes.shift()
    if (entry) {
      this.#deliver(entry)
      return true
    }
    const waiter = this.#starts.shift()
    waiter?.start?.()
    return waiter !== undefined || this.#runLastTask()
  }

  #deliver(entry: Entry): void {
    this.#replayCount--
    this.now = Math.max(this.now, entry.at)
    const waiter = this.#waiters.get(entry.key)
    this.#waiters.delete(entry.key)
    if (!waiter) return void this.#unclaimed.set(entry.key, entry)
    waiter.start = undefined
    waiter.deliver(entry)
  }
}
