import { z } from "zod"
import { findDuplicate, Rejection } from "./dialect.ts"
import type { Message, ProviderRequest } from "./script.ts"
import { checkToolPairing, type PairingErrors } from "./tool-pairing.ts"

const toBlocks = (content: unknown) =>
  typeof content !== "string" ? content : content === "" ? [] : [{ type: "text", text: content }]

const Text = z.object({
  type: z.literal("text"),
  text: z
    .string()
    .min(1, "text content blocks must be non-empty")
    .regex(/\S/, "text content blocks must contain non-whitespace text"),
})
const Attachment = z.object({
  type: z.enum(["image", "document"]),
  source: z.union([
    z.object({ url: z.string() }),
    z.object({
      media_type: z.string().regex(/^(image\/(jpeg|png|gif|webp)|application\/pdf|text\/plain)$/),
      data: z
        .string()
        .min(1)
        .max(5 * 1024 * 1024),
    }),
  ]),
})
const ToolName = z.string().regex(/^[a-zA-Z0-9_-]{1,128}$/)
const ToolUseId = z.string().regex(/^[a-zA-Z0-9_-]+$/)

const Block = z.discriminatedUnion("type", [
  Text,
  Attachment,
  z.object({ type: z.literal("thinking"), thinking: z.string(), signature: z.string() }),
  z.object({ type: z.literal("tool_use"), id: ToolUseId, name: ToolName, input: z.record(z.string(), z.unknown()) }),
  z.object({
    type: z.literal("server_tool_use"),
    id: z.string().startsWith("srvtoolu_"),
    name: z.literal("web_search"),
  }),
  z.object({
    type: z.literal("web_search_tool_result"),
    tool_use_id: z.string(),
    content: z.array(z.object({ encrypted_content: z.string().startsWith("page_") })),
  }),
  z.object({
    type: z.literal("tool_result"),
    tool_use_id: ToolUseId,
    content: z.preprocess(toBlocks, z.array(z.discriminatedUnion("type", [Text, Attachment])).default([])),
    is_error: z.boolean().default(false),
  }),
])
type Block = z.infer<typeof Block>

const Body = z.object({
  model: z.string(),
  max_tokens: z.int().positive(),
  stream: z.boolean().default(false),
  system: z.preprocess(toBlocks, z.array(Text).default([])),
  messages: z
    .array(z.object({ role: z.enum(["user", "assistant"]), content: z.preprocess(toBlocks, z.array(Block)) }))
    .min(1),
  tools: z
    .array(
      z
        .object({
          name: ToolName,
          description: z.string().optional(),
          type: z.string().optional(),
          input_schema: z.looseObject({ type: z.literal("object") }).optional(),
        })
        .refine(
          ({ type, input_schema }) => input_schema ?? type?.startsWith("web_search_"),
          "input_schema: Field required",
        ),
    )
    .default([]),
  tool_choice: z
    .discriminatedUnion("type", [
      z.object({ type: z.enum(["auto", "any", "none"]) }),
      z.object({ type: z.literal("tool"), name: z.string() }),
    ])
    .optional(),
  output_config: z.object({ format: z.object({ schema: z.looseObject({}) }).optional() }).optional(),
})
type Body = z.infer<typeof Body>

const pairingErrors: PairingErrors = {
  unanswered: (id) => `\`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${id}.`,
  orphanResult: (id) => `unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}.`,
  duplicateCall: (id) => `\`tool_use\` ids must be unique: ${id}`,
  duplicateResult: (id) =>
    `each tool_use must have a single result. Found multiple \`tool_result\` blocks with id: ${id}`,
}

/** The thinking blocks that a server has signed, and the tool calls that accompanied them. */
export interface IssuedThinking {
  textBySignature: Map<string, string>
  callIds: Set<string>
}

/** Validates a Messages request, and returns its provider-neutral form. */
export function readAnthropicRequest(json: unknown, issued: IssuedThinking) {
  const body = Body.parse(json)
  const breakpointCount = JSON.stringify(json).split('"cache_control":').length - 1
  if (breakpointCount > 4)
    throw new Rejection(`A maximum of 4 blocks with cache_control may be provided. Found ${breakpointCount}.`)
  checkContent(body.messages)
  checkServerTools(body.messages)
  checkThinking(body.messages, issued)
  checkTools(body)
  const messages = body.messages.flatMap(({ role, content }) =>
    role === "user" ? parseUserMessages(content) : parseAssistantMessage(content),
  )
  checkToolPairing(messages, pairingErrors)
  return {
    model: body.model,
    stream: body.stream,
    system: body.system.map(({ text }) => text).join("\n"),
    messages,
    tools: body.tools
      .filter((tool) => "input_schema" in tool)
      .map(({ input_schema: schema, ...tool }) => ({ ...tool, schema })),
    toolChoice: parseToolChoice(body.tool_choice),
    responseSchema: body.output_config?.format?.schema,
  }
}

