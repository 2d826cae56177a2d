import type { ModelMessage, UIMessage } from "ai"
import { NodeError } from "../values/errors.ts"
import type { ImageSource } from "../services/RunBlobs.ts"
import { isRecord, formatPreview } from "../values/json.ts"
import { suggestName } from "../values/suggest.ts"
import { fillTemplate } from "../values/template.ts"
import type { AgentSpec } from "../graph/agent-config.ts"

/** The values that an agent node reads. */
export interface AgentInputs {
  readonly variables: Readonly<Record<string, unknown>>
  /** The `conversation` binding or, for an inline agent without one, the node's input. */
  readonly subject: unknown
}

export type AnyMessage = ModelMessage | Omit<UIMessage, "id">

/** The prompt of an agent before its first turn. */
export interface InitialMessages {
  readonly instructions: string
  readonly messages: readonly AnyMessage[]
}

/** Fills in an agent's prompts and gathers its messages. Throws for an unknown variable. */
export function buildInitialMessages(spec: AgentSpec, { variables, subject }: AgentInputs): InitialMessages {
  const fill = (template: string) =>
    fillTemplate(template, (name) => {
      if (Object.hasOwn(variables, name)) return variables[name]
      const advice =
        suggestName(name, Object.keys(variables)) || " Bind it in config.inputs, or pass it in promptVariables."
      throw new NodeError({ message: `The agent's prompt uses \${${name}}, which has no value.${advice}` })
    })
  const instructions = fill(spec.prompt)
  const userPrompt = fill(spec.userPrompt)
  const userMessages: AnyMessage[] = userPrompt.trim() ? [{ role: "user", content: userPrompt }] : []
  const messages = spec.inputKind === "task" ? userMessages : [...extractMessages(subject, spec), ...userMessages]
  if (messages.length === 0) throw new NodeError({ message: "The agent has no message to send to the model." })
  return { instructions, messages }
}

function extractMessages(subject: unknown, { inputKind }: AgentSpec): AnyMessage[] {
  if (inputKind === "conversation") {
    if (Array.isArray(subject)) return subject.map(checkMessage)
    throw new NodeError({ message: `config.conversation must be an array of messages, not ${formatPreview(subject)}.` })
  }
  if (isRecord(subject) && Array.isArray(subject.messages) && subject.messages.length > 0)
    return subject.messages.map(checkMessage)
  return [{ role: "user", content: typeof subject === "string" ? subject : JSON.stringify(subject ?? null, null, 2) }]
}

function checkMessage(message: unknown, index: number): AnyMessage {
  const hasBody =
    isRecord(message) &&
    (Array.isArray(message.parts) || Array.isArray(message.content) || typeof message.content === "string")
  if (hasBody && ["system", "user", "assistant", "tool"].includes(message.role as string)) return message as AnyMessage
  throw new NodeError({
    message: `messages[${index}] must have a role, and parts or content, but is ${formatPreview(message)}.`,
  })
}

/** A message as the trace shows it. */
export function describeMessage(message: AnyMessage): { role: string; text: string } {
  const body = "parts" in message ? message.parts : message.content
  const text = typeof body === "string" ? body : body.map((part) => (part?.type === "text" ? part.text : "")).join("")
  return { role: message.role, text }
}

/** Turns UI messages into a model's, and attaches the images to the last user message. */
export async function toModelMessages(
  messages: readonly AnyMessage[],
  images: readonly (ImageSource & { readonly filename?: string })[],
): Promise<ModelMessage[]> {
  const convert = async (message: AnyMessage) =>
    "parts" in message
      ? (await import("../values/ai-functions.ts")).convertToModelMessages([message], {
          ignoreIncompleteToolCalls: true,
        })
      : [message]
  const converted = (await Promise.all(messages.map(convert))).flat()
  if (images.length === 0) return converted

  const files = images.map(
    ({ url, mediaType, filename }) =>
      ({ type: "file", data: url as string, mediaType, ...(filename && { filename }) }) as const,
  )
  const index = converted.findLastIndex(({ role }) => role === "user")
  const last = converted[index]
  if (last?.role !== "user") return [...converted, { role: "user", content: files }]
  const parts =
    typeof last.content !== "string"
      ? last.content
      : last.content
        ? [{ type: "text", text: last.content } as const]
        : []
  return converted.with(index, { ...last, content: [...parts, ...files] })
}
