// Stands in for a model when the live scenarios run against the loopback server. It answers only from its prompt.
import { countPromptTokens, type ProviderReply, type ProviderRequest } from "../support/providers/index.ts"

export function replyAsModel(request: ProviderRequest): ProviderReply {
  const inputTokens = countPromptTokens(request)
  const isCached = request.turn > 0 && JSON.stringify(request.body).includes("cache_control")
  return {
    ...chooseReply(request),
    usage: { inputTokens, outputTokens: 20, cacheReadTokens: isCached ? inputTokens - 20 : 0 },
  }
}

function chooseReply({ system, messages, tools, responseSchema }: ProviderRequest): ProviderReply {
  const last = messages.at(-1)!
  const [code = "unknown"] = /\b[A-Z]+-\d{4}\b/.exec(JSON.stringify(messages)) ?? []
  const instructions = system + JSON.stringify(responseSchema ?? "")
  if (instructions.includes('"confidence"')) {
    const pass = /Tuesday/.test(JSON.stringify(JSON.parse(last.text).result)) === /Tuesday/.test(system)
    return { text: JSON.stringify({ reason: "Compared the weekday.", pass, confidence: 1 }) }
  }
  if (instructions.includes('"cents"')) return { text: JSON.stringify({ cents: Number(/\d+/.exec(last.text)) * 100 }) }
  if (system.startsWith("Summarize")) return { text: `The booking code is ${code}.` }
  if (last.role === "tool") return { text: `The order: ${last.text}` }
  const [orderId] = /\bA\d+\b/.exec(last.text) ?? []
  if (orderId && tools.length > 0)
    return { reasoning: "A lookup is needed.", toolCalls: [{ name: "track", input: { orderId } }] }
  return { text: last.text.includes("booking code?") ? code : "OK" }
}
