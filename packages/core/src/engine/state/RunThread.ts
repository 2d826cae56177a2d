import type { ModelMessage, UIMessage } from "ai"
import type { ActiveContext, Compaction } from "../../agent/context/active-context.ts"

/** By agent node: the handoffs that lead from the node's own agent to the one that answers. */
export type Handoffs = Readonly<Record<string, readonly string[]>>

/** What a run changes in its thread, besides adding messages. */
export interface ThreadUpdate {
  /** Its counts index the messages of `ThreadView.context`, followed by those of the run. */
  readonly compaction?: Compaction | undefined
  readonly handoffs: Handoffs
}

/** A thread as one of its runs reads it. */
export interface ThreadView {
  /** The conversation before the run. */
  readonly context: ActiveContext
  /** The blob refs in `context` that may be read. */
  readonly authorizedBlobKeys: readonly string[]
  /** The user's message, if it is not the run's input. */
  readonly message: Omit<UIMessage, "id"> | undefined
  readonly handoffs: Handoffs
  /** Is called again on replay. */
  save(update: ThreadUpdate): void
  /** Stores the messages that later turns are sent if no turn of this run is stored. */
  saveUnanswered(messages: readonly ModelMessage[]): void
}

/** Whether an agent's `opening` is what the run's first agent was sent, which a thread contains only once. */
export const isRepeatedOpening = (opening: readonly ModelMessage[], first: readonly ModelMessage[] | undefined) =>
  first !== undefined && JSON.stringify(opening) === JSON.stringify(first)

/** The thread of one run, which its agents extend one after another. */
export class RunThread {
  readonly view: ThreadView
  /** The context of the next agent that starts. */
  context: ActiveContext
  /** How many leading messages of the thread `context` omits, because a compaction in this run has summarized them. */
  summarizedCount = 0
  firstOpening: readonly ModelMessage[] | undefined
  activeAgentCount = 0
  /** False once agents have overlapped or failed: the stored messages of the run may then be in another order. */
  isInStoredOrder = true
  #update: ThreadUpdate

  constructor(view: ThreadView) {
    this.view = view
    this.context = view.context
    this.#update = { handoffs: view.handoffs }
  }

  saveCompaction(compaction: Compaction): void {
    if (!this.isInStoredOrder && compaction.summarizedCount > this.view.context.messages.length) return
    this.view.save((this.#update = { ...this.#update, compaction }))
  }

  saveHandoffs(nodeId: string, names: readonly string[]): void {
    this.view.save((this.#update = { ...this.#update, handoffs: { ...this.#update.handoffs, [nodeId]: names } }))
  }
}
