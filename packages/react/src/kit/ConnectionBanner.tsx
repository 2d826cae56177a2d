import { onlineManager, type Query, useQueryClient } from "@tanstack/react-query"
import { WifiOff } from "lucide-react"
import { useEffect, useSyncExternalStore } from "react"
import { useWfContext } from "../data/context.ts"
import { isTransientError } from "../data/hooks.ts"

const RETRY_INTERVAL_MS = 3000

const isOutdated = ({ state }: Query) =>
  state.data !== undefined && isTransientError(state.fetchFailureReason ?? state.error)

/** Says that what is on screen may be out of date, for as long as it cannot be refreshed. */
export function ConnectionBanner() {
  const { cacheKey } = useWfContext()
  const queries = useQueryClient()
  const cache = queries.getQueryCache()
  const isOnline = useIsOnline()
  const updatedAt = useSyncExternalStore(
    (onChange) => cache.subscribe(() => queueMicrotask(onChange)),
    () => {
      const outdated = cache.findAll({ queryKey: [cacheKey], type: "active", predicate: isOutdated })
      return Math.min(...outdated.map(({ state }) => state.dataUpdatedAt))
    },
    () => Infinity,
  )
  const hasOutdated = updatedAt !== Infinity
  useEffect(() => {
    if (!hasOutdated) return
    const filters = { queryKey: [cacheKey], type: "active", predicate: isOutdated } as const
    const timer = setInterval(() => void queries.refetchQueries(filters, { cancelRefetch: false }), RETRY_INTERVAL_MS)
    return () => clearInterval(timer)
  }, [hasOutdated, queries, cacheKey])
  if (isOnline && !hasOutdated) return null
  const time = hasOutdated && new Date(updatedAt).toLocaleTimeString(undefined, { timeStyle: "short" })
  return (
    <div className="wf-banner" data-tone="warning" role="status">
      <WifiOff />
      {isOnline ? "The server cannot be reached." : "You are offline."}{" "}
      {time ? `What you see is from ${time}, and may be out of date.` : "What you see may be out of date."}
    </div>
  )
}

const subscribeToNetwork = (onChange: () => void) => onlineManager.subscribe(onChange)

export const useIsOnline = () =>
  useSyncExternalStore(
    subscribeToNetwork,
    () => navigator.onLine,
    () => true,
  )
