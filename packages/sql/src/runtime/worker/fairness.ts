import * as Effect from "effect/Effect"
import type { DueRunFilter } from "../../store/due-runs.ts"
import type { RunStore } from "../../store/RunStore.ts"

/** With more backlogs than this, successive polls take them in turn. */
const WORKSPACES_PER_POLL = 64

/** Returns how many of `slotCount` slots each workspace gets. Each slot goes to the first with the fewest runs. */
export function divideSlots(
  slotCount: number,
  workspaces: readonly string[],
  getRunCount: (workspace: string) => number,
) {
  const shares = new Map<string, number>()
  const loads = workspaces.map(getRunCount)
  for (let slot = 0; slot < slotCount && workspaces.length > 0; slot++) {
    const index = loads.indexOf(Math.min(...loads))
    loads[index]!++
    shares.set(workspaces[index]!, (shares.get(workspaces[index]!) ?? 0) + 1)
  }
  return shares
}

/**
 * Picks the due runs for a worker's free slots, so that one workspace's backlog does not delay another's runs.
 * `unconfirmedIds` are the runs whose leases expired after `filter.expiredBy`.
 */
export function createRunPicker(runStore: RunStore["Service"], getRunCount: (workspace: string) => number) {
  let lastServed: string | undefined

  const listBacklogs = Effect.fnUntraced(function* (filter: DueRunFilter, now: number) {
    const list = (after: string | undefined) =>
      runStore.listDueWorkspaces(filter, { after, limit: WORKSPACES_PER_POLL }, now)
    const next = yield* list(lastServed)
    return lastServed === undefined || next.length === WORKSPACES_PER_POLL ? next : next.concat(yield* list(undefined))
  })

  return Effect.fnUntraced(function* (filter: DueRunFilter, slotCount: number, now: number) {
    const peeked = yield* runStore.peekDueRuns(filter, slotCount + 1, now)
    const earliest = peeked.map(({ workspace }) => workspace)
    const unconfirmedIds = peeked.flatMap(({ id, expiredAt }) =>
      expiredAt !== null && expiredAt > (filter.expiredBy ?? now) ? [id] : [],
    )
    const hasBacklog = earliest.length > slotCount
    if (earliest.length === 0 || slotCount === 0) return { dueRuns: [], hasBacklog, unconfirmedIds }
    const workspaces = [...new Set(hasBacklog ? (yield* listBacklogs(filter, now)).concat(earliest) : earliest)]
    const shares = hasBacklog
      ? divideSlots(slotCount, workspaces, getRunCount)
      : new Map(Array.from(Map.groupBy(earliest, String), ([workspace, runs]) => [workspace, runs.length]))
    lastServed = workspaces.findLast((workspace) => shares.has(workspace))
    return { dueRuns: yield* runStore.reserveDueRuns(filter, shares, now), hasBacklog, unconfirmedIds }
  })
}
