// The program of the heartbeat thread. It sleeps for as long as every worker's beats arrive in time.
import { parentPort } from "node:worker_threads"
import { type Beat, getProcessTimeMs, type ToThread } from "./messages.ts"
import { renewLeases } from "./renew.ts"

/** A failed renewal is retried this many times in each interval. */
const RETRIES_PER_INTERVAL = 4

const workers = new Map<string, { beat: Beat; timer?: NodeJS.Timeout }>()

async function renewWhileBlocked(owner: string): Promise<void> {
  const worker = workers.get(owner)!
  const { beat } = worker
  const now = getProcessTimeMs()
  if (now > beat.renewsUntil) return void workers.delete(owner)
  const delayMs =
    now < beat.renewsFrom
      ? beat.renewsFrom - now
      : await renewLeases(owner, beat).then(
          () => beat.intervalMs,
          (error: Error) => {
            parentPort!.postMessage(error.message)
            return beat.intervalMs / RETRIES_PER_INTERVAL
          },
        )
  if (workers.get(owner) === worker) worker.timer = setTimeout(() => void renewWhileBlocked(owner), delayMs)
}

parentPort!.on("message", ({ owner, beat }: ToThread) => {
  const worker = workers.get(owner)
  if (worker && beat) worker.beat = beat
  else if (beat) {
    workers.set(owner, { beat })
    void renewWhileBlocked(owner)
  } else {
    clearTimeout(worker?.timer)
    workers.delete(owner)
  }
})
