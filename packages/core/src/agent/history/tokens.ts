// Estimates token counts without a tokenizer. They are a little high for English, and about right for JSON and CJK.
import type { ModelMessage, ToolResultPart } from "ai"
import { type NormalFile, readTextFile } from "./files.ts"
import { createTextPart, formatResult, listParts, mapParts, type Part } from "./parts.ts"

const ASCII_CHARS_PER_TOKEN = 3.5
const MESSAGE_TOKENS = 8
const PART_TOKENS = 8
/** A large image. A long PDF takes more, which the provider's usage or its overflow error then reveals. */
const FILE_TOKENS = 1500

export function estimateTextTokens(text: string): number {
  const asciiLength = /[\u0080-\uffff]/.test(text) ? text.replace(/[\u0080-\uffff]+/g, "").length : text.length
  return Math.ceil(asciiLength / ASCII_CHARS_PER_TOKEN) + text.length - asciiLength
}

function estimateFileTokens(file: NormalFile): number {
  const text = readTextFile(file)
  return text === undefined ? FILE_TOKENS : estimateTextTokens(text)
}

function estimatePartTokens(part: Part): number {
  if (part.type === "text" || part.type === "reasoning") return estimateTextTokens(part.text)
  if (part.type === "file") return estimateFileTokens(part as NormalFile)
  if (part.type !== "tool-call" && part.type !== "tool-result") return 0
  const nameTokens = PART_TOKENS + estimateTextTokens(part.toolName + part.toolCallId)
  if (part.type === "tool-call") return nameTokens + estimateTextTokens(JSON.stringify(part.input) ?? "")
  const files = part.output.type === "content" ? part.output.value.filter((item) => item.type === "file") : []
  const textTokens = estimateTextTokens(formatResult(part.output))
  return files.reduce((sum, file) => sum + estimateFileTokens(file), nameTokens + textTokens)
}

const tokenCounts = new WeakMap<ModelMessage, number>()

const countMessageTokens = (message: ModelMessage) =>
  listParts(message).reduce((sum, part) => sum + PART_TOKENS + estimatePartTokens(part), MESSAGE_TOKENS)

/** The tokens of a normalized message. */
export const estimateMessageTokens = (message: ModelMessage): number =>
  tokenCounts.getOrInsertComputed(message, countMessageTokens)

export const estimateTokens = (messages: readonly ModelMessage[]): number =>
  messages.reduce((sum, message) => sum + estimateMessageTokens(message), 0)

/** Removes the middle of a text that has more than `maxTokens`. */
export function truncateText(text: string, maxTokens: number): string {
  const tokens = estimateTextTokens(text)
  if (tokens <= maxTokens) return text
  const keptLength = Math.floor((text.length * maxTokens) / tokens)
  const tailLength = Math.floor(keptLength / 4)
  const [head, tail] = [text.slice(0, keptLength - tailLength), text.slice(text.length - tailLength)]
  return `${head}\n[${text.length - keptLength} characters are omitted.]\n${tail}`.toWellFormed()
}

const truncatedForms = new WeakMap<ModelMessage, { readonly maxTokens: number; readonly message: ModelMessage }>()

/** A normalized tool message in which the text of each result has at most `maxTokens`. */
export function truncateResults(message: ModelMessage, maxTokens: number): ModelMessage {
  if (message.role !== "tool" || estimateMessageTokens(message) <= maxTokens) return message
  const cached = truncatedForms.get(message)
  if (cached?.maxTokens === maxTokens) return cached.message
  const truncated = mapParts(message, (part) => (part.type === "tool-result" ? truncateResult(part, maxTokens) : part))
  truncatedForms.set(message, { maxTokens, message: truncated })
  return truncated
}

function truncateResult(part: ToolResultPart, maxTokens: number): ToolResultPart {
  const { output } = part
  const text = formatResult(output)
  const value = truncateText(text, maxTokens)
  if (value === text) return part
  if (output.type === "execution-denied") return { ...part, output: { ...output, reason: value } }
  if (output.type !== "content")
    return { ...part, output: { type: output.type.startsWith("error") ? "error-text" : "text", value } }
  const others = output.value.filter(({ type }) => type !== "text")
  return { ...part, output: { type: "content", value: [createTextPart(value), ...others] } }
}
