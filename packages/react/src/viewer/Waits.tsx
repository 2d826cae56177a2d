import { useQuery } from "@tanstack/react-query"
import type { WfDataClient, WfWait } from "weft-sdk/client"
import { useWfContext } from "../data/context.ts"
import { NETWORK_OPTIONS } from "../data/hooks.ts"
import { WaitCards } from "../inbox/WaitCards.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import { POLL_MS } from "../runs/status.ts"
import type { LiveRun } from "../runs/useRun.ts"
import { isAtOrUnder } from "./steps.ts"

const MAX_CARDS = 5

/** Reads a run's open waits, page by page, until more than `MAX_CARDS` of them match. */
async function findWaits(client: WfDataClient, runId: string, matches: (wait: WfWait) => boolean) {
  const found: WfWait[] = []
  for (let after: string | null | undefined; after !== null && found.length <= MAX_CARDS;) {
    const page = await client.listWaits({ runId, after, limit: 200 })
    found.push(...page.waits.filter(matches))
    after = page.next
  }
  return found
}

/** The cards of the open waits at or under `path`, those of child runs included. Give each selection its own `key`. */
export function Waits({ live, path = "" }: { live: LiveRun; path?: string | undefined }) {
  const { client, cacheKey } = useWfContext()
  const runId = live.run.id
  const matches = (wait: WfWait) => !path || (wait.runId === runId && isAtOrUnder(wait.path, path))
  const childIds = live.spans
    .flatMap(({ key, run }) => (path && run && run.status !== "completed" && isAtOrUnder(key, path) ? run.id : []))
    .slice(0, MAX_CARDS)
  // `live.waits` is only the first page, and does not say through which child a descendant's wait is reached.
  const needsSearch = !!path && live.waits.length > 0 && (live.hasMoreWaits || childIds.length > 0)
  const search = useQuery({
    queryKey: [cacheKey, "stepWaits", runId, path, childIds],
    queryFn: async () =>
      (
        await Promise.all([
          findWaits(client, runId, matches),
          ...childIds.map((id) => findWaits(client, id, () => true)),
        ])
      ).flat(),
    enabled: needsSearch,
    ...NETWORK_OPTIONS,
    refetchInterval: 2 * POLL_MS,
  })
  const waits = (needsSearch && search.data) || live.waits.filter(matches)
  return (
    <>
      <WaitCards key={runId} waits={waits.slice(0, MAX_CARDS)} />
      {waits.length > MAX_CARDS && <small>More are waiting. Select a step or an item to see its own.</small>}
      <ErrorNotice error={search.error} />
    </>
  )
}
