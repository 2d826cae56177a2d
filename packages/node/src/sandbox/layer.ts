import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Sandbox, type SandboxLimits } from "#internal/core"
import { ThreadPool } from "./pool.ts"

export interface ThreadSandboxOptions {
  readonly limits?: Partial<SandboxLimits>
  /** The maximum number of threads for guards, and separately for tools. Further jobs are queued. Default 16. */
  readonly maxThreads?: number
  /** The timeout for a guard that the instruction limit does not stop. Default 2,000. */
  readonly guardComputeMs?: number
  /** The same for a tool. Waiting for `fetch` does not count. Default 10,000. */
  readonly toolComputeMs?: number
}

/** The sandbox on worker threads. None is started until it is needed, and idle ones let the process exit. */
export function threadSandboxLayer(options: ThreadSandboxOptions = {}): Layer.Layer<Sandbox> {
  const { limits, maxThreads = 16, guardComputeMs = 2000, toolComputeMs = 10_000 } = options
  const acquirePool = (computeMs: number) =>
    Effect.acquireRelease(
      Effect.sync(() => new ThreadPool(maxThreads, computeMs)),
      (opened) => Effect.promise(() => opened.close()),
    )
  return Layer.effect(
    Sandbox,
    Effect.gen(function* () {
      // A tool occupies its thread while it waits for the network, so guards have a separate pool.
      const pools = { guard: yield* acquirePool(guardComputeMs), tool: yield* acquirePool(toolComputeMs) }
      return Sandbox.make(
        (job, fetch, signal) => pools[job.kind === "guard" ? "guard" : "tool"].run(job, fetch, signal),
        limits,
      )
    }),
  )
}
