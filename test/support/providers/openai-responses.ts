import { z } from "zod"
import {
  type Answer,
  checkImageType,
  splitIntoDeltas,
  type Dialect,
  createNamedEvent,
  createId,
  parseArguments,
  type ServerEvent,
} from "./dialect.ts"
import { InputItem, isFromAssistant, IssuedItems, type Item, type OutputItem } from "./openai-responses-items.ts"
import {
  acceptDeclarations,
  FunctionDefinition,
  openAiErrorBody,
  SchemaFormat,
  ToolChoiceMode,
} from "./openai-rules.ts"
import type { AssistantMessage, Message } from "./script.ts"
import { checkToolPairing, type PairingErrors } from "./tool-pairing.ts"

const Format = z.discriminatedUnion("type", [
  SchemaFormat.extend({ type: z.literal("json_schema") }),
  z.object({ type: z.enum(["text", "json_object"]) }),
])

const Body = z.object({
  model: z.string(),
  stream: z.boolean().default(false),
  store: z.boolean().default(true),
  instructions: z.string().nullish(),
  input: z.array(InputItem).min(1),
  tools: z.array(z.union([FunctionDefinition, z.object({ type: z.literal("web_search") })])).default([]),
  tool_choice: z.union([ToolChoiceMode, z.object({ name: z.string() })]).optional(),
  text: z.object({ format: Format.optional() }).optional(),
})

const pairingErrors: PairingErrors = {
  unanswered: (id) => `No tool output found for function call ${id}.`,
  orphanResult: (id) => `No tool call found for function call output with call_id ${id}.`,
  duplicateCall: (id) => `Duplicate function call found with call_id ${id}.`,
  duplicateResult: (id) => `Duplicate function call output found with call_id ${id}.`,
}

/** OpenAI's Responses API. */
export function openAiResponses(): Dialect {
  const issued = new IssuedItems()
  return {
    api: "openai-responses",
    callIdPrefix: "call",
    errorBody: openAiErrorBody,
    describeOverflow: () =>
      "Your input exceeds the context window of this model. Please adjust your input and try again.",
    accept(json) {
      const { model, stream, ...body } = Body.parse(json)
      const items = issued.resolve(body.input)
      const messages = toMessages(items)
      checkToolPairing(messages, pairingErrors)
      const system = [body.instructions ?? [], ...items.map(getSystemText)].flat().join("\n")
      const functions = body.tools.filter((tool) => "name" in tool)
      const format = body.text?.format?.type === "json_schema" ? body.text.format : undefined
      return {
        request: {
          model,
          stream,
          system,
          messages,
          ...acceptDeclarations(
            functions,
            functions.length > 0 || body.tools.length === 0 ? body.tool_choice : undefined,
            format,
          ),
        },
        render: (answer) => renderResponse(model, answer, issued.issue(answer, body.store, items)),
      }
    },
  }
}

const joinText = (parts: { type: string; text?: string }[]) => parts.map((part) => part.text ?? "").join("")

const getSystemText = (item: Item) =>
  item.type === "message" && (item.role === "system" || item.role === "developer") ? joinText(item.content) : []

/** Adjacent items from the assistant make one turn. */
function toMessages(items: Item[]): Message[] {
  const messages: Message[] = []
  let turn: AssistantMessage = { role: "assistant", text: "", toolCalls: [] }
  for (const [index, item] of items.entries()) {
    if (isFromAssistant(item) && !isFromAssistant(items[index - 1])) {
      turn = { role: "assistant", text: "", toolCalls: [] }
      messages.push(turn)
    }
    if (item.type === "web_search_call") continue
    if (item.type === "reasoning") {
      turn.reasoning = joinText(item.summary)
    } else if (item.type === "function_call") {
      turn.toolCalls.push({ id: item.call_id, name: item.name, input: parseArguments(item.arguments) })
    } else if (item.type === "function_call_output") {
      messages.push({ role: "tool", callId: item.call_id, text: joinText(item.output), isError: false })
    } else if (item.role === "assistant") {
      turn.text += joinText(item.content)
    } else if (item.role === "user") {
      const images = item.content.flatMap((part) => (part.type === "input_image" ? part.image_url : []))
      const files = item.content.flatMap((part) =>
        part.type === "input_file" ? (part.file_data ?? part.file_url ?? []) : [],
      )
      for (const url of images) checkImageType(url)
      messages.push({ role: "user", text: joinText(item.content), images, files })
    }
  }
  return messages
}

function renderResponse(model: string, answer: Answer, items: OutputItem[]) {
  const { inputTokens, outputTokens, cacheReadTokens, reasoningTokens } = answer.usage
  const reason = answer.filtered ? "content_filter" : answer.truncated && "max_output_tokens"
  const head = { id: createId("resp"), object: "response", created_at: Math.floor(Date.now() / 1000), model }
  const body = {
    ...head,
    status: reason ? "incomplete" : "completed",
    incomplete_details: reason ? { reason } : null,
    output: items.map(markCompleted),
    usage: {
      input_tokens: inputTokens,
      output_tokens: outputTokens,
      total_tokens: inputTokens + outputTokens,
      input_tokens_details: { cached_tokens: cacheReadTokens },
      output_tokens_details: { reasoning_tokens: reasoningTokens },
    },
  }
  const events = [
    createNamedEvent("response.created", { response: { ...head, status: "in_progress", output: [] } }),
    ...items.flatMap(buildItemEvents),
    createNamedEvent(`response.${body.status}`, { response: body }),
  ]
  return { body, events }
}

const markCompleted = (item: OutputItem) => ({
  ...item,
  status: "completed",
  ...(item.type === "message" && { content: item.content.map((part) => ({ ...part, annotations: [] })) }),
})

function buildItemEvents(item: OutputItem, output_index: number): ServerEvent[] {
  const event = (name: string, fields: object) =>
    createNamedEvent(`response.${name}`, { item_id: item.id, output_index, ...fields })
  const deltas = (name: string, text: string, fields: object = {}) =>
    splitIntoDeltas(text).map((delta) => event(`${name}.delta`, { ...fields, delta }))
  const framed = (emptied: object, events: ServerEvent[]) => [
    event("output_item.added", { item: { ...item, status: "in_progress", ...emptied } }),
    ...events,
    event("output_item.done", { item: markCompleted(item) }),
  ]

  switch (item.type) {
    case "web_search_call":
      return framed({}, [])
    case "message":
      return framed({ content: [] }, deltas("output_text", joinText(item.content), { content_index: 0 }))
    case "function_call":
      return framed({ arguments: "" }, [
        ...deltas("function_call_arguments", item.arguments),
        event("function_call_arguments.done", { arguments: item.arguments }),
      ])
    case "reasoning":
      // The encrypted content arrives only with the finished item, so a client must keep the last metadata it saw.
      return framed({ summary: [], encrypted_content: null }, [
        event("reasoning_summary_part.added", { summary_index: 0 }),
        ...deltas("reasoning_summary_text", joinText(item.summary), { summary_index: 0 }),
        event("reasoning_summary_part.done", { summary_index: 0 }),
      ])
  }
}
