import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import * as Schema from "effect/Schema"
import { listUserMessages, option, type StoredRunOptions, toRunError, toStored } from "#internal/core"
import { createNotFoundError, InvalidRequestError } from "../../db/errors.ts"
import { findThreadRun } from "../../store/threads.ts"
import { getTitle, type NewMessage } from "../../store/thread-writes.ts"

const DataPart = Schema.Struct({
  type: Schema.TemplateLiteral(["data-", Schema.String]),
  id: option.string,
  data: Schema.Unknown,
})
const TextPart = Schema.Struct({ type: Schema.Literal("text"), text: Schema.String })
const FilePart = Schema.Struct({
  type: Schema.Literal("file"),
  mediaType: Schema.String,
  url: Schema.String.check(Schema.isPattern(/^(data|https?):/i, { expected: "a data: or http(s) URL" })),
  filename: option.string,
})

/** Checks a user's message. */
export const userMessageSchema = Schema.Struct({
  id: Schema.optional(Schema.NonEmptyString.check(Schema.isMaxLength(256))),
  role: Schema.optional(Schema.Literal("user")),
  metadata: option.anything,
  parts: Schema.NonEmptyArray(Schema.Union([TextPart, FilePart, DataPart])),
})

/** The message of a run in a thread, if it is the run's `input`. */
export function describeInputMessage(input: unknown): NewMessage {
  const message = listUserMessages(input).at(-1)
  return { id: message?.id?.slice(0, 256), title: getTitle(message) }
}

/** The message that a start with these options and this `input` adds to its thread. */
export const resolveNewMessage = Effect.fnUntraced(function* (options: StoredRunOptions, input: unknown) {
  const { threadId, message, replacesMessageId } = options
  if (threadId === undefined) {
    const name = message ? "message" : replacesMessageId && "replacesMessageId"
    return name ? yield* new InvalidRequestError({ message: `start: ${name} requires a threadId.` }) : undefined
  }
  const replaced = replacesMessageId === undefined ? undefined : yield* findThreadRun(threadId, replacesMessageId)
  if (replacesMessageId !== undefined && !replaced) return yield* createNotFoundError("message", replacesMessageId)
  const replacedRunId = replaced?.runId
  if (!message) return { ...describeInputMessage(input), replacedRunId } satisfies NewMessage
  const { id, ...rest } = yield* Effect.try({
    try: () => toStored(message, "message") as typeof message,
    catch: toRunError,
  })
  const content = { ...rest, role: "user" as const }
  const isInput = Equal.equals(
    listUserMessages(input).map(({ id: _, ...message }) => message),
    [content],
  )
  return { id, content: isInput ? undefined : content, title: getTitle(content), replacedRunId } satisfies NewMessage
})
