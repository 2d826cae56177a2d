// The repairs that every provider needs. They are cached, because each turn sends the earlier messages again.
import type { ModelMessage } from "ai"
import { isRecord, mapChildren } from "../../values/json.ts"
import { mapFiles, type NormalFile, normalizeFile } from "./files.ts"
import { createTextPart, listParts, type Part, type ResultOutput, withParts } from "./parts.ts"

const EMPTY = "(empty)"

const PART_TYPES: Record<string, RegExp | undefined> = {
  system: /^text$/,
  user: /^(text|image|file)$/,
  assistant: /^(text|file|reasoning|reasoning-file|custom|tool-call|tool-result|tool-approval-request)$/,
  tool: /^(tool-result|tool-approval-response)$/,
}

const normalized = new WeakMap<ModelMessage, ModelMessage>()

/** A message with well-formed Unicode, and only the parts that its role allows, each in its one valid shape. */
export function normalizeMessage(message: ModelMessage): ModelMessage {
  // The instructions are a new message in each request, and an entry in a WeakMap costs more than this check.
  if (message.role === "system" && typeof message.content === "string")
    return { ...message, content: message.content.trim() ? message.content.toWellFormed() : "" }
  let result = normalized.get(message)
  if (result) return result
  result = buildNormalMessage(message)
  normalized.set(message, result).set(result, result)
  return result
}

function buildNormalMessage(message: ModelMessage): ModelMessage {
  const parts = (listParts(message) as readonly unknown[]).flatMap((part) =>
    isRecord(part) && PART_TYPES[message.role]?.test(String(part.type))
      ? (normalizePart(part, message.role) ?? [])
      : [],
  )
  if (message.role === "system")
    return { ...message, content: parts.map((part) => (part.type === "text" ? part.text : "")).join("\n") }
  return withParts(message, parts.length === 0 && message.role === "user" ? [createTextPart(EMPTY)] : parts)
}

function normalizePart(given: Record<string, unknown>, role: string): Part | undefined {
  if (given.type === "file" || given.type === "image") return normalizeFile(given)
  if (given.type === "reasoning-file") return given as unknown as Part
  const { output } = given
  const part = toWellFormed(given.type === "tool-result" ? { ...given, output: undefined } : given) as Part
  if (part.type === "text" || part.type === "reasoning") {
    if (typeof part.text !== "string") return undefined
    // Gemini may put its signature on an empty text part.
    const isSigned = role === "assistant" && Object.values(part.providerOptions ?? {}).some((o) => o?.thoughtSignature)
    return part.type === "reasoning" || part.text.trim() || isSigned ? part : undefined
  }
  if (part.type !== "tool-call" && part.type !== "tool-result") return part
  const names = { toolCallId: toText(part.toolCallId), toolName: toText(part.toolName) }
  if (part.type === "tool-result") return { ...part, ...names, output: normalizeOutput(output) }
  return { ...part, ...names, input: part.providerExecuted || isRecord(part.input) ? part.input : {} }
}

const toText = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""))

function normalizeOutput(output: unknown): ResultOutput {
  const { type, value } = isRecord(output) ? output : ({} as Record<string, unknown>)
  if (type === "content" && Array.isArray(value)) {
    const items = value.filter(isRecord).flatMap((item) => {
      if (item.type === "custom") return item
      return (item.type === "text" ? normalizePart(item, "tool") : normalizeFile(item)) ?? []
    })
    return (items.length > 0 ? { type, value: items } : { type: "text", value: EMPTY }) as ResultOutput
  }
  const valid = toWellFormed(output) as ResultOutput
  if (type === "text" || type === "error-text")
    return { ...valid, type, value: toText(value).trim() ? toText(value).toWellFormed() : EMPTY }
  if (type === "json" || type === "error-json") return value === undefined ? { type, value: null } : valid
  if (type === "execution-denied") return toText((output as { reason?: unknown }).reason).trim() ? valid : { type }
  return { type: "json", value: (valid ?? null) as never }
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === "string") return value.isWellFormed()
  if (typeof value !== "object" || value === null) return true
  if (Array.isArray(value)) return value.every(isWellFormed)
  for (const key in value) if (!key.isWellFormed() || !isWellFormed(value[key as never])) return false
  return true
}

/** JSON with a lone surrogate is invalid to a provider, and a string that was cut at any index may have one. */
function toWellFormed(value: unknown): unknown {
  if (isWellFormed(value)) return value
  if (typeof value === "string") return value.toWellFormed()
  const mapped = mapChildren(value, toWellFormed)
  if (!isRecord(mapped)) return mapped
  return Object.fromEntries(Object.entries(mapped).map(([key, child]) => [key.toWellFormed(), child]))
}

const NO_FILES: readonly NormalFile[] = []

/** The files of a normalized message. */
export const listFiles = (message: ModelMessage): readonly NormalFile[] =>
  mayHaveFiles(message) ? collectFiles(message) : NO_FILES

function mayHaveFiles({ content }: ModelMessage): boolean {
  if (typeof content === "string") return false
  for (const part of content)
    if (part.type === "file" || (part.type === "tool-result" && part.output.type === "content")) return true
  return false
}

function collectFiles(message: ModelMessage): NormalFile[] {
  const found: NormalFile[] = []
  mapFiles(message, (file) => (found.push(file), file))
  return found
}
