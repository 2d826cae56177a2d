import type { UIMessageChunk } from "ai"
import { type EventBody, isLastEvent } from "#internal/core"
import { type ClientReply, listApprovals } from "./request.ts"

const unwrapEvent = (event: EventBody): EventBody => (event.type === "child-event" ? unwrapEvent(event.event) : event)

/**
 * After it has responded to an approval, a client adds the next response to the message that it has. This filters a
 * replay of the run down to what that message lacks: all that follows the approval, and newer states of its calls.
 */
export class Continuation {
  readonly #calls: ClientReply["calls"]
  readonly #approvalIds: ReadonlySet<string>
  readonly #startedPartIds = new Set<string>()
  #hasPassedApproval = false

  constructor(reply: ClientReply) {
    const approvals = [...listApprovals(reply, "approval-requested"), ...listApprovals(reply, "approval-responded")]
    this.#calls = reply.calls
    this.#approvalIds = new Set(approvals.map(({ id }) => id))
  }

  /** Those of the `chunks` of `event` that the client lacks. */
  filter(event: EventBody, chunks: readonly UIMessageChunk[]): UIMessageChunk[] {
    const inner = unwrapEvent(event)
    this.#hasPassedApproval ||= (inner.type === "wait-end" && this.#approvalIds.has(inner.waitId)) || isLastEvent(event)
    return chunks.filter((chunk) => this.#isMissing(chunk))
  }

  #isMissing(chunk: UIMessageChunk): boolean {
    if (chunk.type === "data-approval") return true
    if (chunk.type === "tool-approval-response") return !this.#isFinishedApproval(chunk.approvalId)
    if ("toolCallId" in chunk) {
      const call = this.#calls.get(chunk.toolCallId)
      if (!call) return true
      if (String(call.state).startsWith("output-") || chunk.type === "tool-input-available") return false
      return chunk.type !== "tool-approval-request" || chunk.approvalId !== call.approval?.id
    }
    if (!this.#hasPassedApproval) return false
    if (chunk.type === "text-start" || chunk.type === "reasoning-start") this.#startedPartIds.add(chunk.id)
    return !/^(text|reasoning)-(delta|end)$/.test(chunk.type) || this.#startedPartIds.has((chunk as { id: string }).id)
  }

  #isFinishedApproval(approvalId: string): boolean {
    return this.#calls
      .values()
      .some((call) => call.approval?.id === approvalId && String(call.state).startsWith("output-"))
  }
}
