// One request to a model, through the AI SDK's single-call function, and its whole response.
import type { LanguageModelV4 } from "@ai-sdk/provider"
import {
  type ContentPart,
  experimental_streamLanguageModelCall as streamLanguageModelCall,
  type LanguageModelUsage,
  type ToolSet,
} from "ai"
import type { Source, Usage } from "../../services/events.ts"
import { formatModelOutput } from "../../tools/build.ts"
import { encodeNestedBinary } from "../../values/binary.ts"
import { getErrorMessage } from "../../values/errors.ts"
import type { AssistantParts } from "../transcript.ts"
import { createTruncatedResponseError } from "./model-errors.ts"

export type CallOptions = Parameters<typeof streamLanguageModelCall>[0] & { readonly model: LanguageModelV4 }

export interface Reply {
  readonly content: readonly ContentPart<ToolSet>[]
  readonly finishReason: string
  readonly rawFinishReason: string | undefined
  readonly usage: Usage
  readonly warnings: readonly string[]
  readonly response: { readonly id?: string | undefined; readonly modelId?: string | undefined }
}

export async function readReply(options: CallOptions): Promise<Reply> {
  let content: Reply["content"] = []
  let warnings: string[] = []
  let response: Reply["response"] = {}
  let end: Pick<Reply, "finishReason" | "rawFinishReason" | "usage"> | undefined
  const { stream } = await streamLanguageModelCall({
    ...options,
    onLanguageModelCallEnd: (event) => void (content = event.content),
  })
  const reader = stream.getReader()
  for (let { value: part } = await reader.read(); part; { value: part } = await reader.read()) {
    if (part.type === "model-call-response-metadata") response = part
    else if (part.type === "model-call-start") warnings = part.warnings.map(describeWarning)
    else if (part.type === "model-call-end")
      end = { finishReason: part.finishReason, rawFinishReason: part.rawFinishReason, usage: convertUsage(part.usage) }
    else if (part.type === "error") {
      reader.cancel().catch(() => {})
      throw part.error
    }
  }
  if (!end || end.finishReason === "error" || end.finishReason === "interrupted") throw createTruncatedResponseError()
  return { ...end, content, warnings, response }
}

function describeWarning(warning: { type: string; feature?: string; details?: string; message?: string }): string {
  const { type, feature, details = "", message } = warning
  return (
    message ??
    `${feature} is ${type === "unsupported" ? "not supported" : "only emulated"} by this model. ${details}`.trim()
  )
}

function convertUsage(usage: LanguageModelUsage): Usage {
  const { inputTokens = 0, outputTokens = 0 } = usage
  const { cacheReadTokens, cacheWriteTokens } = usage.inputTokenDetails
  const { reasoningTokens } = usage.outputTokenDetails
  return {
    inputTokens,
    outputTokens,
    ...(cacheReadTokens && { cacheReadTokens }),
    ...(cacheWriteTokens && { cacheWriteTokens }),
    ...(reasoningTokens && { reasoningTokens }),
  }
}

/** The reply as the assistant message that is sent back in later turns. */
export async function toAssistantParts({ content }: Reply, tools: ToolSet | undefined): Promise<AssistantParts> {
  const parts: AssistantParts = []
  for (const part of content) {
    const options = "providerMetadata" in part && part.providerMetadata && { providerOptions: part.providerMetadata }
    if (part.type === "text" || part.type === "reasoning") {
      if (part.text || options) parts.push({ type: part.type, text: part.text, ...options })
    } else if (part.type === "file" || part.type === "reasoning-file") {
      parts.push({ type: part.type, data: part.file.base64, mediaType: part.file.mediaType, ...options })
    } else if (part.type === "custom") {
      parts.push({ type: "custom", kind: part.kind, ...options })
    } else if (part.type === "tool-approval-request") {
      parts.push({ type: part.type, approvalId: part.approvalId, toolCallId: part.toolCall.toolCallId })
    } else if (part.type === "tool-call") {
      const { toolCallId, toolName, providerExecuted } = part
      const input = part.invalid && typeof part.input !== "object" ? {} : part.input
      parts.push({ type: "tool-call", toolCallId, toolName, input, providerExecuted, ...options })
    } else if (part.type === "tool-error") {
      const { toolCallId, toolName, error } = part
      const value = (error instanceof Error ? getErrorMessage(error) : (error ?? null)) as never
      parts.push({ type: "tool-result", toolCallId, toolName, output: { type: "error-json", value }, ...options })
    } else if (part.type === "tool-result" && !part.preliminary) {
      const { toolCallId, toolName, input, output: result } = part
      const converted = await tools?.[toolName]?.toModelOutput?.({ toolCallId, input, output: result })
      const output = encodeNestedBinary(converted ?? formatModelOutput(result)) as never
      parts.push({ type: "tool-result", toolCallId, toolName, output, ...options })
    }
  }
  return parts
}

/** A provider may cite one source many times. */
export function listSources({ content }: Reply): Source[] {
  const sources = new Map<string, Source>()
  for (const part of content) {
    if (part.type !== "source") continue
    const { id, title } = part
    if (part.sourceType === "url") sources.getOrInsert(part.url, { sourceType: "url", id, url: part.url, title })
    else {
      const { mediaType, filename } = part
      sources.getOrInsert(`${part.title} ${filename}`, {
        sourceType: "document",
        id,
        title: part.title,
        mediaType,
        filename,
      })
    }
  }
  return [...sources.values()]
}
