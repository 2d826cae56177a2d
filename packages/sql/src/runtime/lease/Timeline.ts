import {
  createNodeStartEvent,
  type Entry,
  type EventBody,
  type PlanEdge,
  type RunEvent,
  type StepRecord,
  toAgentEvents,
} from "#internal/core"
import type { Change, Fence } from "../../store/changes.ts"
import type { KnownSteps } from "../../store/claim.ts"
import {
  assignCursors,
  createStepEvents,
  CURSORS_PER_EPOCH,
  getCursorSpan,
  getEntryCursorSpan,
  isDelta,
  type TimedEvent,
} from "../../store/cursors.ts"
import type { LiveRuns } from "../../store/LiveRuns.ts"
import type { ReplayIndexer } from "./ReplayIndexer.ts"

type DeltaEvent = Extract<EventBody, { delta: string }>

interface OpenStep {
  readonly step: StepRecord
  readonly via: readonly PlanEdge[]
  isStartEmitted: boolean
}

/** An uncommitted part of the timeline. With `mustBeStored`, watchers receive it only after its commit. */
type Item = { cursor: number; readonly mustBeStored: boolean } & (
  | { readonly event: TimedEvent; readonly opened?: OpenStep }
  | { readonly ended: OpenStep; readonly entry: Entry | undefined }
  | { readonly entry: Entry }
)

/** The writing end of a run's timeline: it numbers steps, entries and events, notifies watchers, and builds their changes. */
export class Timeline {
  /** The cursor of the last item that this execution has stored. */
  storedCursor: number | undefined
  readonly #getWatchers: ReturnType<LiveRuns["bindWatchers"]>
  readonly #time: () => number
  readonly #known: KnownSteps
  readonly #open = new Map<string, OpenStep>()
  readonly #pendingStarts = new Set<OpenStep>()
  readonly #indexer: ReplayIndexer | undefined
  #cursor: number
  #items: Item[] = []
  /** How many of the items watchers have received, and how many are in the batch that is being written. */
  #publishedCount = 0
  #writingCount = 0

  constructor(
    live: LiveRuns,
    { runId, epoch }: Fence,
    known: KnownSteps,
    time: () => number,
    indexer: ReplayIndexer | undefined,
  ) {
    this.#indexer = indexer
    this.#getWatchers = live.bindWatchers(runId)
    this.#cursor = epoch * CURSORS_PER_EPOCH
    this.#known = known
    this.#time = time
  }

  get unwrittenCount(): number {
    return this.#items.length - this.#writingCount
  }

  get hasUnwritten(): boolean {
    return this.unwrittenCount > 0
  }

