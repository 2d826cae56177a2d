import type { UIMessage, UIMessageChunk } from "ai"
import { assertOptions, option, type OptionFields } from "../../values/check-options.ts"
import type { EventBody } from "../../services/events.ts"
import type { EventSource } from "./agent-events.ts"
import { MessageBuilder, type MessageOptions } from "./MessageBuilder.ts"

/** What a chat's client is shown of a run. */
export interface UIStreamOptions extends Omit<MessageOptions, "canAnswer"> {
  readonly signal?: AbortSignal | undefined
}

export const MESSAGE_OPTIONS = { sendReasoning: option.boolean, sendToolData: option.boolean, onError: option.function }
const STREAM_OPTIONS: OptionFields<UIStreamOptions> = { ...MESSAGE_OPTIONS, signal: option.signal }

/** Proxies close a response that has been silent for 30 to 60 seconds. */
export const KEEP_ALIVE_MS = 15_000

/**
 * A run as one assistant message, in the AI SDK's UI message stream. It always starts from the run's first event, and
 * the message takes the run's id, so calling it again is all that a client needs in order to resume.
 */
export function runToUIMessageStream(
  run: EventSource,
  streamOptions: UIStreamOptions = {},
): ReadableStream<UIMessageChunk> {
  assertOptions("a UI message stream", STREAM_OPTIONS, streamOptions)
  const { signal, ...options } = streamOptions
  const cancelled = new AbortController()
  const source = run.events({ signal: signal ? AbortSignal.any([signal, cancelled.signal]) : cancelled.signal })
  const events = source[Symbol.asyncIterator]()
  const builder = new MessageBuilder(options)
  return new ReadableStream({
    start: (controller) => controller.enqueue({ type: "start", messageId: run.id }),
    async pull(controller) {
      // One call serves a reader for as long as it keeps up.
      while (controller.desiredSize! > 0) {
        const { done, value } = await events.next()
        if (done) return controller.close()
        for (const chunk of builder.toChunks(value)) controller.enqueue(chunk)
      }
    },
    async cancel() {
      cancelled.abort()
      await events.return?.()
    },
  })
}

/** `runToUIMessageStream` as the response that `useChat` expects. */
export async function runToUIMessageResponse(run: EventSource, options?: UIStreamOptions): Promise<Response> {
  const { createUIMessageStreamResponse } = await import("../../values/ai-functions.ts")
  return createUIMessageStreamResponse({
    stream: runToUIMessageStream(run, options),
    keepAliveMs: KEEP_ALIVE_MS,
    headers: { "x-weft-run-id": run.id },
  })
}

/** The metadata of a reply whose stream ends with `chunk`, unless its run has completed or is unfinished. */
export function describeOutcome(chunk: UIMessageChunk | undefined) {
  if (chunk?.type === "error") return { status: "failed", errorText: chunk.errorText }
  return chunk?.type === "abort" ? { status: "cancelled" } : undefined
}

/** The message that a client has after it has read `events`, with the id `runId`. */
export async function buildUIMessage(runId: string, events: readonly EventBody[], options: MessageOptions) {
  const { readUIMessageStream } = await import("../../values/ai-functions.ts")
  const builder = new MessageBuilder(options)
  const chunks = [...events.flatMap((event) => builder.toChunks(event)), ...builder.pause()]
  const stream = new ReadableStream<UIMessageChunk>({
    start(controller) {
      for (const chunk of chunks) if (chunk.type !== "error") controller.enqueue(chunk)
      controller.close()
    },
  })
  let parts: UIMessage["parts"] = []
  for await (const message of readUIMessageStream({ stream })) parts = message.parts
  const metadata = describeOutcome(chunks.at(-1))
  return { id: runId, role: "assistant", parts, ...(metadata && { metadata }) } satisfies UIMessage
}
