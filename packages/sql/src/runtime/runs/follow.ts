import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import { isFinal, isLastEvent, reviveError, type RunEvent, yieldToEventLoop } from "#internal/core"
import { createNotFoundError } from "../../db/errors.ts"
import { retryBounded, retryForever, retryTransientErrors } from "../../db/retry.ts"
import { sliceEventAfter } from "../../store/cursors.ts"
import { EVENT_PAGE_SIZE, readEvents } from "../../store/events.ts"
import { readState } from "../../store/inspect.ts"
import type { RunState, RunWatcher } from "../../store/LiveRuns.ts"
import { Storage } from "../../store/Store.ts"
import type { Sink } from "../feed/Feed.ts"
import { parseArtifactId, withArtifacts } from "../lease/artifacts.ts"
import { POLL_MS } from "./poller.ts"

const MAX_POLL_MS = 1000

/** Watches a run until the scope closes, wherever it executes. */
const watchRun = Effect.fnUntraced(function* (runId: string, watcher: RunWatcher, changed: Latch.Latch) {
  const { live } = yield* Storage
  const stop = live.watch(runId, watcher)
  let stopPolling: (() => void) | undefined
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      stop()
      stopPolling?.()
    }),
  )
  const markStale = () => watcher.onStale()
  return {
    /** Waits for `changed`. Without a shared poll, a run in another process counts as changed after `delayMs`. */
    awaitChange: (delayMs: number): Effect.Effect<void> => {
      const { poller } = live.registry
      if (live.getLocalRun(runId)) {
        stopPolling?.()
        stopPolling = undefined
      } else if (poller) stopPolling ??= poller.watch(runId, markStale)
      else return Effect.timeoutOrElse(changed.await, { duration: delayMs, orElse: () => Effect.sync(markStale) })
      return changed.await
    },
    /** A watcher outlasts a storage outage, unless its platform limits queries. */
    retry: <A, E, R>(read: Effect.Effect<A, E, R>) =>
      retryTransientErrors(read, (...args) => (live.registry.poller ? retryForever : retryBounded)(...args)),
  }
})

/** The run's output as soon as it has one, or its failure. */
export const awaitResult = Effect.fnUntraced(function* (runId: string) {
  const { live } = yield* Storage
  const changed = Latch.makeUnsafe()
  let state: RunState | undefined
  const onSettled = (settled: RunState) => {
    state = settled
    changed.openUnsafe()
  }
  const { awaitChange, retry } = yield* watchRun(runId, { onSettled, onStale: () => changed.openUnsafe() }, changed)

  for (let delay = POLL_MS; ; delay = Math.min(delay * 1.25, MAX_POLL_MS)) {
    changed.closeUnsafe()
    if (!state && live.getLocalRun(runId)?.isSettled !== false) {
      const stored = yield* retry(readState(runId))
      if (stored.hasResult || isFinal(stored.status)) state = stored
    }
    if (state) return state.hasResult ? state.output : yield* reviveError(state.failure!)
    yield* awaitChange(delay)
  }
}, Effect.scoped)

export interface FollowOptions {
  /** The cursor of the last event that was seen. */
  readonly cursor?: number | undefined
  /** With `false`, it returns the stored events and ends, without waiting for more. */
  readonly follow?: boolean | undefined
}

/** A run's events from a cursor to its end: first those that are stored, then each as it happens. */
export const feedEvents = Effect.fnUntraced(function* <E>(
  runId: string,
  { cursor = 0, follow = true }: FollowOptions,
  sink: Sink<RunEvent, E>,
) {
  const store = yield* Storage
  const changed = Latch.makeUnsafe()
  // What this process has shown but not stored, with what it shows from now on, leaves no gap after a read.
  const localRun = store.live.getLocalRun(runId)
  let bufferedEvents = localRun?.unstoredEvents() ?? []
  let isStale = !follow || !localRun || cursor < localRun.storedCursor
  /** `bufferedEvents` has all that is left of the run, which saves a read when its worker releases it. */
  let isBufferComplete = false
  let isOver = false
  /** The sink has had every event, so it takes the next one directly. */
  let isCaughtUp = false
  let delivery: Effect.Effect<void, E> | undefined

  function deliver(events: readonly RunEvent[]) {
    const batch: RunEvent[] = []
    for (const given of events) {
      const event = sliceEventAfter(given, cursor)
      if (!event) continue
      isOver ||= isLastEvent(event)
      batch.push(withArtifacts(runId, event))
    }
    if (batch.length === 0) return undefined
    cursor = batch.at(-1)!.cursor
    return sink(batch)
  }
  const wake = () => {
    isCaughtUp = false
    changed.openUnsafe()
  }
  const markStale = () => {
    isStale ||= !isBufferComplete
    wake()
  }
  function onEvent(event: RunEvent) {
    if (isCaughtUp) {
      try {
        delivery = deliver([event])
      } catch (thrown) {
        delivery = Effect.die(thrown)
      }
      if (delivery ?? isOver) wake()
    } else if (isLastEvent(event)) {
      bufferedEvents.push(event)
      isBufferComplete = !isStale
    } else if (bufferedEvents.push(event) > 20 * EVENT_PAGE_SIZE) {
      // A reader that has fallen far behind catches up from the database.
      bufferedEvents = store.live.getLocalRun(runId)?.unstoredEvents() ?? []
      markStale()
    }
  }
  const { awaitChange, retry } = yield* watchRun(runId, { onEvent, onStale: markStale }, changed)

  while (!isOver) {
    if (isStale) {
      isStale = false
      const read = readEvents(store, runId, cursor)
      const page = yield* follow ? retry(read) : read
      if (!page) return yield* createNotFoundError("run", runId)
      isStale ||= page.hasMore
      delivery = deliver(page.events)
      isOver = page.isLast || (!follow && !page.hasMore)
      cursor = page.next
    } else if (bufferedEvents.length > 0) delivery = deliver(bufferedEvents.splice(0))
    else {
      delivery = undefined
      changed.closeUnsafe()
      isCaughtUp = true
      yield* awaitChange(POLL_MS)
    }
    if (delivery) yield* delivery
    // SQLite reads synchronously.
    if (isStale && !isOver) yield* yieldToEventLoop
  }
}, Effect.scoped)

/** The content that an event referred to, with the run that it belongs to. */
export const readArtifact = Effect.fnUntraced(function* (id: string) {
  const store = yield* Storage
  const named = parseArtifactId(id)
  const page = named && (yield* readEvents(store, named.runId, named.cursor - 1))
  const event = page?.events[0]
  if (!named || event?.cursor !== named.cursor || !("output" in event))
    return yield* createNotFoundError("artifact", id)
  return { id, runId: named.runId, mediaType: "application/json", text: JSON.stringify(event.output ?? null) }
})