  get hasListener(): boolean {
    for (const watcher of this.#getWatchers() ?? []) if (watcher.onEvent) return true
    return false
  }

  get hasUnstoredText(): boolean {
    return this.#items.some((item) => "event" in item && isDelta(item.event))
  }

  /** When the oldest running node whose start has not been emitted began. */
  get pendingStartTime(): number | undefined {
    return this.#pendingStarts.values().next().value?.step.startedAt
  }

  /** Returns false for a replayed start. A fast node's start is emitted with its end, which saves two writes. */
  started(step: StepRecord, via: readonly PlanEdge[]): boolean {
    const known = this.#known.size > 0 ? this.#known.get(step.path) : undefined
    if (known !== undefined) this.#known.delete(step.path)
    if (known === "ended") return false
    step.startedAt = known ?? step.startedAt
    const open = { step, via, isStartEmitted: known !== undefined }
    this.#open.set(step.path, open)
    if (!open.isStartEmitted) this.#pendingStarts.add(open)
    return !open.isStartEmitted
  }

  finished(step: StepRecord): void {
    const open = this.#open.get(step.path)
    if (open) this.#end(open, undefined)
  }

  append(entry: Entry): void {
    const open = this.#open.get(entry.key)
    if (open) {
      const { at: finishedAt, error } = entry
      const status = !error ? "completed" : error._tag === "AbandonedError" ? "cancelled" : "failed"
      // The row may be written before the driver has received the outcome, so it is finished here on its behalf.
      Object.assign(open.step, { status, finishedAt, error: error?.message })
      return this.#end(open, entry)
    }
    this.emitPendingStartEvents()
    this.#push({ entry, cursor: (this.#cursor += getEntryCursorSpan(entry)), mustBeStored: true })
    this.#indexer?.addRow(this.#cursor, entry.key)
  }

  emit(event: EventBody, mustBeStored = false): void {
    if (getCursorSpan(event) === 0) return
    this.emitPendingStartEvents()
    const [ts, cursor] = [this.#time(), (this.#cursor += getCursorSpan(event))]
    if (isDelta(event) && this.#extendLastDelta(event, cursor)) {
      const { type, path, turn, delta, answer } = event
      return this.#notifyWatchers({ type, path, turn, delta, answer, ts, cursor })
    }
    this.#push({ event: { ...event, ts }, cursor, mustBeStored })
  }

  /** Appends `event` to the last item if that is the same text, published and unwritten, so a delta retains no object. */
  #extendLastDelta(event: DeltaEvent, cursor: number): boolean {
    const last = this.#items.at(-1)
    if (!this.hasUnwritten || this.#publishedCount < this.#items.length) return false
    if (!last || !("event" in last) || !isSameText(last.event, event)) return false
    ;(last.event as { delta: string }).delta += event.delta
    last.cursor = cursor
    return true
  }

  #notifyWatchers(event: RunEvent): void {
    for (const watcher of this.#getWatchers() ?? []) watcher.onEvent?.(event)
  }

  /** Returns the changes that store the unwritten items. Call `stored` once they are committed. */
  takeChanges(): Change[] {
    const changes: Change[] = []
    let events: TimedEvent[] = []
    for (let i = this.#writingCount; i < this.#items.length; i++) {
      const item = this.#items[i]!
      const { cursor } = item
      if ("ended" in item) {
        const { step, via, isStartEmitted } = item.ended
        changes.push({ type: "putStep", step, via, isStartEmitted, cursor, entry: item.entry })
      } else if ("entry" in item) changes.push({ type: "appendEntry", cursor, entry: item.entry })
      else {
        // The row of a step that has ended since is in this batch too.
        if (item.opened && this.#open.get(item.opened.step.path) === item.opened)
          changes.push({ type: "putStep", ...item.opened })
        // The result is in the run's own row.
        events.push(item.event.type === "output" ? { type: "output", ts: item.event.ts } : item.event)
        if (i + 1 < this.#items.length && "event" in this.#items[i + 1]!) continue
        changes.push({ type: "appendEvents", cursor, events })
        events = []
      }
    }
    this.#writingCount = this.#items.length
    return changes
  }

  markStored(): void {
    this.#publishItems(this.#writingCount)
    this.storedCursor = this.#items[this.#writingCount - 1]?.cursor ?? this.storedCursor
    this.#items = this.#items.slice(this.#writingCount)
    this.#publishedCount -= this.#writingCount
    this.#writingCount = 0
  }

  /** The events that the next `takeChanges` will write. */
  listUnwrittenEvents(): RunEvent[] {
    return this.#items.slice(this.#writingCount).flatMap(listItemEvents)
  }

  listUnstoredEvents(): RunEvent[] {
    return this.#items.slice(0, this.#publishedCount).flatMap(listItemEvents)
  }

  #end(open: OpenStep, entry: Entry | undefined): void {
    this.#open.delete(open.step.path)
    this.#pendingStarts.delete(open)
    // An item's steps must not come before the start of their iteration.
    if (open.step.nodeKind === "trigger" && open.step.itemIndex === 0) this.emitPendingStartEvents()
    this.#push({
      ended: open,
      entry,
      cursor: (this.#cursor += open.isStartEmitted ? 1 : 2),
      mustBeStored: entry !== undefined,
    })
    this.#indexer?.addRow(this.#cursor, open.step.path)
  }

  /** Emits the start of every node that is still running. */
  emitPendingStartEvents(): void {
    if (this.#pendingStarts.size === 0) return
    for (const opened of this.#pendingStarts) {
      opened.isStartEmitted = true
      this.#push({
        event: { ...createNodeStartEvent(opened.step), ts: opened.step.startedAt },
        opened,
        cursor: ++this.#cursor,
        mustBeStored: false,
      })
    }
    this.#pendingStarts.clear()
  }

  #push(item: Item): void {
    this.#items.push(item)
    this.#publishItems(0)
  }

  /** Publishes every item to watchers up to the first that must be stored and is not. */
  #publishItems(storedCount: number): void {
    for (let item = this.#items[this.#publishedCount]; item; item = this.#items[this.#publishedCount]) {
      if (item.mustBeStored && this.#publishedCount >= storedCount) return
      this.#publishedCount++
      if (this.hasListener) for (const event of listItemEvents(item)) this.#notifyWatchers(event)
    }
  }
}

function listItemEvents(item: Item): RunEvent[] {
  if ("ended" in item) return createStepEvents(item.ended.step, item.ended.isStartEmitted, item.cursor)
  return "entry" in item
    ? assignCursors(toAgentEvents(item.entry), item.cursor, item.entry.at)
    : [{ ...item.event, cursor: item.cursor }]
}

const isSameText = (earlier: TimedEvent, event: DeltaEvent): earlier is TimedEvent & DeltaEvent =>
  isDelta(earlier) && earlier.type === event.type && earlier.path === event.path && earlier.turn === event.turn
