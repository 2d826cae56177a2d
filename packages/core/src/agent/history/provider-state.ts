// Reasoning, signatures, item ids and provider-executed calls are valid only for the model that produced them.
import type { ModelMessage } from "ai"
import * as Struct from "effect/Struct"
import { createTextPart, describeFile, formatResult, listParts, type Part } from "./parts.ts"
import type { ModelOrigin } from "./provider-rules.ts"
import { truncateText } from "./tokens.ts"

/** The key of `providerOptions` under which an assistant message records its `ModelOrigin`. It is never sent. */
export const ORIGIN_KEY = "weft"

export const getMessageOrigin = ({ providerOptions }: ModelMessage) =>
  providerOptions?.[ORIGIN_KEY] as ModelOrigin | undefined

export const isProviderCall = (part: Part) => part.type === "tool-call" && part.providerExecuted === true

/** Whether a part of an assistant message means the same to every model. */
export const isPortablePart = (part: Part) =>
  (part.type === "text" || (part.type === "tool-call" && !part.providerExecuted)) && !part.providerOptions

export const hasProviderState = (message: ModelMessage) =>
  message.role === "assistant" && !listParts(message).every(isPortablePart)

const MAX_RESULT_TOKENS = 1000

const portableForms = new WeakMap<ModelMessage, ModelMessage>()

/** A normalized assistant message with only text and the calls that Weft made. The provider's own calls become text. */
export const toPortableMessage = (message: ModelMessage): ModelMessage =>
  message.role === "assistant"
    ? portableForms.getOrInsertComputed(
        message,
        () => ({ role: "assistant", content: listParts(message).flatMap(toPortableParts) }) as ModelMessage,
      )
    : message

function toPortableParts(part: Part): Part[] {
  switch (part.type) {
    case "text":
      return part.text.trim() ? [createTextPart(part.text)] : []
    case "file":
      return [createTextPart(`[Generated a file ${describeFile(part)}]\n`)]
    case "tool-call":
      if (!part.providerExecuted) return [Struct.omit(part, ["providerOptions"])]
      return [createTextPart(`[Called "${part.toolName}" with ${JSON.stringify(part.input ?? {})}]\n`)]
    case "tool-result": {
      // A search result is mostly content that only its provider can decrypt.
      const text = formatResult(part.output).replace(/"encrypted_?content":"[^"]*",?/gi, "")
      return [createTextPart(`[Result of "${part.toolName}": ${truncateText(text, MAX_RESULT_TOKENS)}]\n`)]
    }
    default:
      return []
  }
}
