import { sleep } from "./virtual-loop.ts"

/** The longest that a simulated call takes. */
export const MAX_CALL_MS = 900

/** A rejection handler that rethrows all but the errors with these tags. */
export const ignoreErrors =
  (...tags) =>
  (error) =>
    tags.includes(error._tag) ? undefined : Promise.reject(error)

/** Passes open waits to `answer` until every run has ended, every callback is delivered and every stall has ended. */
export async function waitUntilIdle(world, answer) {
  const unfinished = "SELECT 1 FROM wf_run WHERE finished_at IS NULL UNION ALL SELECT 1 FROM wf_callback"
  while ((await world.query(unfinished)).length > 0) {
    await sleep(500)
    for (const wait of await world.client.listWaits()) await answer(wait)
  }
  // A worker that is still stalled must not be able to change anything either.
  world.areFaultsDisabled = true
  await world.stallsEnded()
  await sleep(MAX_CALL_MS + 100)
}
