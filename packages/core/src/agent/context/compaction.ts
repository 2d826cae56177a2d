// Decides when and how far a conversation is compacted. Each compaction frees much, so that the prefix changes rarely.
import type { ModelMessage } from "ai"
import { estimateMessageTokens, estimateTextTokens, estimateTokens } from "../history/tokens.ts"
import type { ContextState } from "./active-context.ts"
import { type PromptView, trimMessage } from "./PromptView.ts"

/** These are shares of the input budget. */
const TRIGGER_SHARE = 0.85
const TARGET_SHARE = 0.5
const SUMMARY_SHARE = 0.15
const MIN_FREED_SHARE = 0.05
const MAX_SUMMARY_TOKENS = 4000

/** `count` is an index in `PromptView.tail`: the messages before it are trimmed or summarized. */
export interface CompactionPlan {
  readonly type: "trim" | "summarize"
  readonly count: number
}

export const getSummaryTokenLimit = (inputBudget: number) =>
  Math.min(Math.floor(inputBudget * SUMMARY_SHARE), MAX_SUMMARY_TOKENS)

/**
 * The compaction that `view` needs, if one would help. `fixedTokens` are those of the instructions and the tools.
 * `budget` is the input budget, in estimated tokens.
 */
export function planCompaction(view: PromptView, fixedTokens: number, budget: number): CompactionPlan | undefined {
  const { head, tail, state } = view
  const totalTokens = fixedTokens + estimateTokens(head) + estimateTokens(tail)
  if (totalTokens <= budget * TRIGGER_SHARE) return undefined
  // The last user message, or the last turn with its results, is what the model must respond to.
  const maxCount = Math.max(tail.findLastIndex(isBoundary), 0)
  const [targetTokens, minFreedTokens] = [budget * TARGET_SHARE, budget * MIN_FREED_SHARE]

  let [trimmedCount, trimmedTokens] = [state.trimmedCount, totalTokens]
  for (; trimmedCount < maxCount && trimmedTokens > targetTokens; trimmedCount++) {
    const message = tail[trimmedCount]!
    trimmedTokens -= estimateMessageTokens(message) - estimateMessageTokens(trimMessage(message))
  }
  const trim = { type: "trim", count: trimmedCount } as const
  if (trimmedTokens <= targetTokens) return trim

  const count = findSummaryEnd(tail, maxCount, targetTokens - fixedTokens - getSummaryTokenLimit(budget))
  const freedTokens =
    estimateTokens(head) -
    estimateTextTokens(state.summary ?? "") +
    estimateTokens(tail.slice(0, count)) -
    estimateTokens(listPinnedMessages(view, count))
  const isProgress = count > 0 || listPinnedMessages(view, 0).length < (state.pinned?.length ?? 0)
  if (isProgress && freedTokens >= minFreedTokens) return { type: "summarize", count }
  return totalTokens - trimmedTokens >= minFreedTokens ? trim : undefined
}

/** A summary cannot end between a call and its result. */
export const isBoundary = ({ role }: ModelMessage) => role !== "tool"

/** The index from which the messages fit into `keptTokens`, at the start of an exchange if possible. */
function findSummaryEnd(tail: readonly ModelMessage[], maxCount: number, keptTokens: number): number {
  let [start, tokens] = [maxCount, estimateTokens(tail.slice(maxCount))]
  while (start > 0 && (tokens += estimateMessageTokens(tail[start - 1]!)) <= keptTokens) start--
  const userIndex = tail.findIndex(({ role }, index) => index >= start && role === "user")
  return userIndex >= 0
    ? userIndex
    : Math.max(
        tail.findIndex((message, index) => index >= start && isBoundary(message)),
        0,
      )
}

/** What stays beside a summary of `count` messages: the leading system messages, and a request that is still open. */
function listPinnedMessages({ state, tail, requestIndex }: PromptView, count: number): ModelMessage[] {
  const { pinned = [], summary } = state
  const leadingCount = summary === undefined ? tail.findIndex(({ role }) => role !== "system") : 0
  const system = [...pinned.filter(({ role }) => role === "system"), ...tail.slice(0, Math.min(leadingCount, count))]
  if (requestIndex >= count) return system
  return [...system, ...(requestIndex >= 0 ? [tail[requestIndex]!] : pinned.filter(({ role }) => role === "user"))]
}

/** The state in which `summary` replaces the first `count` messages of `view.tail`. */
export function applySummary(view: PromptView, count: number, summary: string): ContextState {
  const { trimmedCount, portableCount = 0, filelessCount = 0 } = view.state
  return {
    ...view.state,
    summary,
    pinned: listPinnedMessages(view, count),
    trimmedCount: Math.max(trimmedCount - count, 0),
    portableCount: Math.max(portableCount - count, 0) || undefined,
    filelessCount: Math.max(filelessCount - count, 0) || undefined,
  }
}
