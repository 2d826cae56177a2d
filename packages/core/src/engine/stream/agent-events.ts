import type { EventBody, RunEvent } from "../../services/events.ts"

/** A run whose timeline can be followed, such as a `RunHandle`. */
export interface EventSource {
  readonly id: string
  events(options?: {
    readonly cursor?: number | undefined
    readonly signal?: AbortSignal | undefined
  }): AsyncIterable<RunEvent>
}

const AGENT_EVENTS = [
  "turn-start",
  "text",
  "reasoning",
  "tool-call",
  "tool-result",
  "source",
  "file",
  "compaction",
  "usage",
  "retry",
  "wait",
  "wait-end",
  "child-event",
] as const

/** The text, calls and waits of a run's agents and of its children's. */
export type AgentEvent = Extract<RunEvent, { type: (typeof AGENT_EVENTS)[number] }>

const isAgentEvent = (event: EventBody): boolean =>
  event.type === "child-event" ? isAgentEvent(event.event) : (AGENT_EVENTS as readonly string[]).includes(event.type)

/** A run's agent events, from the start or from a cursor, until the run ends. */
export async function* subscribeAgentEvents(
  run: EventSource,
  options?: Parameters<EventSource["events"]>[0],
): AsyncGenerator<AgentEvent> {
  for await (const event of run.events(options)) if (isAgentEvent(event)) yield event as AgentEvent
}
