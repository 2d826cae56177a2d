import type { WfDataClient, WfWait } from "weft-sdk/client"
import { hasCode, useRefresh, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { POLL_MS } from "../runs/status.ts"

const CLOSED_CODES = ["WaitDecidedError", "WaitExpiredError", "WaitCancelledError"] as const
const isClosedError = (error: unknown) => CLOSED_CODES.some((code) => hasCode(error, code))

type Request = (client: WfDataClient) => Promise<unknown>

/** Answers a wait, and follows what became of it once it has been answered or has left its list. */
export function useAnswer(wait: WfWait, isListed: boolean) {
  const mutation = useWfMutation((client, { request }: { request: Request; waitId: string }) => request(client))
  // A conversation's card goes on to the run's next wait.
  const isAccepted = mutation.isSuccess && mutation.variables.waitId === wait.id
  const refresh = useRefresh()
  const isRejected = isClosedError(mutation.error)
  const isSettled = isAccepted || isRejected
  const { data } = useWfQuery("listWaits", [{ id: wait.id, status: "all" }], {
    enabled: isSettled || !isListed,
    refetchInterval: (page) => page?.waits[0]?.status === "open" && 2 * POLL_MS,
  })
  const stored = data?.waits[0]
  return {
    send: (request: Request, onSuccess?: () => void) =>
      mutation.mutate(
        { request, waitId: wait.id },
        { onSuccess, onError: (error) => isClosedError(error) && refresh() },
      ),
    isPending: mutation.isPending,
    error: mutation.error,
    /** Whether this operator's answer came too late. */
    isRejected,
    isAccepted,
    // A message may be read by another wait on the same channel.
    isClosed: (isSettled && wait.kind !== "event") || (data !== undefined && stored?.status !== "open"),
    stored,
  }
}

export type Answer = ReturnType<typeof useAnswer>
