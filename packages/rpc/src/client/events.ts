import { createParser, type EventSourceMessage } from "eventsource-parser"
import type { RunEvent } from "weft-sdk/engine"
import { BOOLEAN, checkOptions, createIntegerRule, FUNCTION, type OptionRules } from "./check-options.ts"
import { type HttpClientOptions, postRequest } from "./transport.ts"
import { WfRpcError } from "./WfRpcError.ts"

/** Where `streamRun` starts, and when it ends. */
export interface StreamOptions {
  /** The cursor of the last event that was seen. */
  readonly cursor?: number | undefined
  /** With `false`, the stream yields the stored events and ends. */
  readonly follow?: boolean | undefined
  readonly signal?: AbortSignal | undefined
  /** The maximum number of consecutive connection failures. The default is 8, over about 30 seconds. */
  readonly attempts?: number | undefined
  /** Called when the connection opens, and when it drops. */
  readonly onConnection?: ((isConnected: boolean) => void) | undefined
}

const STREAM_OPTION_RULES: OptionRules<StreamOptions> = {
  cursor: createIntegerRule(0),
  follow: BOOLEAN,
  signal: { expected: "an AbortSignal", isValid: (value) => value instanceof AbortSignal },
  attempts: {
    expected: "an integer, 1 or more, or Infinity",
    isValid: (value) => value === Infinity || createIntegerRule(1).isValid(value),
  },
  onConnection: FUNCTION,
}

/** The server sends a heartbeat every 15 s, so a connection that is silent for this long is dead. */
const IDLE_TIMEOUT_MS = 45_000

function getEventStreamBody(response: Response) {
  if (!response.headers.get("content-type")?.startsWith("text/event-stream")) throw new Error("not an event stream")
  return response.body!
}

/** One connection's messages. It ends, without an error, when the connection does. */
async function* parseServerEvents(body: ReadableStream<Uint8Array>): AsyncGenerator<EventSourceMessage> {
  const [reader, decoder] = [body.getReader(), new TextDecoder()]
  const messages: EventSourceMessage[] = []
  const parser = createParser({ onEvent: (message) => messages.push(message) })
  const cancelReader = () => void reader.cancel().catch(() => {})
  try {
    for (;;) {
      const timer = setTimeout(cancelReader, IDLE_TIMEOUT_MS)
      const chunk = await reader.read().catch(() => undefined)
      clearTimeout(timer)
      if (!chunk?.value) return
      parser.feed(decoder.decode(chunk.value, { stream: true }))
      yield* messages.splice(0)
    }
  } finally {
    cancelReader()
  }
}

/**
 * Yields a run's events until it ends. Resumes from the last cursor after a disconnect, so no event is lost or
 * repeated.
 */
export async function* followRun(
  client: HttpClientOptions,
  runId: string,
  options: StreamOptions = {},
): AsyncGenerator<RunEvent, void> {
  checkOptions("streamRun", options, STREAM_OPTION_RULES)
  const { follow, signal, attempts = 8, onConnection } = options
  let { cursor } = options
  for (let failures = 0; ;) {
    try {
      const body = await postRequest(
        client,
        { method: "streamRun", params: { runId, cursor, follow }, signal },
        getEventStreamBody,
      )
      onConnection?.(true)
      const connectedAt = Date.now()
      for await (const { event, data } of parseServerEvents(body)) {
        if (event === "end") return
        const parsed = JSON.parse(data) as RunEvent
        cursor = parsed.cursor
        failures = 0
        yield parsed
      }
      if (Date.now() - connectedAt > 5000) failures = 0
      throw new WfRpcError(0, { code: "NetworkError", error: "The event stream closed before the run ended." })
    } catch (error) {
      signal?.throwIfAborted()
      const isTransient =
        error instanceof WfRpcError && (error.status === 0 || error.status === 429 || error.status >= 500)
      if (!isTransient || ++failures >= attempts) throw error
    }
    onConnection?.(false)
    await new Promise((resolve) => setTimeout(resolve, 125 * 2 ** Math.min(failures, 7)))
  }
}
