import { once } from "node:events"
import { Worker } from "node:worker_threads"
import type { SandboxFetch, SandboxJob, SandboxOutcome } from "#internal/core"
import type { FromThread, ToThread } from "./messages.ts"

const WATCHDOG_INTERVAL_MS = 50

/** A worker thread that runs one job at a time, so that stopping it affects no other job. */
export class SandboxThread {
  readonly #worker: Worker
  #isAlive = true
  #onMessage: ((message: FromThread) => void) | undefined

  /** Resolves when the thread is ready for a job. */
  static async start(): Promise<SandboxThread> {
    const { script, options } = await import("./thread-script.ts")
    // The thread needs none of the process's flags or environment.
    const isolation = { execArgv: [], env: {}, resourceLimits: { maxOldGenerationSizeMb: 256 } }
    const thread = new SandboxThread(new Worker(script, { ...options, ...isolation }))
    await once(thread.#worker, "message")
    thread.#worker.unref()
    return thread
  }

  private constructor(worker: Worker) {
    this.#worker = worker
    this.#worker.on("message", (message: FromThread) => this.#onMessage?.(message))
    this.#worker.on("error", (error: Error) => this.#end("crashed", `crashed the sandbox: ${error.message}`))
    this.#worker.on("exit", () => this.#end("crashed", "crashed the sandbox"))
  }

  get isAlive(): boolean {
    return this.#isAlive
  }

  /** Runs a job, and ends the thread if it computes for more than `computeMs` or `signal` is aborted. */
  async run(job: SandboxJob, fetch: SandboxFetch, computeMs: number, signal?: AbortSignal): Promise<SandboxOutcome> {
    const { promise, resolve } = Promise.withResolvers<SandboxOutcome>()
    this.#onMessage = (message) => {
      if (message.type === "outcome") resolve(message.outcome)
      if (message.type === "fetch") {
        void fetch(message.request).then((response) => this.#post({ type: "response", id: message.id, response }))
      }
    }
    // The thread's active time excludes waits for `fetch`, and is unaffected by delays in the main thread. This timer
    // also keeps the process alive during a job.
    const { performance } = this.#worker
    const atStart = performance.eventLoopUtilization()
    const watchdog = setInterval(() => {
      if (performance.eventLoopUtilization(atStart).active <= computeMs) return
      this.#end("time", `was stopped after computing for ${computeMs} ms`)
    }, WATCHDOG_INTERVAL_MS)
    const stop = () => void this.stop()
    signal?.addEventListener("abort", stop)
    try {
      this.#post({ type: "run", job })
      return await promise
    } finally {
      clearInterval(watchdog)
      signal?.removeEventListener("abort", stop)
      this.#onMessage = undefined
    }
  }

  /** Ends the thread, and with it any job that it is running. */
  async stop(): Promise<void> {
    this.#end("crashed", "was stopped before it finished")
    await this.#worker.terminate()
  }

  #end(reason: "time" | "crashed", detail: string): void {
    if (!this.#isAlive) return
    this.#isAlive = false
    this.#onMessage?.({ type: "outcome", outcome: { ok: false, reason, detail } })
    void this.#worker.terminate()
  }

  #post(message: ToThread): void {
    this.#worker.postMessage(message)
  }
}
