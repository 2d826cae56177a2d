import { parentPort } from "node:worker_threads"
import type { SandboxFetch, SandboxRunner } from "#internal/core"
import type { FromThread, ToThread } from "./messages.ts"

const postToParent = (message: FromThread) => parentPort?.postMessage(message)

/** Runs the parent's jobs on this worker thread, one at a time. */
export function serveJobs(run: SandboxRunner): void {
  // QuickJS takes its time zone from here. A guard must return the same result on whichever server replays it.
  // oxlint-disable-next-line no-extend-native -- This thread runs nothing else.
  Date.prototype.getTimezoneOffset = () => 0

  const pendingFetches = new Map<number, (response: string) => void>()
  let nextId = 0

  const fetch: SandboxFetch = (request) =>
    new Promise((resolve) => {
      const id = nextId++
      pendingFetches.set(id, resolve)
      postToParent({ type: "fetch", id, request })
    })

  parentPort?.on("message", (message: ToThread) => {
    if (message.type === "response") return pendingFetches.get(message.id)?.(message.response)
    void run(message.job, fetch).then((outcome) => {
      pendingFetches.clear()
      postToParent({ type: "outcome", outcome })
    })
  })
  postToParent({ type: "ready" })
}
