import { useQuery } from "@tanstack/react-query"
import type { WfDataClient, WfWait } from "weft-sdk/client"
import { useWfContext } from "../data/context.ts"
import { NETWORK_OPTIONS } from "../data/hooks.ts"

const PAGE_SIZE = 200
/** For each kind. */
export const MAX_OPEN_WAITS = 1000

async function listOldestWaits(client: WfDataClient, kind: WfWait["kind"]) {
  const waits: WfWait[] = []
  for (let after: string | null | undefined; after !== null && waits.length < MAX_OPEN_WAITS;) {
    const page = await client.listWaits({ kind, after, limit: PAGE_SIZE })
    waits.push(...page.waits)
    after = page.next
  }
  return waits
}

/** Returns the open approvals and reconciliations, oldest first: up to 1,000 of each. */
export function useOpenWaits() {
  const { client, cacheKey } = useWfContext()
  return useQuery({
    queryKey: [cacheKey, "openWaits"],
    async queryFn(): Promise<WfWait[]> {
      const pages = await Promise.all(
        (["approval", "reconciliation"] as const).map((kind) => listOldestWaits(client, kind)),
      )
      return pages.flat().toSorted((a, b) => a.createdAt - b.createdAt)
    },
    ...NETWORK_OPTIONS,
    refetchInterval: 5000,
  })
}
