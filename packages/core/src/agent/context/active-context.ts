// The part of a conversation that a model is still sent. The full history stays in storage.
import type { ModelMessage } from "ai"

/** What a compaction leaves in place of older messages. It is JSON, and only the agent loop interprets it. */
export interface ContextState {
  /** Replaces every message before `ActiveContext.messages`. */
  readonly summary?: string | undefined
  /** Summarized messages that are still sent: the leading system messages, and a request that was still open. */
  readonly pinned?: readonly ModelMessage[] | undefined
  /** The tool results in this many messages after the summary are trimmed. */
  readonly trimmedCount: number
  /** This many messages after the summary are sent without provider state, which a provider has rejected. */
  readonly portableCount?: number | undefined
  /** The same for files. */
  readonly filelessCount?: number | undefined
  /** The context windows that were inferred from overflow errors, in tokens by model id. */
  readonly inferredWindows?: Readonly<Record<string, number>> | undefined
}

/** The state of the latest compaction, and the messages that its summary does not replace. */
export interface ActiveContext {
  readonly state?: ContextState | undefined
  readonly messages: readonly ModelMessage[]
}

/**
 * The outcome of a compaction step. Its counts index one array: the messages of the `ActiveContext` that the agent
 * was given, its initial messages, and then `listMessages(rounds)`. Each compaction supersedes the earlier ones.
 */
export interface Compaction {
  readonly state: ContextState
  /** How many leading messages `state.summary` replaces. */
  readonly summarizedCount: number
  /** How many messages there were. The compaction is valid only for a conversation that starts with all of them. */
  readonly messageCount: number
}

type CompactingTurn = Partial<Record<"compaction" | "contextRepair", Compaction | undefined>>

/** How a turn has changed the context, if it has. */
export const getCompaction = ({ compaction, contextRepair }: CompactingTurn) => compaction ?? contextRepair

/** The latest compaction among an agent's rounds, as `groupRounds` returns them. */
export const findLatestCompaction = (rounds: readonly { readonly turn: CompactingTurn }[]): Compaction | undefined =>
  rounds.map(({ turn }) => getCompaction(turn)).findLast(Boolean)
