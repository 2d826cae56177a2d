import { once } from "node:events"
import { setImmediate as yieldToEventLoop } from "node:timers/promises"
import { Worker } from "node:worker_threads"
import type { Batches, GroupResult } from "../SyncConnection.ts"
import { encodeSlice, type ThreadData } from "./messages.ts"
import { options, script } from "./thread-script.ts"

/** The number of queries that are copied to the thread in one turn of the event loop. */
const SLICE_LENGTH = 2000
/** A thread takes about 10 MB, and a host may have a database for each of its tenants. */
const IDLE_TIMEOUT_MS = 30_000

/** A second connection to a SQLite file, in a thread that exists only while it is in use. */
export class CommitThread {
  readonly #data: ThreadData
  #worker: Worker | undefined
  #idleTimer: NodeJS.Timeout | undefined

  constructor(data: ThreadData) {
    this.#data = data
  }

  /** Commits one group at a time. Resolves with `undefined`, and has written nothing, if no thread can open the file. */
  async commit(batches: Batches): Promise<GroupResult | undefined> {
    clearTimeout(this.#idleTimer)
    const worker = (this.#worker ??= await this.#start().catch(() => undefined))
    if (!worker) return undefined
    worker.ref()
    try {
      const [[{ outcomes, commitMs }]] = await Promise.all([once(worker, "message"), postGroup(worker, batches)])
      return {
        outcomes: (outcomes as GroupResult["outcomes"]).map((outcome) =>
          Array.isArray(outcome) ? outcome : { error: Object.assign(new Error(), outcome.error) },
        ),
        commitMs,
      }
    } catch (error) {
      // The group may have been committed. Its batches are idempotent, as for any lost response.
      await this.stop()
      return { outcomes: batches.map(() => ({ error })), commitMs: 0 }
    } finally {
      worker.unref()
      this.#idleTimer = setTimeout(() => void this.stop(), IDLE_TIMEOUT_MS).unref()
    }
  }

  async stop(): Promise<void> {
    const worker = this.#worker
    this.#worker = undefined
    clearTimeout(this.#idleTimer)
    await worker?.terminate()
  }

  async #start(): Promise<Worker> {
    // Node's permission model may forbid threads.
    const worker = new Worker(script, { ...options, execArgv: [], workerData: this.#data })
    await once(worker, "message")
    return worker
  }
}

async function postGroup(worker: Worker, batches: Batches): Promise<void> {
  const queries = batches.flat()
  let start = 0
  for (; start + SLICE_LENGTH < queries.length; start += SLICE_LENGTH) {
    worker.postMessage(encodeSlice(queries.slice(start, start + SLICE_LENGTH), undefined))
    await yieldToEventLoop()
  }
  const batchLengths = batches.map(({ length }) => length)
  worker.postMessage(encodeSlice(queries.slice(start), batchLengths))
}
