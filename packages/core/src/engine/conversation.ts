import type { ModelMessage } from "ai"
import type { Entry } from "../durable/Journal.ts"
import { findNode, type Plan } from "../graph/plan.ts"
import type { EventBody } from "../services/events.ts"
import type { UnknownCall } from "../tools/unknown-calls.ts"
import { describeAsEntry } from "../agent/reconciled.ts"
import { groupRounds, listMessages, type Round, toMessages } from "../agent/transcript.ts"
import * as StepPath from "../values/StepPath.ts"
import { isRepeatedOpening } from "./state/RunThread.ts"

/** A run's conversation, from its journal: the messages of each top-level agent that an Output reads, tool results included. */
export const buildConversation = (plan: Plan, entries: readonly Entry[]): ModelMessage[] =>
  [...groupRounds(entries)].flatMap(([path, rounds]) =>
    StepPath.isTopLevel(path) && findNode(plan, path)?.isAnswer ? rounds.flatMap(toMessages) : [],
  )

/** What is stored of a run in a thread. */
export interface ThreadRunRecord {
  readonly plan: Plan
  readonly entries: readonly Entry[]
  /** Calls whose results are replaced by what is known of them now. */
  readonly unknownCalls: readonly UnknownCall[]
  /** The streamed events of a run that was interrupted. */
  readonly events: readonly EventBody[]
}

/** What the agents of a run have added to its thread. */
export interface AgentMessages {
  /** The first messages that a model has answered. If there are none, the user's message precedes `messages`. */
  readonly opening: readonly ModelMessage[] | undefined
  readonly messages: ModelMessage[]
}

/** The text of each turn that was streamed and never stored, by the path of its agent. */
function collectPartialReplies(events: readonly EventBody[], agents: ReadonlyMap<string, readonly Round[]>) {
  const replies = new Map<string, string>()
  for (const event of events) {
    if ((event.type !== "turn-start" && event.type !== "text") || agents.get(event.path)?.[event.turn]) continue
    replies.set(event.path, event.type === "text" ? (replies.get(event.path) ?? "") + event.delta : "")
  }
  return replies
}

/** The messages of the agents that use the thread, in the order in which they began. */
export function listAgentMessages({ plan, entries, unknownCalls, events }: ThreadRunRecord): AgentMessages {
  let agents = groupRounds(entries)
  const reconciledEntries = unknownCalls.flatMap((call) => describeAsEntry(agents, call) ?? [])
  if (reconciledEntries.length > 0) agents = groupRounds([...entries, ...reconciledEntries])
  const partialReplies = collectPartialReplies(events, agents)
  let opening: AgentMessages["opening"]
  const messages: ModelMessage[] = []
  for (const path of new Set([...agents.keys(), ...partialReplies.keys()])) {
    if (!StepPath.isTopLevel(path) || !findNode(plan, path)?.usesThread) continue
    const rounds = agents.get(path) ?? []
    const ownOpening = rounds[0]?.turn.opening
    if (!opening && messages.length === 0) opening = ownOpening
    else if (ownOpening && !isRepeatedOpening(ownOpening, opening)) messages.push(...ownOpening)
    messages.push(...listMessages(rounds))
    const text = partialReplies.get(path)
    if (text) messages.push({ role: "assistant", content: [{ type: "text", text }] })
  }
  return { opening, messages }
}
