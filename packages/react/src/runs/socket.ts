import type { RunEvent, StreamOptions } from "weft-sdk/client"
import { hasEnded } from "./status.ts"

interface RoomMessage {
  readonly type: string
  readonly cursor: number
  readonly data: never
}

/** Follows a run's room until the run ends or the socket closes. It resolves to whether the run ended. */
export function followSocket(
  address: string,
  { cursor = 0, signal, onConnection }: StreamOptions,
  onEvent: (event: RunEvent) => void,
): Promise<boolean> {
  const url = new URL(address, location.href)
  url.protocol = url.protocol.replace("http", "ws")
  url.searchParams.set("cursor", String(cursor))
  const socket = new WebSocket(url)
  signal?.addEventListener("abort", () => socket.close(), { once: true })
  // The room's text messages name no turn: they belong to the last turn that started an answer.
  let answering = { path: "", turn: 0 }
  function toRunEvent({ type, data }: RoomMessage): object | undefined {
    if (type === "event") return data
    if (type === "status") return { type, status: data }
    if (type === "output") return { type, output: data }
    if (type === "log") return { ...(data as object), type }
    return type === "answer" ? { type: "text", ...answering, delta: data, answer: true } : undefined
  }
  return new Promise((resolve) => {
    socket.addEventListener("open", () => onConnection?.(true))
    socket.addEventListener("close", () => resolve(false))
    socket.addEventListener("message", ({ data }) => {
      const message = JSON.parse(data as string) as RoomMessage
      const body = toRunEvent(message)
      if (!body) return
      const event = { ts: Date.now(), ...body, cursor: message.cursor } as RunEvent
      if (event.type === "turn-start" && event.answer) answering = { path: event.path, turn: event.turn }
      onEvent(event)
      if (event.type !== "status" || !hasEnded(event.status)) return
      resolve(true)
      socket.close()
    })
  })
}
