import { setTimeout as sleep } from "node:timers/promises"
import { expect, vi } from "vitest"

const MAX_PAUSE_MS = 200

/**
 * Retries an assertion until it passes. The timeout only ends a test that has failed. After a check it pauses for as
 * long as that took, so that polling leaves half of a single-threaded server to the work that it waits for.
 */
export const waitUntil = (check) =>
  vi.waitFor(
    async () => {
      const startedAt = performance.now()
      try {
        return await check()
      } catch (error) {
        await sleep(Math.min(performance.now() - startedAt, MAX_PAUSE_MS))
        throw error
      }
    },
    { timeout: 30_000, interval: 10 },
  )

/** The open waits of a run and its descendants, once there are `count` of them. */
export const waitForOpenWaits = (weft, run, count = 1) =>
  waitUntil(async () => {
    const waits = await weft.listWaits({ runId: run.id })
    expect(waits).toHaveLength(count)
    return waits
  })

export const waitForStatus = (run, status) => waitUntil(async () => expect((await run.status()).status).toBe(status))

export const findStep = async (run, path) => (await run.steps()).find((step) => step.path === path)

export const waitForStep = (run, path, status = "completed") =>
  waitUntil(async () => expect((await findStep(run, path))?.status).toBe(status))

export const getRejection = (promise) =>
  promise.then(
    (value) => expect.unreachable(`Expected a rejection, but the promise resolved to ${JSON.stringify(value)}`),
    (error) => error,
  )
