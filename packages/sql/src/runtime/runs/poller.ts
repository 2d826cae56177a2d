import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import { Notifier, SETTLED_PREFIX } from "../../db/Notifier.ts"
import { RunStore } from "../../store/RunStore.ts"

export const POLL_MS = 200

interface WatchedRun {
  readonly listeners: Set<() => void>
  version?: string
}

const notifyListeners = (run: WatchedRun | undefined) => run?.listeners.forEach((listener) => listener())

/** Polls for all watchers of a long-lived process in one query, and makes none while there is no watcher. */
export const layerRunPoller = Layer.effectDiscard(
  Effect.gen(function* () {
    const [runStore, notifier] = [yield* RunStore, yield* Notifier]
    const runs = new Map<string, WatchedRun>()
    const hasWatchers = Latch.makeUnsafe()

    const watch = (runId: string, listener: () => void) => {
      const run = runs.getOrInsertComputed(runId, () => ({ listeners: new Set() }))
      run.listeners.add(listener)
      hasWatchers.openUnsafe()
      return () => {
        if (run.listeners.delete(listener) && run.listeners.size === 0) runs.delete(runId)
        if (runs.size === 0) hasWatchers.closeUnsafe()
      }
    }
    const poll = Effect.gen(function* () {
      const polled = [...runs]
      if (polled.length === 0) return
      const versions = yield* runStore.readRunVersions(polled.map(([id]) => id))
      for (const [id, run] of polled) {
        const version = versions.get(id) ?? "deleted"
        if (version !== run.version) notifyListeners(run)
        run.version = version
      }
    })
    const pollLoop = Effect.gen(function* () {
      // On PostgreSQL a subscription takes a connection, so a process that never watches has none.
      yield* hasWatchers.await
      yield* notifier.subscribe((ids) => {
        for (const id of ids) if (id.startsWith(SETTLED_PREFIX)) notifyListeners(runs.get(id.slice(1)))
      })
      return yield* Effect.forever(Effect.andThen(hasWatchers.await, Effect.delay(Effect.ignore(poll), POLL_MS)))
    })
    yield* Effect.forkScoped(Effect.scoped(pollLoop))

    const { registry } = runStore.live
    registry.poller = { watch }
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        registry.poller = undefined
        runs.forEach(notifyListeners)
      }),
    )
  }),
)
