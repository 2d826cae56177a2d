import { type Dialect, Rejection } from "./dialect.ts"
import { openAiChat } from "./openai-chat.ts"

/** A server for open models: Chat Completions, with the rules of a strict chat template. */
export function createCompatibleDialect(): Dialect {
  const chat = openAiChat()
  return {
    ...chat,
    api: "compatible",
    accept(json, path) {
      const exchange = chat.accept(json, path)
      const { model, messages } = exchange.request
      const roles: string[] = (json as { messages: { role: string }[] }).messages.map(({ role }) => role)
      if (roles.lastIndexOf("system") > 0) throw new Rejection("System message must be at the beginning.")
      const isAlternating = messages.every(
        ({ role }, index) => role === "tool" || role !== (messages[index - 1]?.role ?? "assistant"),
      )
      if (!isAlternating) throw new Rejection("Conversation roles must alternate user/assistant/user/assistant/...")
      if (!model.startsWith("mistral")) return exchange
      for (const [index, message] of messages.entries()) {
        if (message.role !== "tool") continue
        if (!/^[a-zA-Z0-9]{9}$/.test(message.callId))
          throw new Rejection(`Tool call id was ${message.callId} but must be a-z, A-Z, 0-9, with a length of 9.`)
        if (messages[index + 1]?.role === "user") throw new Rejection("Unexpected role 'user' after role 'tool'")
      }
      return exchange
    },
  }
}
