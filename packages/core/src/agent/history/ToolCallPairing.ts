import type { ModelMessage, ToolCallPart, ToolResultPart } from "ai"
import { listParts, mapParts, type Part, withParts } from "./parts.ts"
import { type ProviderRules, toProviderToolName } from "./provider-rules.ts"

const UNFINISHED = { type: "error-text", value: "The call did not finish." } as const

interface OpenCall {
  readonly storedId: string
  readonly call: ToolCallPart
  result?: ToolResultPart
}

/** Gives each call an id and a name that the provider accepts, and exactly one result, directly after it. */
export class ToolCallPairing {
  readonly #rules: ProviderRules
  readonly #usedIds = new Set<string>()
  #openCalls: OpenCall[] = []
  #approvalIds: string[] = []
  #approvals: Part[] = []
  #lastToolMessage: ModelMessage | undefined

  constructor(rules: ProviderRules) {
    this.#rules = rules
  }

  /** With `isOwn`, the model issued the ids itself, and its chat template may read them. */
  addCalls(message: ModelMessage, isOwn: boolean): ModelMessage {
    return mapParts(message, (part) => {
      if (part.type === "tool-approval-request") this.#approvalIds.push(part.approvalId)
      if (part.type !== "tool-call" || part.providerExecuted) return part
      const toolCallId = this.#claimId(part.toolCallId, isOwn)
      const toolName = toProviderToolName(part.toolName, this.#rules)
      const isSame = toolCallId === part.toolCallId && toolName === part.toolName
      const call = isSame ? part : { ...part, toolCallId, toolName }
      this.#openCalls.push({ storedId: part.toolCallId, call })
      return call
    })
  }

  /** A result without an open call is dropped, and so is a decision that no provider awaits. */
  addResults(message: ModelMessage): void {
    this.#lastToolMessage = message
    for (const part of listParts(message)) {
      if (part.type === "tool-approval-response" && this.#approvalIds.includes(part.approvalId))
        this.#approvals.push(part)
      if (part.type !== "tool-result") continue
      const open = this.#openCalls.find(({ storedId, result }) => storedId === part.toolCallId && !result)
      if (open) open.result = part
    }
  }

  /**
   * Returns the tool message for the open calls, if there are any. With `withdrawsApprovals`, the conversation has
   * continued without the provider's response to an approval, which would now make it execute the call, perhaps again.
   */
  closeCalls(withdrawsApprovals: boolean): ModelMessage | undefined {
    if (this.#openCalls.length + this.#approvalIds.length === 0) return (this.#lastToolMessage = undefined)
    const content: Part[] = this.#openCalls.map(({ call: { toolCallId, toolName }, result }) =>
      result?.toolCallId === toolCallId && result.toolName === toolName
        ? result
        : { type: "tool-result", output: UNFINISHED, ...result, toolCallId, toolName },
    )
    for (const part of this.#approvals) content.push(withdrawsApprovals ? ({ ...part, approved: false } as Part) : part)
    const stored = this.#lastToolMessage ?? { role: "tool", content: [] }
    this.#openCalls = []
    this.#approvalIds = []
    this.#approvals = []
    this.#lastToolMessage = undefined
    if (content.length === 0) return undefined
    const isSame = content.length === stored.content.length && content.every((part, i) => part === stored.content[i])
    return isSame ? stored : withParts(stored, content)
  }

  /** A replacement depends only on the earlier calls, so a longer conversation has the same prefix. */
  #claimId(storedId: string, isOwn: boolean): string {
    let id = storedId
    let isValid = this.#rules.callId.test(id) || (isOwn && this.#rules.ownCallId?.test(id))
    for (let index = this.#usedIds.size; !isValid || this.#usedIds.has(id); index++) {
      id = `call${index.toString(36).padStart(5, "0")}`
      isValid = true
    }
    this.#usedIds.add(id)
    return id
  }
}
