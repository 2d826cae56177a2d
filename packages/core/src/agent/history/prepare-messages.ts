import type { ModelMessage, TextPart } from "ai"
import * as Struct from "effect/Struct"
import { isBlobRef } from "../../values/blob-ref.ts"
import { createFileNote, findFileProblem, mapFiles, type NormalFile, readTextFile } from "./files.ts"
import { listFiles, normalizeMessage } from "./normalize.ts"
import { createTextPart, describeFile, formatResult, listParts, mapParts, type Part, withParts } from "./parts.ts"
import { getProviderRules, type ModelOrigin, type ProviderRules } from "./provider-rules.ts"
import { getMessageOrigin, hasProviderState, isProviderCall, ORIGIN_KEY, toPortableMessage } from "./provider-state.ts"
import { ToolCallPairing } from "./ToolCallPairing.ts"

/** The model that messages are prepared for. */
export interface MessageTarget extends ModelOrigin {
  /** False if the host lists the model as unable to read images. */
  readonly hasVision?: boolean | undefined
  /** Whether the request offers the provider-executed tool that a call of this name belongs to. */
  offersProviderTool(toolName: string): boolean
  /** The URLs of files that could not be downloaded. */
  readonly failedUrls?: ReadonlySet<string> | undefined
  /** Receives the note that replaces a file. */
  onOmission?(note: string): void
}

/**
 * Converts any stored messages to a prompt that `target` accepts. A longer conversation gets the same prefix.
 * The files of the last user message are sent even if the provider may reject them, since the answer depends on them.
 */
export function prepareMessages(stored: readonly ModelMessage[], target: MessageTarget): ModelMessage[] {
  const rules = getProviderRules(target)
  const messages = stored.map(normalizeMessage)
  const requestIndex = messages.findLastIndex(({ role }) => role === "user")
  const selectState = createStateSelector(messages, requestIndex, target, rules)
  const pairing = new ToolCallPairing(rules)
  const prepared: ModelMessage[] = []

  const adaptFiles = (message: ModelMessage, isRequest: boolean) =>
    listFiles(message).length > 0 ? mapFiles(message, (file) => adaptFile(file, isRequest, target, rules)) : message
  function closeCalls(isBeforeUser: boolean): void {
    const results = pairing.closeCalls(isBeforeUser)
    if (results) for (const message of adaptResults(results, rules)) appendMessage(prepared, message, rules)
  }

  for (const [index, message] of messages.entries()) {
    if (message.role === "tool") {
      pairing.addResults(adaptFiles(message, false))
    } else if (message.role === "assistant") {
      const selected = selectState(message, index)
      // Providers reject some of what their own models write, such as reasoning alone.
      if (!listParts(selected).some(hasContent)) continue
      closeCalls(false)
      appendMessage(prepared, pairing.addCalls(selected, isOwnMessage(message, target)), rules)
    } else {
      closeCalls(true)
      appendMessage(prepared, adaptFiles(message, index === requestIndex), rules)
    }
  }
  closeCalls(false)
  if (prepared.every(({ role }) => role === "system")) prepared.push(createUserMessage("(empty)"))
  return prepared
}

const createUserMessage = (text: string): ModelMessage => ({ role: "user", content: [createTextPart(text)] })

const hasContent = (part: Part) =>
  part.type === "text" ? part.text.trim() !== "" : part.type !== "reasoning" && part.type !== "reasoning-file"

function isOwnMessage(message: ModelMessage, { provider, modelId }: ModelOrigin): boolean {
  const origin = getMessageOrigin(message)
  return origin?.provider === provider && origin.modelId === modelId
}

/** Returns a function that keeps an assistant message's provider state if `target` can use it, and else removes it. */
function createStateSelector(
  messages: readonly ModelMessage[],
  requestIndex: number,
  target: MessageTarget,
  rules: ProviderRules,
) {
  const keptCallIds = new Set<string>()
  let answeredIds: Set<string> | undefined
  const isAnswered = (toolCallId: string) =>
    (answeredIds ??= new Set(
      messages
        .flatMap((message) => (message.role === "assistant" ? listParts(message) : []))
        .flatMap((part) =>
          part.type === "tool-result" || part.type === "tool-approval-request" ? part.toolCallId : [],
        ),
    )).has(toolCallId)

  /** A host's messages, and those of an earlier release, have no origin but the keys of their options. */
  function mayBeOwnMessage(parts: readonly Part[], isCurrent: boolean): boolean {
    const keys = parts.flatMap((part) => Object.keys(("providerOptions" in part && part.providerOptions) || {}))
    if (keys.length === 0) return isCurrent || rules.api === "unknown"
    return keys.some((key) => rules.optionKeys.includes(key) || target.provider.split(".")[0] === key)
  }

  function canKeepState(message: ModelMessage, isCurrent: boolean): boolean {
    const parts = listParts(message)
    if (!(getMessageOrigin(message) ? isOwnMessage(message, target) : mayBeOwnMessage(parts, isCurrent))) return false
    const callIds = parts.flatMap((part) => (part.type === "tool-call" && isProviderCall(part) ? part.toolCallId : []))
    const isComplete = parts.every((part) => {
      // Only Gemini reads the files that a model has generated.
      if (part.type === "file")
        return (rules.api === "google" || rules.api === "unknown") && (part as NormalFile).data.type === "data"
      if (part.type === "tool-result") return callIds.includes(part.toolCallId) || keptCallIds.has(part.toolCallId)
      if (part.type !== "tool-call" || !part.providerExecuted || isCurrent) return true
      return (
        isAnswered(part.toolCallId) && target.offersProviderTool(part.toolName) && !keptCallIds.has(part.toolCallId)
      )
    })
    if (isComplete) for (const id of callIds) keptCallIds.add(id)
    return isComplete
  }

  return (message: ModelMessage, index: number): ModelMessage => {
    if (!message.providerOptions && !hasProviderState(message)) return message
    if (hasProviderState(message) && !canKeepState(message, index > requestIndex)) return toPortableMessage(message)
    const kept = rules.api === "google" ? message : mapParts(message, (part) => (isBlankText(part) ? [] : part))
    if (!getMessageOrigin(kept)) return kept
    const providerOptions = Struct.omit(kept.providerOptions!, [ORIGIN_KEY])
    return { ...kept, providerOptions: Object.keys(providerOptions).length > 0 ? providerOptions : undefined }
  }
}

