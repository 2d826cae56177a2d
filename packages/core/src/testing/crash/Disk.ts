import type { Entry, Wait } from "../../durable/Journal.ts"

/** The stored state of one run. */
export interface StoredRun {
  readonly startedAt: number
  readonly entries: Entry[]
  readonly waits: Map<string, Wait>
  /** The address of each message that it has read. */
  readonly read: string[]
}

/** A write that is not durable yet. */
interface Write {
  readonly what: string | undefined
  readonly store: () => void
  /** Called once the write is stored. */
  readonly after?: (() => void) | undefined
}

/** The storage of a run and its children, which outlives their process and can kill that at one of its boundaries. */
export class Disk {
  readonly runs = new Map<string, StoredRun>()
  /** The outcomes that the dead process had and never stored, by run and key. */
  readonly lost = new Map<string, Entry>()
  /** Finished steps that were started again. */
  readonly repeated: string[] = []
  /** The attempts whose code is running, by run and key. */
  readonly #running = new Set<string>()
  readonly #stopped = Promise.withResolvers<void>()
  /** Where the process was killed, once it has been. */
  crashedAt: string | undefined
  isDead = false
  #remainingBoundaryCount: number
  #writes: Write[] = []
  #waiting: (() => void)[] = []

  /** Each commit has two boundaries, one before it and one after. They count from 1. */
  constructor(crashAt = Infinity) {
    this.#remainingBoundaryCount = crashAt
  }

  /** Resolves once the process is dead and the calls that it had in flight have had their effect. */
  get stopped(): Promise<void> {
    return this.#stopped.promise
  }

  restart(): void {
    this.isDead = false
    this.#writes = []
    this.#waiting = []
  }

  setRunning(step: string, isRunning: boolean): void {
    if (isRunning) this.#running.add(step)
    else this.#running.delete(step)
    if (this.isDead && this.#running.size === 0) this.#stopped.resolve()
  }

  write(what: string | undefined, store: () => void, after?: () => void): void {
    this.#writes.push({ what, store, after })
  }

  /** The writes of one tick are stored together. After a crash, `done` is never called. */
  commit(done: () => void): void {
    if (this.#waiting.push(done) === 1) queueMicrotask(() => this.#flush())
  }

  #flush(): void {
    if (this.isDead) return
    const [writes, waiting] = [this.#writes.splice(0), this.#waiting.splice(0)]
    const subject = writes.flatMap(({ what }) => what ?? []).join(", ")
    if (subject && this.#crashAtBoundary(`before storing ${subject}`)) return
    for (const { store } of writes) store()
    if (subject && this.#crashAtBoundary(`after storing ${subject}`)) return
    for (const { after } of writes) after?.()
    for (const done of waiting) done()
  }

  #crashAtBoundary(boundary: string): boolean {
    if (--this.#remainingBoundaryCount !== 0) return false
    this.crashedAt = boundary
    this.isDead = true
    if (this.#running.size === 0) this.#stopped.resolve()
    return true
  }
}
