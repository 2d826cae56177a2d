// Anthropic caches only the prefixes that a request marks. Other providers cache by themselves.
import type { ModelMessage } from "ai"
import { listParts } from "../history/parts.ts"

type Options = ModelMessage["providerOptions"]

export const hasCacheControl = (options: Options) =>
  options !== undefined && Object.values(options).some((value) => value?.cacheControl ?? value?.cache_control)

const isMarked = (message: ModelMessage) =>
  hasCacheControl(message.providerOptions) ||
  listParts(message).some((part) => "providerOptions" in part && hasCacheControl(part.providerOptions))

const markMessage = <Message extends ModelMessage>(message: Message): Message => ({
  ...message,
  providerOptions: {
    ...message.providerOptions,
    anthropic: { ...message.providerOptions?.anthropic, cacheControl: { type: "ephemeral" } },
  },
})

/** Marks the instructions and, for the scope `prompt`, the end of this request and of the previous one. */
export function addCacheBreakpoints(messages: ModelMessage[], scope: "prompt" | "instructions"): ModelMessage[] {
  // A request may have only four breakpoints, so a host that sets any sets all.
  if (messages.some(isMarked)) return messages
  const instructionsEnd = messages.findIndex(({ role }) => role !== "system") - 1
  // Anthropic looks for a cached prefix only within 20 blocks of a breakpoint, and one round may add more.
  const previousEnd = messages.findLastIndex(({ role }) => role === "assistant") - 1
  const indexes = scope === "prompt" ? [instructionsEnd, previousEnd, messages.length - 1] : [instructionsEnd]
  // An assistant message may end with thinking, which cannot be marked.
  return messages.map((message, index) =>
    indexes.includes(index) && message.role !== "assistant" ? markMessage(message) : message,
  )
}
