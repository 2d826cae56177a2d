import * as Schema from "effect/Schema"
import { expect, vi } from "vitest"
import { createHttpWfDataClient } from "weft-sdk/client"
import { methods } from "weft-sdk/server"

/** The methods that have answered with a result. */
export const calledMethods = new Set()

/** The real client. Each result must be exactly what the table declares, and each failure one that it allows. */
export function createClient(baseUrl, caller = {}, headers = {}) {
  const client = createHttpWfDataClient({ baseUrl, headers: { "x-caller": JSON.stringify(caller), ...headers } })
  const checked = Object.entries(methods).map(([name, { result }]) => [
    name,
    async (...args) => {
      const value = await client[name](...args)
      Schema.decodeUnknownSync(result)(value, { onExcessProperty: "error" })
      calledMethods.add(name)
      return value
    },
  ])
  return { ...client, ...Object.fromEntries(checked) }
}

export const collectEvents = (client, runId, options?) => Array.fromAsync(client.streamRun(runId, options))

const WAIT_OPTIONS = { timeout: 30_000, interval: 25 }

/** The run's status, once it has ended. */
export const waitForEnd = (client, { runId }) =>
  vi.waitFor(async () => {
    const state = await client.getRunStatus(runId)
    expect(["completed", "failed", "cancelled"]).toContain(state.status)
    return { runId, ...state }
  }, WAIT_OPTIONS)

export const waitForOpenWait = (client, { runId }, kind = "approval") =>
  vi.waitUntil(async () => (await client.listWaits({ runId, kind })).waits[0], WAIT_OPTIONS)

export const captureError = (call) =>
  call.then(
    () => expect.unreachable("The call succeeded."),
    (error) => error,
  )

export const post = (url, body, headers = {}) =>
  fetch(url, { method: "POST", body, headers: { "content-type": "application/json", ...headers } })
