import { Worker } from "node:worker_threads"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { getErrorMessage, writeErrorToConsole } from "#internal/core"
import { Heartbeat, type HeartbeatOptions } from "#internal/sql"
import { getProcessTimeMs, type HeartbeatDatabase, type ToThread } from "./messages.ts"
import { options as threadOptions, script } from "./thread-script.ts"

const BEATS_PER_LEASE = 6

/** One thread serves every worker of the process, from the first lease on. */
let thread: Worker | undefined
let hasFailed = false
let lastFailure: string | undefined

function reportFailure(thrown: unknown): void {
  const message = getErrorMessage(thrown)
  if (message !== lastFailure)
    writeErrorToConsole("Weft could not renew its leases while the event loop was blocked.", message)
  lastFailure = message
}

function postToThread(message: ToThread): void {
  if (hasFailed) return
  const giveUp = (thrown: unknown) => {
    hasFailed = true
    reportFailure(thrown)
  }
  try {
    if (!thread) {
      thread = new Worker(script, { ...threadOptions, execArgv: [] }).on("message", reportFailure).on("error", giveUp)
      thread.unref()
    }
    thread.postMessage(message)
  } catch (thrown) {
    // Node's permission model may forbid threads.
    giveUp(thrown)
  }
}

function startHeartbeat(database: HeartbeatDatabase, { owner, leaseMs, maxBlockedMs, hasLeases }: HeartbeatOptions) {
  const intervalMs = leaseMs / BEATS_PER_LEASE
  let timer: NodeJS.Timeout | undefined
  let lastBeatAt = 0
  let renewsFrom = 0

  const sendBeat = (now: number) => {
    // After a late beat the thread goes on: between two blocks, the worker's own renewal may not have got through.
    if (!timer || now - lastBeatAt < 1.5 * intervalMs) renewsFrom = now + 2 * intervalMs
    lastBeatAt = now
    postToThread({ owner, beat: { database, leaseMs, intervalMs, renewsFrom, renewsUntil: now + maxBlockedMs } })
  }
  const stop = () => {
    if (timer) postToThread({ owner, beat: undefined })
    clearInterval(timer)
    timer = undefined
  }
  const onLeased = () => {
    if (timer || maxBlockedMs === 0) return
    sendBeat(getProcessTimeMs())
    timer = setInterval(() => (hasLeases() ? sendBeat(getProcessTimeMs()) : stop()), intervalMs).unref()
  }
  return { onLeased, stop }
}

/** A `Heartbeat` in a thread, which connects to `database` only while the event loop is blocked. */
export const layerHeartbeat = (database: HeartbeatDatabase | undefined): Layer.Layer<never> =>
  database
    ? Layer.succeed(Heartbeat, (options) =>
        Effect.acquireRelease(
          Effect.sync(() => startHeartbeat(database, options)),
          ({ stop }) => Effect.sync(stop),
        ).pipe(Effect.map(({ onLeased }) => onLeased)),
      )
    : Layer.empty
