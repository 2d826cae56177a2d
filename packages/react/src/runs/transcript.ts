import type { RunEvent } from "weft-sdk/client"
import type { CallReconciliation } from "./reconciliation.ts"

export interface ToolCall {
  readonly toolCallId: string
  readonly toolName: string
  readonly input?: unknown
  readonly output?: unknown
  readonly error?: string | undefined
  readonly reconciliation?: CallReconciliation | undefined
}

export interface Message {
  readonly role: string
  readonly text: string
}

/** One model turn, in the shape of an agent step's `meta.steps`. */
export interface Turn {
  readonly text?: string
  readonly reasoning?: string
  readonly toolCalls?: readonly ToolCall[]
  /** The model was interrupted before it had finished the turn. */
  readonly isUnfinished?: boolean
  /** Set if a fallback model took the turn. */
  readonly modelId?: string
  readonly sources?: readonly Extract<RunEvent, { type: "source" }>["source"][]
  readonly files?: readonly { readonly url: string; readonly mediaType: string }[]
  /** On the first turn in a thread: its summary, and an excerpt of its last messages. */
  readonly context?:
    | { readonly summary?: string; readonly omittedCount: number; readonly messages: readonly Message[] }
    | undefined
  readonly warnings?: readonly string[]
  /** Set if the turn compacted the context instead of replying. */
  readonly compaction?: {
    readonly summarizedCount: number
    readonly trimmedCount: number
    readonly summary?: string | undefined
  }
}

/** The turns so far of each agent, by its path. */
export type Transcripts = ReadonlyMap<string, readonly Turn[]>

export function withEvents(transcripts: Transcripts, events: readonly RunEvent[]): Transcripts {
  const next = new Map(transcripts)
  for (const event of events) {
    if (!("turn" in event)) continue
    const turns = [...(next.get(event.path) ?? [])]
    turns[event.turn] = reduceTurn(turns[event.turn] ?? {}, event)
    next.set(event.path, turns)
  }
  return next
}

function reduceTurn(turn: Turn, event: RunEvent): Turn {
  const { toolCalls = [] } = turn
  switch (event.type) {
    case "turn-start":
      return {}
    case "text":
    case "reasoning":
      return { ...turn, [event.type]: (turn[event.type] ?? "") + event.delta }
    case "source":
      return { ...turn, sources: [...(turn.sources ?? []), event.source] }
    case "file":
      return { ...turn, files: [...(turn.files ?? []), event] }
    case "compaction":
      return { compaction: event }
    case "tool-call":
      return { ...turn, toolCalls: [...toolCalls, event] }
    case "tool-result":
      return {
        ...turn,
        toolCalls: toolCalls.map((call) => (call.toolCallId === event.toolCallId ? { ...call, ...event } : call)),
      }
    default:
      return turn
  }
}
