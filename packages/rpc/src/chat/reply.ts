import type { UIMessageChunk } from "ai"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Pull from "effect/Pull"
import { describeOutcome, isLastEvent, MessageBuilder, type MessageOptions, type RunEvent } from "#internal/core"
import { collectFeed, type Feed, type Sink } from "#internal/sql"
import type { Runs } from "weft-sdk/storage"
import type { Continuation } from "./continuation.ts"

export type Reply = Feed<UIMessageChunk>

export interface ReplyOptions {
  readonly continuation?: Continuation
  /** If false, the stream stays open during an approval. */
  readonly pauses?: boolean
}

const sendReply = Effect.fnUntraced(
  function* <E>(
    runs: Runs["Service"],
    runId: string,
    { continuation, pauses = true, ...options }: MessageOptions & ReplyOptions,
    sink: Sink<UIMessageChunk, E>,
  ) {
    const builder = new MessageBuilder(options)
    let cursor = 0
    let hasEnded = false

    // A decision is stored before its event.
    const pauseIfBlocked = (chunks: UIMessageChunk[], ids: readonly string[]) =>
      Effect.flatMap(runs.listWaits({ runId, kind: "approval" }), (waits) => {
        const openIds = new Set(waits.map(({ id }) => id))
        hasEnded = ids.every((id) => openIds.has(id))
        if (hasEnded) chunks.push(...builder.pause(), { type: "finish", finishReason: "tool-calls" })
        const send = (chunks.length > 0 ? sink(chunks) : undefined) ?? Effect.void
        return hasEnded ? Effect.andThen(send, Cause.done()) : send
      })
    const sendEvents = (events: readonly RunEvent[]): Effect.Effect<void, unknown> | undefined => {
      const chunks: UIMessageChunk[] = []
      for (const event of events) {
        cursor = event.cursor
        hasEnded ||= isLastEvent(event)
        const eventChunks = builder.toChunks(event)
        for (const chunk of continuation ? continuation.filter(event, eventChunks) : eventChunks) chunks.push(chunk)
      }
      // The client's message gets the metadata that it has in the history.
      const messageMetadata = describeOutcome(chunks.at(-1))
      if (messageMetadata) chunks.splice(-1, 0, { type: "message-metadata", messageMetadata })
      const ids = pauses && !hasEnded ? builder.blockingApprovalIds : []
      if (ids.length > 0) return pauseIfBlocked(chunks, ids)
      return chunks.length > 0 ? sink(chunks) : undefined
    }

    yield* sink([{ type: "start", messageId: runId }]) ?? Effect.void
    // The stored events are one batch, so that a wait that has since ended does not end the response.
    const storedEvents = yield* collectFeed<RunEvent, unknown, never>(runs.feedEvents(runId, { follow: false }))
    yield* sendEvents(storedEvents) ?? Effect.void
    if (!hasEnded) yield* runs.feedEvents(runId, { cursor })(sendEvents)
  },
  Pull.catchDone(() => Effect.void),
)

/**
 * The reply of a run, from its first event. It ends with the run, or once the run waits only for approvals that the
 * client has been asked for: `useChat` sends no response to an approval while a stream is open.
 */
export const streamReply =
  (runs: Runs["Service"], runId: string, options: MessageOptions & ReplyOptions): Reply =>
  (sink) =>
    sendReply(runs, runId, options, sink)

/** Passes `reply` to `sink`, and returns whether it has ended in order to wait for the client. */
export const sendUntilPause = Effect.fnUntraced(function* <E>(reply: Reply, sink: Sink<UIMessageChunk, E>) {
  let last: UIMessageChunk | undefined
  yield* reply((chunks) => {
    last = chunks.at(-1)
    return sink(chunks)
  })
  return last?.type === "finish" && last.finishReason === "tool-calls"
})
