import { Rejection } from "./dialect.ts"
import type { Message } from "./script.ts"

/** One API's error messages for each kind of mismatch between tool calls and results. */
export type PairingErrors = Record<
  "unanswered" | "orphanResult" | "duplicateCall" | "duplicateResult",
  (id: string) => string
>

/** Requires that every call has a unique id and exactly one result, before any other message. */
export function checkToolPairing(messages: Message[], errors: PairingErrors): void {
  const seen = new Set<string>()
  let answered = new Map<string, boolean>()

  const requireAllAnswered = () => {
    for (const [id, hasResult] of answered) if (!hasResult) throw new Rejection(errors.unanswered(id))
  }

  for (const message of messages) {
    if (message.role === "tool") {
      if (!answered.has(message.callId)) throw new Rejection(errors.orphanResult(message.callId))
      if (answered.get(message.callId)) throw new Rejection(errors.duplicateResult(message.callId))
      answered.set(message.callId, true)
      continue
    }
    requireAllAnswered()
    answered = new Map()
    for (const { id } of message.role === "assistant" ? message.toolCalls : []) {
      if (seen.has(id)) throw new Rejection(errors.duplicateCall(id))
      seen.add(id)
      answered.set(id, false)
    }
  }
  requireAllAnswered()
}