function checkContent(messages: Body["messages"]): void {
  for (const [index, { role, content }] of messages.entries()) {
    if (content.length === 0 && !(role === "assistant" && index === messages.length - 1)) {
      throw new Rejection(
        `messages.${index}: all messages must have non-empty content except for the optional final assistant message`,
      )
    }
    if (content.some((block) => block.type === "tool_result" && block.is_error && block.content.length === 0)) {
      throw new Rejection(`messages.${index}: tool_result: content cannot be empty if \`is_error\` is true`)
    }
  }
}

function checkServerTools(messages: Body["messages"]): void {
  const blocks = messages.flatMap(({ content }) => content)
  const callIds = blocks.flatMap((block) => (block.type === "server_tool_use" ? block.id : []))
  const resultIds = blocks.flatMap((block) => (block.type === "web_search_tool_result" ? block.tool_use_id : []))
  const [unpaired] = new Set(callIds).symmetricDifference(new Set(resultIds))
  if (unpaired)
    throw new Rejection(`\`web_search\` tool use with id ${unpaired} has no corresponding call or result block`)
}

function checkThinking(messages: Body["messages"], issued: IssuedThinking): void {
  for (const [index, { content }] of messages.entries()) {
    if (
      content.some(
        (block) => block.type === "thinking" && issued.textBySignature.get(block.signature) !== block.thinking,
      )
    ) {
      throw new Rejection(`messages.${index}: Invalid \`signature\` in \`thinking\` block`)
    }
  }
  // Earlier turns may drop their thinking; the one whose tool calls are being answered may not.
  const index = messages.findLastIndex(({ role }) => role === "assistant")
  const content = messages[index]?.content ?? []
  const hadThinking = content.some((block) => block.type === "tool_use" && issued.callIds.has(block.id))
  if (hadThinking && content[0]?.type !== "thinking") {
    throw new Rejection(
      `messages.${index}.content.0.type: Expected \`thinking\` or \`redacted_thinking\`, but found \`${content[0]?.type}\`.`,
    )
  }
}

function checkTools({ tools, tool_choice: choice }: Body): void {
  const names = tools.map(({ name }) => name)
  if (findDuplicate(names)) throw new Rejection("tools: Tool names must be unique.")
  if (choice && tools.length === 0) throw new Rejection("tool_choice may only be specified while providing tools")
  if (choice?.type === "tool" && !names.includes(choice.name)) {
    throw new Rejection(`Tool '${choice.name}' not found in provided tools`)
  }
}

function parseToolChoice(choice: Body["tool_choice"]): ProviderRequest["toolChoice"] {
  if (choice?.type === "tool") return { name: choice.name }
  return choice?.type === "any" ? "required" : choice?.type
}

const joinText = (blocks: Block[]) => blocks.map((block) => (block.type === "text" ? block.text : "")).join("")

function parseAssistantMessage(blocks: Block[]): Message {
  const reasoning = blocks.find((block) => block.type === "thinking")?.thinking
  const toolCalls = blocks
    .filter((block) => block.type === "tool_use")
    .map(({ id, name, input }) => ({ id, name, input }))
  return { role: "assistant", text: joinText(blocks), ...(reasoning !== undefined && { reasoning }), toolCalls }
}

/** Keeps the order of the blocks, so that text in front of a result breaks the pairing as it does in the real API. */
function parseUserMessages(blocks: Block[]): Message[] {
  const messages: Message[] = []
  for (const block of blocks) {
    if (block.type === "tool_result") {
      messages.push({ role: "tool", callId: block.tool_use_id, text: joinText(block.content), isError: block.is_error })
      continue
    }
    let message = messages.at(-1)
    if (message?.role !== "user") {
      message = { role: "user", text: "", images: [], files: [] }
      messages.push(message)
    }
    message.text += joinText([block])
    if (block.type === "image" || block.type === "document") {
      const { source } = block
      const url = "url" in source ? source.url : `data:${source.media_type};base64,${source.data}`
      message[block.type === "image" ? "images" : "files"].push(url)
    }
  }
  return messages
}
