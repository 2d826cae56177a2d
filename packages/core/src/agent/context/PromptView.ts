import type { ModelMessage } from "ai"
import { createFileNote, mapFiles } from "../history/files.ts"
import { listFiles, normalizeMessage } from "../history/normalize.ts"
import { formatResult, listParts, mapParts, withParts } from "../history/parts.ts"
import { getMessageOrigin, hasProviderState, toPortableMessage } from "../history/provider-state.ts"
import { estimateTokens, truncateResults, truncateText } from "../history/tokens.ts"
import type { Compaction, ContextState } from "./active-context.ts"

/** Below the 1 MiB that OpenAI accepts in one string. */
const MAX_RESULT_TOKENS = 250_000
const MIN_RESULT_TOKENS = 64
/** The shares of the input budget that one tool result, and a summary written for a larger model, may take. */
const RESULT_SHARE = 0.5
const SUMMARY_SHARE = 0.25
const TRIMMED_RESULT_TOKENS = 60
const MAX_PROVIDER_RESULT_TOKENS = 1000

const SUMMARY_PREFACE = "[The earlier part of this conversation was replaced by this summary.]"

/** The messages that a model is sent under one `Compaction`, before they are prepared for its provider. */
export class PromptView {
  readonly state: ContextState
  readonly summarizedCount: number
  /** The pinned messages and the summary. */
  readonly head: readonly ModelMessage[]
  /** The messages after the summary. The counts in `state` index this array. */
  readonly tail: readonly ModelMessage[]
  /** The tokens that the instructions, the tools and the messages may take together. */
  readonly inputBudget: number
  readonly #untruncated: readonly ModelMessage[]

  constructor(
    conversation: readonly ModelMessage[],
    { state, summarizedCount }: Omit<Compaction, "messageCount">,
    inputBudget: number,
  ) {
    const { summary, pinned = [], trimmedCount, portableCount = 0, filelessCount = 0 } = state
    this.state = state
    this.summarizedCount = summarizedCount
    this.inputBudget = inputBudget
    const messages = pinned.map(normalizeMessage)
    if (summary !== undefined) {
      const content = `${SUMMARY_PREFACE}\n${truncateText(summary, inputBudget * SUMMARY_SHARE)}`
      const index = messages.filter(({ role }) => role === "system").length
      messages.splice(index, 0, normalizeMessage({ role: "user", content }))
    }
    this.head = filelessCount > 0 ? messages.map(removeFiles) : messages
    this.#untruncated = conversation.slice(summarizedCount).map((stored, index) => {
      let message = normalizeMessage(stored)
      if (index < portableCount) message = toPortableMessage(message)
      if (index < filelessCount) message = removeFiles(message)
      return index < trimmedCount ? trimMessage(message) : message
    })
    this.tail = this.#truncateTail(Math.min(MAX_RESULT_TOKENS, Math.floor(inputBudget * RESULT_SHARE)))
  }

  /** The index in `tail` of the last user message, or -1. */
  get requestIndex(): number {
    return this.tail.findLastIndex(({ role }) => role === "user")
  }

  /** The prompt. If it exceeds `maxTokens`, as the results of one turn's calls can, the longest results are truncated. */
  buildMessages(maxTokens: number): { readonly messages: ModelMessage[]; readonly warnings: string[] } {
    let { tail } = this
    const isTooLarge = () => maxTokens < Infinity && estimateTokens(this.head) + estimateTokens(tail) > maxTokens
    for (let limit = this.inputBudget * RESULT_SHARE; limit > MIN_RESULT_TOKENS && isTooLarge();) {
      limit = Math.floor(limit * 0.75)
      tail = this.#truncateTail(limit)
    }
    return { messages: [...this.head, ...tail], warnings: describeTruncation(this.#untruncated.at(-1), tail.at(-1)) }
  }

  /** The states to try, in order, after a provider has rejected the prompt. Each removes more than the one before. */
  listRepairedStates(): ContextState[] {
    const { state, tail, head, requestIndex } = this
    const portable = { ...state, portableCount: tail.length }
    const earlier = requestIndex < 0 ? [] : [...head, ...tail.slice(0, requestIndex)]
    const hasFiles = earlier.some((message) => listFiles(message).length > 0)
    return [
      ...(tail.some((message) => hasProviderState(message) || getMessageOrigin(message)) ? [portable] : []),
      ...(hasFiles && requestIndex > 0 ? [{ ...portable, filelessCount: requestIndex }] : []),
    ]
  }

  #truncateTail(maxResultTokens: number): ModelMessage[] {
    return this.#untruncated.map((message) => truncateResults(message, maxResultTokens))
  }
}

function describeTruncation(whole: ModelMessage | undefined, sent: ModelMessage | undefined): string[] {
  if (!whole || !sent || whole === sent) return []
  return listParts(sent).flatMap((part, index) => {
    const original = listParts(whole)[index]
    if (part === original || part.type !== "tool-result" || original?.type !== "tool-result") return []
    const [sentLength, length] = [formatResult(part.output).length, formatResult(original.output).length]
    return `The result of "${part.toolName}" (${part.toolCallId}) was truncated from ${length} to ${sentLength} characters.`
  })
}

const removeFiles = (message: ModelMessage) =>
  listFiles(message).length > 0 ? mapFiles(message, (file) => createFileNote(file, "a provider rejected it")) : message

const trimmedForms = new WeakMap<ModelMessage, ModelMessage>()

/** A normalized message with only the beginning and the end of each tool result, and without the files in them. */
export const trimMessage = (message: ModelMessage): ModelMessage =>
  trimmedForms.getOrInsertComputed(message, () => {
    if (message.role === "assistant") {
      // A provider's own results are valid only unchanged, so large ones become text.
      const results = listParts(message).filter(({ type }) => type === "tool-result")
      const isLarge = estimateTokens([withParts(message, results)]) > MAX_PROVIDER_RESULT_TOKENS
      return isLarge ? toPortableMessage(message) : message
    }
    const withoutFiles = mapParts(message, (part) =>
      part.type === "tool-result" && part.output.type === "content"
        ? { ...part, output: { type: "text", value: formatResult(part.output) } }
        : part,
    )
    return truncateResults(withoutFiles, TRIMMED_RESULT_TOKENS)
  })
