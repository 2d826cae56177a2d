import type { FileUIPart, ModelMessage } from "ai"
import { type ActiveContext, type Compaction, getCompaction } from "../../../agent/context/active-context.ts"
import { listMessages, type Round, toMessages } from "../../../agent/transcript.ts"
import { isRepeatedOpening, type RunThread } from "../../state/RunThread.ts"
import { toUnansweredMessages } from "../../state/unanswered.ts"

const EMPTY_MESSAGE: ModelMessage = { role: "assistant", content: [] }

/** One agent's part in its run's thread. Its state is a function of the journal, so a replay rebuilds it. */
export class ThreadMember {
  /** The conversation as it was when the agent started. */
  context: ActiveContext
  /** The files of the user's message, unless the conversation has them already. */
  readonly attachments: readonly FileUIPart[]
  readonly #thread: RunThread
  readonly #summarizedCount: number
  readonly #rounds: Round[] = []
  #compaction: Compaction | undefined

  constructor(thread: RunThread) {
    this.#thread = thread
    this.#summarizedCount = thread.summarizedCount
    this.context = thread.context
    const parts = (!thread.firstOpening && thread.view.message?.parts) || []
    this.attachments = parts.filter((part) => part.type === "file")
    if (thread.activeAgentCount++ > 0) thread.isInStoredOrder = false
  }

  get #opening(): readonly ModelMessage[] {
    return this.#rounds[0]?.turn.opening ?? []
  }

  /** The messages before the agent's first turn that the thread does not have yet. */
  get #newOpening(): readonly ModelMessage[] {
    return isRepeatedOpening(this.#opening, this.#thread.firstOpening) ? [] : this.#opening
  }

  /** Whether no agent of the run has had a turn yet. */
  get isFirst(): boolean {
    return !this.#thread.firstOpening && this.#rounds.length === 0
  }

  saveUnanswered(opening: readonly ModelMessage[]): void {
    this.#thread.view.saveUnanswered(toUnansweredMessages(opening))
  }

  addRound(round: Round): void {
    this.#rounds.push(round)
    const compaction = getCompaction(round.turn)
    if (!compaction) return
    const { messages } = this.context
    const earlierCount = listMessages(this.#rounds).length - toMessages(round).length
    const expectedCount = compaction.messageCount - this.#opening.length - earlierCount
    if (expectedCount !== messages.length) return this.#resizeContext(expectedCount)

    const omittedCount = this.#opening.length - this.#newOpening.length
    const { summarizedCount: count } = compaction
    const summarizedCount = count > messages.length ? Math.max(messages.length, count - omittedCount) : count
    this.#compaction = { ...compaction, summarizedCount }
    this.#thread.saveCompaction({ ...compaction, summarizedCount: this.#summarizedCount + summarizedCount })
  }

  /** Passes the agent's messages on to those that start after it. */
  leave(hasSucceeded: boolean): void {
    const thread = this.#thread
    thread.activeAgentCount--
    thread.isInStoredOrder &&= hasSucceeded
    if (this.#rounds.length === 0) return
    const messages = [...thread.context.messages, ...this.#newOpening, ...listMessages(this.#rounds)]
    const compaction = thread.context === this.context ? this.#compaction : undefined
    const summarizedCount = compaction?.summarizedCount ?? 0
    thread.firstOpening ??= this.#opening
    thread.summarizedCount += summarizedCount
    thread.context = { state: compaction?.state ?? thread.context.state, messages: messages.slice(summarizedCount) }
  }

  /** An earlier run was deleted after a stored compaction, whose counts must still reach the agent's own messages. */
  #resizeContext(messageCount: number): void {
    const { state, messages } = this.context
    const offset = messages.length - messageCount
    this.context = {
      state,
      messages: Array.from({ length: messageCount }, (_, index) => messages[index + offset] ?? EMPTY_MESSAGE),
    }
  }
}
