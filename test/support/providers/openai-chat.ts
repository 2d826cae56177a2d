import { z } from "zod"
import {
  type Answer,
  checkImageType,
  splitIntoDeltas,
  type Dialect,
  createId,
  parseArguments,
  Rejection,
} from "./dialect.ts"
import {
  acceptDeclarations,
  FunctionDefinition,
  FunctionName,
  openAiErrorBody,
  SchemaFormat,
  ToolChoiceMode,
} from "./openai-rules.ts"
import type { Message } from "./script.ts"
import { checkToolPairing, type PairingErrors } from "./tool-pairing.ts"

const Part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string().max(1_048_576) }),
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: z.string() }) }),
  z.object({ type: z.literal("file"), file: z.object({ file_data: z.string() }) }),
])
const Content = z.preprocess(
  (content) => (typeof content === "string" ? [{ type: "text", text: content }] : content),
  z.array(Part).min(1),
)
const CallId = z.string().min(1).max(40)
const Call = z.object({ id: CallId, function: z.object({ name: FunctionName, arguments: z.string() }) })

const WireMessage = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["system", "developer"]), content: Content }),
  z.object({ role: z.literal("user"), content: Content }),
  z.object({ role: z.literal("assistant"), content: Content.nullish(), tool_calls: z.array(Call).min(1).optional() }),
  z.object({ role: z.literal("tool"), tool_call_id: CallId, content: Content }),
])

const Body = z.object({
  model: z.string(),
  stream: z.boolean().default(false),
  messages: z.array(WireMessage).min(1),
  tools: z
    .array(z.object({ function: FunctionDefinition }))
    .min(1)
    .optional(),
  tool_choice: z.union([ToolChoiceMode, z.object({ function: z.object({ name: z.string() }) })]).optional(),
  response_format: z.object({ json_schema: SchemaFormat.optional() }).optional(),
})

const pairingErrors: PairingErrors = {
  unanswered: (id) =>
    `An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: ${id}`,
  orphanResult: () =>
    "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.",
  duplicateCall: (id) => `Invalid parameter: Duplicate value for 'tool_calls.id' of '${id}'.`,
  duplicateResult: (id) => `Invalid parameter: Duplicate value for 'tool_call_id' of '${id}'.`,
}

/** OpenAI's Chat Completions API. */
export const openAiChat = (): Dialect => ({
  api: "openai-chat",
  callIdPrefix: "call",
  errorBody: openAiErrorBody,
  describeOverflow: (tokens, limit) =>
    `This model's maximum context length is ${limit} tokens. However, your messages resulted in ${tokens} tokens.`,
  accept(json) {
    const { model, stream, tools = [], tool_choice: choice, ...body } = Body.parse(json)
    const messages = body.messages.flatMap(toMessages)
    checkToolPairing(messages, pairingErrors)
    const system = body.messages
      .filter(({ role }) => role === "system" || role === "developer")
      .map(({ content }) => joinText(content))
      .join("\n")
    const declarations = acceptDeclarations(
      tools.map((tool) => tool.function),
      typeof choice === "object" ? choice.function : choice,
      body.response_format?.json_schema,
    )
    return {
      request: { model, stream, system, messages, ...declarations },
      render: (answer) => renderResponse(model, answer),
    }
  },
})

const joinText = (parts: z.infer<typeof Content> | null | undefined) =>
  (parts ?? []).map((part) => (part.type === "text" ? part.text : "")).join("")

function toMessages(message: z.infer<typeof WireMessage>): Message[] {
  const text = joinText(message.content)
  switch (message.role) {
    case "system":
    case "developer":
      return []
    case "user": {
      const images = message.content.flatMap((part) => (part.type === "image_url" ? part.image_url.url : []))
      const files = message.content.flatMap((part) => (part.type === "file" ? part.file.file_data : []))
      for (const url of images) checkImageType(url)
      return [{ role: "user", text, images, files }]
    }
    case "assistant": {
      if (!message.content && !message.tool_calls) {
        throw new Rejection("Invalid value for 'content': expected a string, got null.")
      }
      const toolCalls = (message.tool_calls ?? []).map(({ id, function: call }) => ({
        id,
        name: call.name,
        input: parseArguments(call.arguments),
      }))
      return [{ role: "assistant", text, toolCalls }]
    }
    case "tool":
      return [{ role: "tool", callId: message.tool_call_id, text, isError: false }]
  }
}

function renderResponse(
  model: string,
  {
    text,
    toolCalls,
    usage: { inputTokens, outputTokens, cacheReadTokens, reasoningTokens },
    truncated,
    filtered,
  }: Answer,
) {
  const head = { id: createId("chatcmpl"), created: Math.floor(Date.now() / 1000), model }
  const usage = {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    prompt_tokens_details: { cached_tokens: cacheReadTokens },
    completion_tokens_details: { reasoning_tokens: reasoningTokens },
  }
  const finishReason = filtered ? "content_filter" : truncated ? "length" : toolCalls.length > 0 ? "tool_calls" : "stop"
  const calls = toolCalls.map(({ id, ...call }) => ({ id, type: "function", function: call }))
  const message = { role: "assistant", content: text ?? null, tool_calls: calls.length > 0 ? calls : undefined }

  const chunk = (fields: object) => ({ data: { ...head, object: "chat.completion.chunk", ...fields } })
  const delta = (delta: object, finish_reason: string | null = null) =>
    chunk({ choices: [{ index: 0, delta, finish_reason }] })

  return {
    body: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason: finishReason }], usage },
    events: [
      delta({ role: "assistant", content: text === undefined ? null : "" }),
      ...splitIntoDeltas(text ?? "").map((content) => delta({ content })),
      ...calls.flatMap((call, index) => [
        delta({ tool_calls: [{ index, ...call, function: { name: call.function.name, arguments: "" } }] }),
        ...splitIntoDeltas(call.function.arguments).map((piece) =>
          delta({ tool_calls: [{ index, function: { arguments: piece } }] }),
        ),
      ]),
      delta({}, finishReason),
      chunk({ choices: [], usage }),
      { data: "[DONE]" },
    ],
  }
}
