import type { LanguageModelV4StreamPart } from "@ai-sdk/provider"
import type { ModelMessage } from "ai"
import { tryDescribeUnsafeInteger } from "../../values/unsafe-integer.ts"

/** With a suffix, an id stays within the 40 characters that OpenAI accepts. */
const MAX_ID_STEM_LENGTH = 34

/**
 * Reads the tool calls of one response before the AI SDK does, which matches calls by id and rounds large integers.
 * Makes each id unique, and records the arguments that parsing would change.
 */
export class CallInspector {
  /** Why a call's arguments cannot be used, by the call's id. */
  readonly problems = new Map<string, string>()
  readonly #messages: readonly ModelMessage[]
  readonly #sharedIds: Set<string> | undefined
  #earlierIds: Set<string> | undefined
  /** The ids of this response, and the latest replacement of each. */
  readonly #replacements = new Map<string, string>()

  /** `sharedIds` are the ids of other agents whose calls appear in the same chat message. It is added to. */
  constructor(messages: readonly ModelMessage[], sharedIds: Set<string> | undefined) {
    this.#messages = messages
    this.#sharedIds = sharedIds
  }

  inspect(part: LanguageModelV4StreamPart): LanguageModelV4StreamPart {
    if (part.type === "tool-result" || part.type === "tool-approval-request")
      return { ...part, toolCallId: this.#replacements.get(part.toolCallId) ?? part.toolCallId }
    if (part.type !== "tool-call") return part
    const toolCallId = this.#claimId(part.toolCallId, part.providerExecuted === true)
    const problem = part.providerExecuted ? undefined : tryDescribeUnsafeInteger(part.input)
    if (problem) this.problems.set(toolCallId, problem)
    return { ...part, toolCallId }
  }

  #isEarlierId(id: string): boolean {
    // Most ids are new, and one scan shows that. A model that repeats its ids needs many lookups.
    if (!this.#earlierIds && !hasCall(this.#messages, id)) return false
    return (this.#earlierIds ??= new Set(this.#messages.flatMap(listCallIds))).has(id)
  }

  #claimId(given: string, isProviderExecuted: boolean): string {
    // A provider repeats the id of its own call when it reports the result in a later turn.
    const isTaken = (id: string) =>
      this.#replacements.has(id) || (!isProviderExecuted && (this.#sharedIds?.has(id) || this.#isEarlierId(id)))
    const stem = given || "call"
    let id = stem
    for (let suffix = 2; isTaken(id); suffix++) id = `${stem.slice(0, MAX_ID_STEM_LENGTH)}_${suffix}`
    this.#replacements.set(id, id).set(given, id)
    this.#sharedIds?.add(id)
    return id
  }
}

const listCallIds = ({ content }: ModelMessage) =>
  typeof content === "string" ? [] : content.flatMap((part) => (part.type === "tool-call" ? part.toolCallId : []))

const hasCall = (messages: readonly ModelMessage[], id: string) =>
  messages.some(
    ({ role, content }) =>
      role === "assistant" &&
      typeof content !== "string" &&
      content.some((part) => part.type === "tool-call" && part.toolCallId === id),
  )