const isBlankText = (part: Part) => part.type === "text" && !hasContent(part)

function adaptFile(
  file: NormalFile,
  isRequest: boolean,
  target: MessageTarget,
  rules: ProviderRules,
): NormalFile | TextPart {
  const { data, mediaType } = file
  let problem = findFileProblem(file, rules, target.provider)
  const text = problem || (data.type === "text" && rules.api !== "unknown") ? readTextFile(file) : undefined
  if (text !== undefined) return createTextPart(`[A file ${describeFile(file)}:]\n${text}`)
  if (target.hasVision === false && mediaType.startsWith("image")) problem = "this model cannot read images"
  if (data.type === "url" && target.failedUrls?.has(data.url.href)) problem = "it could not be downloaded"
  if (isBlobRef(data)) problem = "it is no longer available"
  else if (!problem || isRequest) return file
  const note = createFileNote(file, problem)
  target.onOmission?.(note.text)
  return note
}

/** A tool message, and after it a user message with the files that `rules` do not allow in a result. */
function adaptResults(message: ModelMessage, rules: ProviderRules): ModelMessage[] {
  const movedParts: Part[] = []
  const adapted = mapParts(message, (part) => {
    if (part.type !== "tool-result" || part.output.type !== "content") return part
    if (rules.hasFilesInResults && rules.api !== "google") return part
    const files = part.output.value.filter((item) => item.type === "file")
    const text = formatResult(part.output) || "(empty)"
    // Google's client sends one function response for each text part, and the API requires exactly one.
    if (rules.hasFilesInResults)
      return { ...part, output: { type: "content", value: [createTextPart(text), ...files] } }
    if (files.length > 0) movedParts.push(createTextPart(`[The files in the result of "${part.toolName}":]`), ...files)
    return { ...part, output: { type: "text", value: text } }
  })
  return movedParts.length > 0 ? [adapted, { role: "user", content: movedParts } as ModelMessage] : [adapted]
}

/** Appends a message, in the order of roles that `rules` require. */
function appendMessage(prepared: ModelMessage[], message: ModelMessage, rules: ProviderRules): void {
  const previous = prepared.at(-1)
  const isFirst = !previous || (prepared[0]!.role === "system" && prepared.every(({ role }) => role === "system"))
  if (message.role === "system") {
    // A system message with options is a control that the host has written for this provider.
    const isControl = rules.optionKeys.some((key) => message.providerOptions?.[key])
    if (!isControl && !message.content) return
    if (!isFirst && !isControl && rules.hasStrictOrder)
      return appendMessage(prepared, createUserMessage(`[System message] ${message.content}`), rules)
    if (previous?.role === "system" && !isControl && rules.hasAlternatingRoles) {
      prepared[prepared.length - 1] = { ...previous, content: `${previous.content}\n\n${message.content}` }
      return
    }
  } else if (rules.hasAlternatingRoles && previous?.role === message.role) {
    prepared[prepared.length - 1] = withParts(message, [...withSeparator(previous), ...listParts(message)])
    return
  } else if (message.role === "assistant" && isFirst && rules.hasStrictOrder) {
    prepared.push(createUserMessage("(The conversation starts.)"))
  } else if (message.role === "user" && previous?.role === "tool" && rules.requiresReplyToResults) {
    prepared.push({ role: "assistant", content: "(No reply.)" })
  }
  prepared.push(message)
}

/** Some clients join adjacent text parts with nothing between them. */
function withSeparator(message: ModelMessage): readonly Part[] {
  const parts = listParts(message)
  const last = parts.at(-1)
  return last?.type === "text" && !last.providerOptions ? parts.with(-1, createTextPart(`${last.text}\n\n`)) : parts
}
