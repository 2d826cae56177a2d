// The attributes of a `chat` span, by OpenTelemetry's semantic conventions for generative AI.
import type { ModelMessage } from "ai"
import { formatResult, listParts, type Part } from "../../agent/history/parts.ts"
import { getModelOrigin, getProviderRules } from "../../agent/history/provider-rules.ts"
import { truncateText } from "../../agent/history/tokens.ts"
import type { ModelCall } from "../../agent/model-spans.ts"
import type { Turn } from "../../agent/transcript.ts"

/** The conventions' names for the providers that the AI SDK names differently. */
const PROVIDER_NAMES: readonly (readonly [RegExp, string])[] = [
  [/vertex/i, "gcp.vertex_ai"],
  [/^google/, "gcp.gemini"],
  [/bedrock/, "aws.bedrock"],
  [/^azure/, "azure.ai.openai"],
  [/^mistral/, "mistral_ai"],
  [/^xai/, "x_ai"],
]

const FINISH_REASONS: Record<string, string> = { "tool-calls": "tool_call", "content-filter": "content_filter" }

/** An attribute stays valid JSON: long parts are truncated, and then the oldest messages are left out. */
const MAX_PART_TOKENS = 4096
const MAX_MESSAGES_LENGTH = 128 * 1024

export function describeRequest({ modelId, purpose, request: { model, settings = {}, schema } }: ModelCall) {
  const origin = getModelOrigin(model)
  // The client of a model that the host has written itself may have no meaningful id.
  const requestModel = getProviderRules(origin).api === "unknown" ? modelId : origin.modelId
  const provider = PROVIDER_NAMES.find(([pattern]) => pattern.test(origin.provider))?.[1]
  const attributes = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": provider ?? origin.provider.split(".")[0],
    "gen_ai.request.model": requestModel,
    "gen_ai.request.max_tokens": settings.maxOutputTokens,
    "gen_ai.request.temperature": settings.temperature,
    "gen_ai.request.top_p": settings.topP,
    "gen_ai.request.top_k": settings.topK,
    "gen_ai.request.presence_penalty": settings.presencePenalty,
    "gen_ai.request.frequency_penalty": settings.frequencyPenalty,
    "gen_ai.request.stop_sequences": settings.stopSequences,
    "gen_ai.request.seed": settings.seed,
    "gen_ai.output.type": schema && "json",
    "weft.model.id": modelId,
    "weft.model.purpose": purpose,
  }
  return { name: `chat ${requestModel}`, attributes }
}

export const describeUsage = ({ usage, finishReason }: Turn) => ({
  "gen_ai.usage.input_tokens": usage.inputTokens,
  "gen_ai.usage.output_tokens": usage.outputTokens,
  "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
  "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
  "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
  "gen_ai.response.finish_reasons": [finishReason],
})

export function describePrompt(prompt: readonly ModelMessage[]) {
  const instructions = prompt[0]?.role === "system" ? prompt[0].content : undefined
  const messages = prompt.slice(instructions === undefined ? 0 : 1)
  const texts: string[] = []
  for (let [index, length] = [messages.length - 1, 0]; index >= 0 && length < MAX_MESSAGES_LENGTH; index--) {
    texts.unshift(JSON.stringify(convertMessage(messages[index]!)))
    length += texts[0]!.length
  }
  return {
    "gen_ai.system_instructions": instructions && JSON.stringify(convertPart({ type: "text", text: instructions })),
    "gen_ai.input.messages": `[${texts.join()}]`,
  }
}

export function describeReply({ content, finishReason }: Turn) {
  const message = {
    ...convertMessage({ role: "assistant", content }),
    finish_reason: FINISH_REASONS[finishReason] ?? finishReason,
  }
  return { "gen_ai.output.messages": JSON.stringify([message]) }
}

const convertMessage = (message: ModelMessage) => ({
  role: message.role,
  parts: listParts(message).flatMap(convertPart),
})

function convertPart(part: Part): object[] {
  switch (part.type) {
    case "text":
    case "reasoning":
      return [{ type: part.type, content: truncateText(part.text, MAX_PART_TOKENS) }]
    case "tool-call": {
      const text = JSON.stringify(part.input) ?? ""
      const truncated = truncateText(text, MAX_PART_TOKENS)
      return [
        {
          type: "tool_call",
          id: part.toolCallId,
          name: part.toolName,
          arguments: truncated === text ? part.input : truncated,
        },
      ]
    }
    case "tool-result":
      return [
        {
          type: "tool_call_response",
          id: part.toolCallId,
          response: truncateText(formatResult(part.output), MAX_PART_TOKENS),
        },
      ]
    // A file's data is large, and its URL may be signed.
    case "file":
      return [{ type: "blob", modality: part.mediaType.split("/")[0], mime_type: part.mediaType, content: "" }]
    default:
      return []
  }
}
