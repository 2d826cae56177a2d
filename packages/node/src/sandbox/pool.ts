import { setTimeout as sleep } from "node:timers/promises"
import type { SandboxRunner } from "#internal/core"
import { SandboxThread } from "./thread.ts"

/** Most jobs finish far sooner, so a job that is queued this long justifies starting another thread. */
const GROWTH_DELAY_MS = 25
const IDLE_TIMEOUT_MS = 30_000

/**
 * Starts threads on demand and stops idle ones. Unlike Effect's `Pool`, it waits `GROWTH_DELAY_MS` before it grows, and
 * its idle timers do not keep the process alive.
 */
export class ThreadPool {
  readonly #maxThreads: number
  readonly #computeMs: number
  readonly #threads = new Set<SandboxThread>()
  readonly #idle: { thread: SandboxThread; idleTimer: NodeJS.Timeout }[] = []
  readonly #waiting: PromiseWithResolvers<SandboxThread>[] = []
  #isGrowing = false
  #isClosed = false

  constructor(maxThreads: number, computeMs: number) {
    this.#maxThreads = maxThreads
    this.#computeMs = computeMs
  }

  readonly run: SandboxRunner = async (job, fetch, signal) => {
    let thread: SandboxThread | undefined
    try {
      thread = await this.#acquire()
      signal?.throwIfAborted()
      return await thread.run(job, fetch, this.#computeMs, signal)
    } catch (error) {
      return { ok: false, reason: "crashed", detail: `could not acquire a thread: ${String(error)}` }
    } finally {
      if (thread !== undefined) this.#release(thread)
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true
    for (const { idleTimer } of this.#idle.splice(0)) clearTimeout(idleTimer)
    for (const waiter of this.#waiting.splice(0)) waiter.reject(new Error("the sandbox is closed"))
    await Promise.all([...this.#threads].map((thread) => thread.stop()))
  }

  async #acquire(): Promise<SandboxThread> {
    if (this.#isClosed) throw new Error("the sandbox is closed")
    // The most recently used thread is reused, so that the others reach their idle timeout.
    for (let idle = this.#idle.pop(); idle !== undefined; idle = this.#idle.pop()) {
      clearTimeout(idle.idleTimer)
      if (idle.thread.isAlive) return idle.thread
      this.#threads.delete(idle.thread)
    }
    const waiter = Promise.withResolvers<SandboxThread>()
    this.#waiting.push(waiter)
    void this.#addThreads()
    return waiter.promise
  }

  #release(thread: SandboxThread): void {
    if (this.#isClosed || !thread.isAlive) return this.#stopThread(thread)
    const waiter = this.#waiting.shift()
    if (waiter !== undefined) return waiter.resolve(thread)
    const idleTimer = setTimeout(() => {
      // Threads become idle in order, so the expired one is the first.
      this.#idle.shift()
      this.#stopThread(thread)
    }, IDLE_TIMEOUT_MS).unref()
    this.#idle.push({ thread, idleTimer })
  }

  #stopThread(thread: SandboxThread): void {
    this.#threads.delete(thread)
    void thread.stop()
    void this.#addThreads()
  }

  /** Adds threads, one at a time, for as long as the newest waiting job is not served promptly. */
  async #addThreads(): Promise<void> {
    if (this.#isGrowing) return
    this.#isGrowing = true
    while (this.#waiting.length > 0 && this.#threads.size < this.#maxThreads) {
      const newest = this.#waiting.at(-1)
      if (this.#threads.size > 0) await sleep(GROWTH_DELAY_MS)
      if (!this.#waiting.some((waiter) => waiter === newest)) continue
      try {
        const thread = await SandboxThread.start()
        this.#threads.add(thread)
        this.#release(thread)
      } catch (error) {
        this.#waiting.shift()?.reject(error)
      }
    }
    this.#isGrowing = false
  }
}
