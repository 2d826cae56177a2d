import type { UIMessage } from "ai"
import * as Effect from "effect/Effect"
import { buildUIMessage, isFinal, type MessageOptions, type RunEvent, type WaitInfo } from "#internal/core"
import { createNotFoundError } from "../../db/errors.ts"
import { DEFAULT_PAGE_SIZE, findThreadRun, listBranchRuns, markPartialReads } from "../../store/threads.ts"
import { sliceEventAfter } from "../../store/cursors.ts"
import { Storage } from "../../store/Store.ts"
import { collectFeed, type Sink } from "../feed/Feed.ts"
import { feedEvents } from "./follow.ts"

/** Which messages of a thread to read. */
export interface MessagePage {
  /** The id of the first message of the page that follows. Without it, the page ends with the thread's last message. */
  readonly before?: string | undefined
  /** How many runs to read, each with its user's message and its reply. The default is 50. */
  readonly limit?: number | undefined
}

/** Which messages `listThreadMessages` returns, and what they show of a run. */
export interface ThreadMessageOptions extends MessagePage, Omit<MessageOptions, "canAnswer"> {}

const READ_CONCURRENCY = 6

/** By default a chat's user answers the approvals of tools. An Approval node is for an operator. */
export const isToolApproval = ({ toolId }: WaitInfo) => toolId !== undefined

/** The events of a run so far, with those that this process has shown and not yet stored. */
const listShownEvents = Effect.fnUntraced(function* (runId: string) {
  const unstored = (yield* Storage).live.getLocalRun(runId)?.unstoredEvents() ?? []
  const stored = yield* collectFeed((sink: Sink<RunEvent>) => feedEvents(runId, { follow: false }, sink)).pipe(
    // A run that was deleted meanwhile, or a missing blob, must not fail the whole page.
    Effect.catchIf(
      (error) => error._tag === "NotFoundError" || error.permanent === true,
      () => Effect.succeed<RunEvent[]>([]),
    ),
  )
  const cursor = stored.at(-1)?.cursor ?? 0
  return [...stored, ...unstored.flatMap((event) => sliceEventAfter(event, cursor) ?? [])]
})

/** A page of a thread as UI messages, oldest first. A run is omitted if `getOptions` returns nothing for it. */
export const readUIMessages = Effect.fnUntraced(function* <E = never, R = never>(
  threadId: string,
  { before, limit = DEFAULT_PAGE_SIZE }: MessagePage,
  getOptions: (runId: string) => Effect.Effect<MessageOptions | undefined, E, R>,
) {
  const next = before === undefined ? undefined : yield* findThreadRun(threadId, before)
  if (before !== undefined && !next) return yield* createNotFoundError("message", before)
  const runs = next?.previousRunId === null ? [] : yield* listBranchRuns(threadId, next?.previousRunId, limit)
  const readRun = Effect.fnUntraced(function* (run: (typeof runs)[number], runIndex: number) {
    const { runId, messageId, status } = run
    const options = yield* getOptions(runId)
    if (!options) return []
    const messages = run.messages.map((message, index): UIMessage => {
      const id = index === run.messages.length - 1 ? messageId : `${runId}:${index}`
      return { ...message, id }
    })
    const events = yield* listShownEvents(runId)
    const reply = yield* Effect.promise(() => buildUIMessage(runId, events, options))
    // A client appends a reply that it does not have yet, so one that precedes other messages needs a placeholder.
    const isShown =
      reply.metadata !== undefined ||
      reply.parts.some(({ type }) => type !== "step-start") ||
      (!isFinal(status) && runIndex < runs.length - 1)
    return isShown ? [...messages, reply] : messages
  })
  const messages = yield* Effect.forEach(runs, readRun, { concurrency: READ_CONCURRENCY })
  yield* markPartialReads(runs.flatMap(({ runId, status }) => (isFinal(status) ? [] : runId)))
  return messages.flat()
})

export const listThreadMessages = (threadId: string, { before, limit, ...options }: ThreadMessageOptions = {}) =>
  readUIMessages(threadId, { before, limit }, () => Effect.succeed({ ...options, canAnswer: isToolApproval }))
