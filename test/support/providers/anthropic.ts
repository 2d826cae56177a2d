import { type IssuedThinking, readAnthropicRequest } from "./anthropic-request.ts"
import { type Answer, splitIntoDeltas, type Dialect, createNamedEvent, createId, parseArguments } from "./dialect.ts"

const errorTypes: Record<number, string> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
}

/** Anthropic's Messages API. */
export function createAnthropicDialect(): Dialect {
  const issued: IssuedThinking = { textBySignature: new Map(), callIds: new Set() }
  return {
    api: "anthropic",
    callIdPrefix: "toolu",
    errorBody: (status, message) => ({
      type: "error",
      error: { type: errorTypes[status] ?? (status >= 500 ? "api_error" : "invalid_request_error"), message },
    }),
    describeOverflow: (tokens, limit) => `prompt is too long: ${tokens} tokens > ${limit} maximum`,
    accept(json) {
      const request = readAnthropicRequest(json, issued)
      // For a model without native structured output, the AI SDK asks for the object through a tool named "json".
      const jsonTool = request.tools.find(({ name }) => name === "json")
      if (!jsonTool) return { request, render: (answer) => renderResponse(request.model, answer, issued) }
      return {
        request: {
          ...request,
          tools: request.tools.filter((tool) => tool !== jsonTool),
          responseSchema: jsonTool.schema,
        },
        render: (answer) => renderResponse(request.model, withTextAsJsonCall(answer), issued),
      }
    },
  }
}

const withTextAsJsonCall = (answer: Answer): Answer =>
  answer.text === undefined || answer.toolCalls.length > 0
    ? answer
    : { ...answer, text: undefined, toolCalls: [{ id: createId("toolu"), name: "json", arguments: answer.text }] }

/** A content block: finished, as a stream opens it, and the deltas that lead from one to the other. */
interface OutputBlock {
  whole: object
  start: object
  deltas: object[]
}

function buildBlocks({ reasoning, search, text, toolCalls }: Answer, issued: IssuedThinking): OutputBlock[] {
  const blocks: OutputBlock[] = []
  if (reasoning !== undefined) {
    const signature = createId("signature")
    issued.textBySignature.set(signature, reasoning)
    for (const { id } of toolCalls) issued.callIds.add(id)
    blocks.push({
      whole: { type: "thinking", thinking: reasoning, signature },
      start: { type: "thinking", thinking: "" },
      deltas: [
        ...splitIntoDeltas(reasoning).map((thinking) => ({ type: "thinking_delta", thinking })),
        { type: "signature_delta", signature },
      ],
    })
  }
  if (search) {
    const call = {
      type: "server_tool_use",
      id: createId("srvtoolu"),
      name: "web_search",
      input: { query: search.query },
    }
    const page = {
      type: "web_search_result",
      url: search.url,
      title: "Page",
      encrypted_content: createId("page"),
      page_age: null,
    }
    const result = { type: "web_search_tool_result", tool_use_id: call.id, content: [page] }
    const deltas = [{ type: "input_json_delta", partial_json: JSON.stringify(call.input) }]
    blocks.push({ whole: call, start: { ...call, input: {} }, deltas }, { whole: result, start: result, deltas: [] })
  }
  if (text !== undefined) {
    blocks.push({
      whole: { type: "text", text },
      start: { type: "text", text: "" },
      deltas: splitIntoDeltas(text).map((text) => ({ type: "text_delta", text })),
    })
  }
  for (const { id, name, arguments: json } of toolCalls) {
    blocks.push({
      // Only a stream can contain malformed JSON. In a non-streamed message it is a string, which no tool accepts.
      whole: { type: "tool_use", id, name, input: parseArguments(json) },
      start: { type: "tool_use", id, name, input: {} },
      deltas: splitIntoDeltas(json).map((partial_json) => ({ type: "input_json_delta", partial_json })),
    })
  }
  return blocks
}

function renderResponse(model: string, answer: Answer, issued: IssuedThinking) {
  const blocks = buildBlocks(answer, issued)
  const head = { id: createId("msg"), type: "message", role: "assistant", model }
  const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = answer.usage
  const usage = {
    input_tokens: inputTokens - cacheReadTokens - cacheWriteTokens,
    cache_read_input_tokens: cacheReadTokens,
    cache_creation_input_tokens: cacheWriteTokens,
    output_tokens: outputTokens,
  }
  const stop = {
    stop_reason: answer.filtered
      ? "refusal"
      : answer.truncated
        ? "max_tokens"
        : answer.toolCalls.length > 0
          ? "tool_use"
          : "end_turn",
    stop_sequence: null,
  }
  return {
    body: { ...head, content: blocks.map(({ whole }) => whole), ...stop, usage },
    events: [
      createNamedEvent("message_start", { message: { ...head, content: [], usage: { ...usage, output_tokens: 1 } } }),
      ...blocks.flatMap(({ start, deltas }, index) => [
        createNamedEvent("content_block_start", { index, content_block: start }),
        ...deltas.map((delta) => createNamedEvent("content_block_delta", { index, delta })),
        createNamedEvent("content_block_stop", { index }),
      ]),
      createNamedEvent("message_delta", { delta: stop, usage }),
      createNamedEvent("message_stop"),
    ],
  }
}
