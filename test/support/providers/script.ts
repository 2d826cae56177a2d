export type Api = "openai-responses" | "openai-chat" | "anthropic" | "google" | "compatible"

export type JsonSchema = Record<string, unknown>

export interface ToolCall {
  id: string
  name: string
  /** The parsed arguments, or their raw text if that is not JSON. */
  input: unknown
}

export interface ToolResult {
  role: "tool"
  callId: string
  text: string
  /** Only Anthropic has a flag for this; OpenAI sees the error's text alone. */
  isError: boolean
}

export interface UserMessage {
  role: "user"
  text: string
  /** URLs, with inline data as `data:` URLs. */
  images: string[]
  /** Attachments that are not images, in the same form. */
  files: string[]
}

export interface AssistantMessage {
  role: "assistant"
  text: string
  reasoning?: string
  toolCalls: ToolCall[]
}

export type Message = UserMessage | AssistantMessage | ToolResult

/** A request, the same whichever API carried it. */
export interface ProviderRequest {
  api: Api
  model: string
  stream: boolean
  system: string
  messages: Message[]
  /** The number of assistant turns so far: 0 on the first request of a conversation. */
  turn: number
  tools: { name: string; description?: string; schema: JsonSchema }[]
  toolChoice?: "auto" | "none" | "required" | { name: string }
  responseSchema?: JsonSchema
  /** The images of all messages. */
  images: string[]
  /** The JSON as it was sent. */
  body: unknown
  /** Aborted if the client disconnects before the response is complete. */
  signal: AbortSignal
}

/** The last three are parts of the totals. */
export interface ProviderUsage {
  inputTokens: number
  outputTokens: number
  cacheReadTokens?: number
  cacheWriteTokens?: number
  reasoningTokens?: number
}

export interface ProviderReply {
  /** Also the way to answer a `responseSchema`: pass the JSON text. */
  text?: string
  /** Sent as signed thinking or as a reasoning item. Chat Completions omits it. */
  reasoning?: string
  /** `rawInput` is sent as it is, so it can be malformed. Ids are generated if omitted. */
  toolCalls?: { name: string; input?: unknown; rawInput?: string; id?: string }[]
  /** The default is 10 in and 5 out. */
  usage?: ProviderUsage
  /** A search that the provider made itself, and the URL that it found. Chat Completions omits it. */
  search?: { query: string; url: string }
  /** A generated PNG, as base64. Only Google sends it. */
  image?: string
  /** Reports that the output token limit was reached. */
  truncated?: boolean
  /** Reports that a safety filter stopped the answer. */
  filtered?: boolean
  /**
   * Responds with an HTTP error instead. `code` is OpenAI's. With `inStream`, a stream opens and then reports the
   * error.
   */
  error?: { status: number; message?: string; code?: string; headers?: Record<string, string>; inStream?: boolean }
  /** Drops the connection after this many events, or halfway through a non-streamed response. */
  cutAfterChunks?: number
}

export type Script = (request: ProviderRequest) => ProviderReply | Promise<ProviderReply>
