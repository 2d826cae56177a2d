import { useEffect, useEffectEvent, useState } from "react"
import type { RunEvent } from "weft-sdk/client"
import { useWfContext } from "../data/context.ts"
import { hasCode } from "../data/hooks.ts"
import { followSocket } from "./socket.ts"

const BATCH_MS = 50
const RETRY_MS = 5000

/**
 * Passes a run's events to `onEvents` in batches, each once. Uses the room's socket if there is one, and falls back to
 * the event stream. Returns whether it is connected; poll while it is not.
 */
export function useRunEvents(runId: string | undefined, onEvents: (events: readonly RunEvent[]) => void): boolean {
  const context = useWfContext()
  const [isConnected, setConnected] = useState(false)
  const deliver = useEffectEvent(onEvents)
  const getContext = useEffectEvent(() => context)
  useEffect(() => {
    if (runId === undefined) return undefined
    const stop = new AbortController()
    const { signal } = stop
    const batch: RunEvent[] = []
    let cursor: number | undefined
    const onConnection = (isOpen: boolean) => signal.aborted || setConnected(isOpen)
    function enqueueEvent(event: RunEvent) {
      cursor = event.cursor
      if (batch.push(event) === 1) setTimeout(() => signal.aborted || deliver(batch.splice(0)), BATCH_MS)
    }
    async function follow(id: string) {
      const url = getContext().socketUrl?.(id)
      if (url && (await followSocket(url, { signal, onConnection }, enqueueEvent))) return
      while (!signal.aborted) {
        onConnection(false)
        try {
          for await (const event of getContext().client.streamRun(id, { cursor, signal, onConnection }))
            enqueueEvent(event)
          return
        } catch (error) {
          if (hasCode(error, "NotFoundError")) return
          // Polling shows any lasting failure.
          onConnection(false)
          await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
        }
      }
    }
    void follow(runId)
      .catch(() => {})
      .finally(() => onConnection(false))
    return () => {
      stop.abort()
      setConnected(false)
    }
  }, [runId])
  return isConnected
}
