// The AI SDK gets a response only once it is complete: its stream transforms cost more for each delta than the engine.
import type { LanguageModelV4GenerateResult, LanguageModelV4StreamPart } from "@ai-sdk/provider"

export type OnDelta = (type: "text" | "reasoning", delta: string) => void

/** Reads a provider's stream up to its end or its first error, and returns its parts with adjacent deltas merged. */
export async function readStreamParts(stream: ReadableStream<LanguageModelV4StreamPart>, onDelta: OnDelta) {
  const parts: LanguageModelV4StreamPart[] = []
  const reader = stream.getReader()
  for (let { value: part } = await reader.read(); part; { value: part } = await reader.read()) {
    if (part.type === "text-delta" || part.type === "reasoning-delta") {
      onDelta(part.type === "text-delta" ? "text" : "reasoning", part.delta)
      const last = parts.at(-1)
      if (last?.type === part.type && last.id === part.id && !part.providerMetadata) last.delta += part.delta
      else parts.push({ ...part })
    } else if (part.type !== "tool-input-delta") parts.push(part)
    if (part.type !== "error") continue
    reader.cancel().catch(() => {})
    break
  }
  return parts
}

/** A complete response as the parts of a stream. */
export function listStreamParts(result: LanguageModelV4GenerateResult): LanguageModelV4StreamPart[] {
  const { content, warnings, response, finishReason, usage, providerMetadata } = result
  const parts: LanguageModelV4StreamPart[] = []
  if (warnings?.length) parts.push({ type: "stream-start", warnings })
  if (response) parts.push({ type: "response-metadata", id: response.id, modelId: response.modelId })
  // A delta needs no start and no end.
  for (const [index, part] of content.entries()) {
    if (part.type !== "text" && part.type !== "reasoning") parts.push(part)
    else
      parts.push({
        type: `${part.type}-delta`,
        id: `${index}`,
        delta: part.text,
        providerMetadata: part.providerMetadata,
      })
  }
  parts.push({ type: "finish", finishReason, usage, providerMetadata })
  return parts
}

export const createStream = <Part>(parts: readonly Part[]) =>
  new ReadableStream<Part>({
    start(controller) {
      for (const part of parts) controller.enqueue(part)
      controller.close()
    },
  })
