import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4Content,
  LanguageModelV4GenerateResult,
  LanguageModelV4StreamPart,
} from "@ai-sdk/provider"
import * as Schema from "effect/Schema"
import { assertOptions, option, type OptionFields } from "../values/check-options.ts"
import type { Async } from "../values/host-call.ts"
import type { Usage } from "../services/events.ts"

/** One turn of a scripted model. A string is short for `{text}`, and an Error is thrown. */
export type ScriptedReply = string | Error | ScriptedTurn

export interface ScriptedTurn {
  /** An array is streamed piece by piece, and a string word by word. */
  readonly text?: string | readonly string[]
  readonly reasoning?: string
  /** A structured answer. */
  readonly object?: unknown
  /** A string `input` is sent as it is, so it may be malformed. */
  readonly toolCalls?: readonly { readonly name: string; readonly input?: unknown; readonly id?: string }[]
  /** Ten tokens in and five out by default. */
  readonly usage?: Usage
  readonly finishReason?: LanguageModelV4GenerateResult["finishReason"]["unified"]
  /** The message of an error that ends the turn, after any text has been streamed. */
  readonly error?: string
}

const TURN_OPTIONS: OptionFields<ScriptedTurn> = {
  text: option.anything,
  reasoning: option.string,
  object: option.anything,
  toolCalls: Schema.optional(
    Schema.Array(Schema.Struct({ name: Schema.String, input: option.anything, id: option.string })),
  ),
  usage: Schema.optional(Schema.Struct({ inputTokens: option.nonNegative, outputTokens: option.nonNegative })),
  finishReason: option.string,
  error: option.string,
}

function assertReply(reply: unknown): void {
  if (typeof reply === "object" && !(reply instanceof Error))
    assertOptions("a scriptedModel reply", TURN_OPTIONS, reply)
}

/** A request that the model received. */
export type ScriptedRequest = LanguageModelV4CallOptions & {
  /** How many times the model has replied in this conversation. */
  readonly turn: number
}

/** A scripted model's answers: one reply, an array of them, or a function of the request. */
export type ModelScript =
  | ScriptedReply
  | readonly ScriptedReply[]
  | ((request: ScriptedRequest) => Async<ScriptedReply>)

/** A model that follows a script, and keeps the requests that it was sent. */
export interface ScriptedModel extends LanguageModelV4 {
  readonly calls: readonly ScriptedRequest[]
}

/**
 * A model that follows `script`. An array has one reply for each turn of a conversation, read off the prompt,
 * so one model serves any number of runs and restarts.
 */
export function scriptedModel(script: ModelScript): ScriptedModel {
  for (const reply of [script].flat()) assertReply(reply)
  const calls: ScriptedRequest[] = []
  async function reply(options: LanguageModelV4CallOptions) {
    const request = { ...options, turn: options.prompt.filter(({ role }) => role === "assistant").length }
    calls.push(request)
    const given: ScriptedReply | undefined = await (typeof script === "function"
      ? script(request)
      : Array.isArray(script)
        ? script[request.turn]
        : script)
    if (given === undefined)
      throw Object.assign(new Error(`the script has no reply for turn ${request.turn + 1}`), { isRetryable: false })
    if (given instanceof Error) throw given
    return buildReply(typeof given === "string" ? { text: given } : given, request.turn)
  }
  return {
    specificationVersion: "v4",
    provider: "scripted",
    modelId: "scripted",
    supportedUrls: { "*/*": [/.*/] },
    calls,
    async doGenerate(options) {
      const { error, result } = await reply(options)
      if (error) throw error
      return result
    },
    async doStream(options) {
      const { error, pieces, result } = await reply(options)
      const { content, finishReason, usage } = result
      const parts = content.flatMap((part): LanguageModelV4StreamPart[] => {
        if (part.type !== "text" && part.type !== "reasoning") return [part as LanguageModelV4StreamPart]
        const { type } = part
        const deltas = (type === "text" ? pieces : [part.text]).map(
          (delta) => ({ type: `${type}-delta`, id: type, delta }) as const,
        )
        return [{ type: `${type}-start`, id: type }, ...deltas, { type: `${type}-end`, id: type }]
      })
      parts.push(error ? { type: "error", error } : { type: "finish", finishReason, usage })
      const stream = new ReadableStream<LanguageModelV4StreamPart>({
        start(controller) {
          for (const part of parts) controller.enqueue(part)
          controller.close()
        },
      })
      return { stream }
    },
  }
}

function buildReply(turn: ScriptedTurn, number: number) {
  const { object, text = object === undefined ? "" : JSON.stringify(object), reasoning, toolCalls = [] } = turn
  const { inputTokens, outputTokens } = turn.usage ?? { inputTokens: 10, outputTokens: 5 }
  const pieces = typeof text === "string" ? text.split(/(?<= )/) : text
  const content: LanguageModelV4Content[] = []
  if (reasoning) content.push({ type: "reasoning", text: reasoning })
  if (text.length > 0) content.push({ type: "text", text: pieces.join("") })
  for (const [i, { name, input = {}, id = `call_${number}_${i}` }] of toolCalls.entries()) {
    content.push({
      type: "tool-call",
      toolCallId: id,
      toolName: name,
      input: typeof input === "string" ? input : JSON.stringify(input),
    })
  }
  const unified = turn.finishReason ?? (toolCalls.length > 0 ? "tool-calls" : "stop")
  const result: LanguageModelV4GenerateResult = {
    content,
    finishReason: { unified, raw: unified },
    usage: {
      inputTokens: { total: inputTokens, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: outputTokens, text: undefined, reasoning: undefined },
    },
    warnings: [],
  }
  return { pieces, result, error: turn.error === undefined ? undefined : new Error(turn.error) }
}
