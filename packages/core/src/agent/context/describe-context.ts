import { normalizeMessage } from "../history/normalize.ts"
import { formatMessageText } from "../history/format-message.ts"
import { truncateText } from "../history/tokens.ts"
import type { ActiveContext } from "./active-context.ts"

/** The trace has an excerpt of a thread's messages, so that a run's size does not depend on the thread's. */
const MAX_MESSAGES = 6
const MAX_MESSAGE_TOKENS = 100

/** What an agent was sent before its own messages, as the trace shows it. */
export interface ContextDescription {
  readonly summary?: string | undefined
  /** How many messages were sent between the summary and `messages`. */
  readonly omittedCount: number
  readonly messages: readonly { readonly role: string; readonly text: string }[]
}

export function describeContext({ state, messages }: ActiveContext): ContextDescription | undefined {
  const sent = [...(state?.pinned ?? []), ...messages]
  if (sent.length === 0 && state?.summary === undefined) return undefined
  return {
    summary: state?.summary,
    omittedCount: Math.max(sent.length - MAX_MESSAGES, 0),
    messages: sent.slice(-MAX_MESSAGES).map((message) => ({
      role: message.role,
      text: truncateText(formatMessageText(normalizeMessage(message), MAX_MESSAGE_TOKENS), MAX_MESSAGE_TOKENS),
    })),
  }
}
