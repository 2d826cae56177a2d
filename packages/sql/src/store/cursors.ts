import {
  type Entry,
  type EventBody,
  toAgentEvents,
  createNodeEndEvent,
  createNodeStartEvent,
  type ReducedStep,
  type RunEvent,
} from "#internal/core"

/**
 * Each epoch of a run has its own range of cursors. A listener may have seen events that a dead worker never
 * stored, and no later event may reuse their cursors.
 */
export const CURSORS_PER_EPOCH = 2 ** 30

export type TimedEvent = EventBody & { readonly ts: number }

export const isDelta = <E extends EventBody>(event: E): event is E & { type: "text" | "reasoning"; delta: string } =>
  event.type === "text" || event.type === "reasoning"

/** Text takes one cursor for each character. Deltas can then be merged for storage, and still be resumed at any one. */
export const getCursorSpan = (event: EventBody) => (isDelta(event) ? event.delta.length : 1)

export const getEntryCursorSpan = (entry: Entry) =>
  Math.max(
    toAgentEvents(entry).reduce((sum, event) => sum + getCursorSpan(event), 0),
    1,
  )

/** Assigns cursors to consecutive events, given the cursor of its last. */
export function assignCursors(
  events: readonly (EventBody & { readonly ts?: number })[],
  lastCursor: number,
  ts = 0,
): RunEvent[] {
  let cursor = events.reduce((cursor, event) => cursor - getCursorSpan(event), lastCursor)
  return events.map((event) => ({ ts, ...event, cursor: (cursor += getCursorSpan(event)) }))
}

/** What is left of an event for a reader who has reached `cursor`. */
export function sliceEventAfter(event: RunEvent, cursor: number): RunEvent | undefined {
  const unseen = event.cursor - cursor
  if (unseen <= 0) return undefined
  return isDelta(event) && unseen < event.delta.length ? { ...event, delta: event.delta.slice(-unseen) } : event
}

/** The events that a finished step's row stands for. */
export function createStepEvents(step: ReducedStep, isStartEmitted: boolean, cursor: number): RunEvent[] {
  const end = { ...createNodeEndEvent(step), ts: step.finishedAt ?? step.startedAt }
  return assignCursors(isStartEmitted ? [end] : [createNodeStartEvent(step), end], cursor, step.startedAt)
}
