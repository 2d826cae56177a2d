// The messages that a run's input stands for in its thread.
import type { ModelMessage, UIMessage } from "ai"
import { isRecord } from "../values/json.ts"

/** A message as a chat shows it. */
export type UserMessage = Omit<UIMessage, "id"> & { readonly id?: string | undefined }

type Part = UIMessage["parts"][number]

const createTextMessage = (text: string): UserMessage => ({ role: "user", parts: [{ type: "text", text }] })

/** A part of a UI message or of a model message as the former, if it is text or a file with a URL. */
function toParts(part: unknown): Part[] {
  if (!isRecord(part)) return []
  const { type, text, mediaType = "image/*", filename } = part
  if (type === "text" && typeof text === "string") return [{ type, text }]
  if (typeof type === "string" && type.startsWith("data-")) return [part as Part]
  const url = part.url ?? part.data ?? part.image
  if ((type !== "file" && type !== "image") || typeof url !== "string" || typeof mediaType !== "string") return []
  return [{ type: "file", mediaType, url, ...(typeof filename === "string" && { filename }) }]
}

function toUserMessages(message: unknown): UserMessage[] {
  if (!isRecord(message) || (message.role !== "user" && message.role !== "assistant")) return []
  const { id, role, metadata, parts = message.content } = message
  return [
    {
      ...(typeof id === "string" && { id }),
      role,
      ...(metadata !== undefined && { metadata }),
      parts: typeof parts === "string" ? [{ type: "text", text: parts }] : [parts].flat().flatMap(toParts),
    },
  ]
}

/** A string is one message, `{ messages }` are those messages, and any other input is one message with its JSON. */
export function listUserMessages(input: unknown): UserMessage[] {
  if (input === undefined || input === null || (isRecord(input) && Object.keys(input).length === 0)) return []
  if (typeof input === "string") return [createTextMessage(input)]
  const messages = isRecord(input) && Array.isArray(input.messages) ? input.messages.flatMap(toUserMessages) : []
  return messages.length > 0 ? messages : [createTextMessage(JSON.stringify(input, null, 2))]
}

/** Whether `input` is only text or messages, with no other data. */
export const isChatInput = (input: unknown) =>
  typeof input === "string" ||
  (isRecord(input) && Array.isArray(input.messages) && input.messages.some((message) => toUserMessages(message)[0]))

export const getMessageText = ({ parts }: Pick<UIMessage, "parts">) =>
  parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n")

/** A message that no model has answered. Its files are only named: one that a provider rejects would fail every later turn. */
export function toUnansweredMessage(message: UserMessage): ModelMessage {
  const notes = message.parts.flatMap((part) =>
    part.type === "file" ? `[The attachment ${part.filename ?? `of type ${part.mediaType}`} was not processed.]` : [],
  )
  return { role: message.role, content: [getMessageText(message), ...notes].filter(Boolean).join("\n") }
}

/** The text of a run's output, if it is a string or an agent's `{ text }`. */
export function findOutputText(output: unknown): string | undefined {
  const text = isRecord(output) && Object.keys(output).length === 1 ? output.text : output
  return typeof text === "string" ? text : undefined
}
