import type { RunEvent, RunStatus, StoredError } from "#internal/core"
import type { Claim, Lease } from "./claim.ts"
import type { StoredRun } from "./StoredRun.ts"

/** A run's state. `hasResult` distinguishes a result of `undefined` from none. */
export interface RunState {
  readonly status: RunStatus
  readonly hasResult: boolean
  readonly output: unknown
  readonly failure: StoredError | undefined
  readonly failedItems: number
  /** Why a run that has not ended cannot go on, if a worker has said so. */
  readonly blockedReason?: string | null
}

export interface RunWatcher {
  onEvent?(event: RunEvent): void
  /** The run has a stored result, or has ended. */
  onSettled?(state: RunState): void
  /** The run has changed in a way that only the database knows. */
  onStale(): void
}

/** A run that this process is executing. */
export interface LocalRun {
  /** The events that watchers have received, and that may not be in the database yet. */
  unstoredEvents(): RunEvent[]
  /** No event after this cursor is in the database, unless `unstoredEvents` has it too. */
  readonly storedCursor: number
  /** Stores them if the run is in a thread, or they include streamed text. `done` is not called if the run is lost meanwhile. */
  flushReply(done: () => void): void
  readonly isSettled: boolean
  /** Set while its commit fails, when the database may be unable to store that too. */
  readonly stallReason: string | undefined
}

/** A lease on a run that is about to be inserted. Call `complete` exactly once, with the claim if it was inserted. */
export interface LeaseOffer extends Lease {
  complete(claim: Claim | undefined): void
}

/** One poll for all runs that this process watches and does not execute. */
export interface RunPoller {
  /** Calls `onChange` whenever the stored run may have changed. Returns the function that stops it. */
  watch(runId: string, onChange: () => void): () => void
}

interface Registry {
  /** Unset where watchers may share nothing, as on Cloudflare. Each then polls by itself. */
  poller?: RunPoller | undefined
  readonly localRuns: Map<string, LocalRun>
  readonly watchers: Map<string, Set<RunWatcher>>
  /** Set by a worker in this process: offers to execute a new run at once, so that it is inserted as already claimed. */
  offerLease?: ((run: StoredRun) => LeaseOffer | undefined) | undefined
}

/** Lets watchers in this process follow a run of one workspace without polling for it. */
export class LiveRuns {
  /** Shared by all workspaces of a database. */
  readonly registry: Registry
  readonly #keyPrefix: string

  constructor(registry: Registry = { localRuns: new Map(), watchers: new Map() }, keyPrefix = "") {
    this.registry = registry
    this.#keyPrefix = keyPrefix
  }

  forWorkspace(partition: string): LiveRuns {
    // The length keeps a crafted run id from naming a run of another workspace.
    return new LiveRuns(this.registry, `${partition.length}:${partition}`)
  }

  getLocalRun(runId: string): LocalRun | undefined {
    return this.registry.localRuns.get(this.#keyPrefix + runId)
  }

  /** Registers a run that this process is executing. Returns the function that removes it. */
  addLocalRun(runId: string, run: LocalRun): () => void {
    const [{ localRuns }, key] = [this.registry, this.#keyPrefix + runId]
    localRuns.set(key, run)
    this.markStale(runId)
    return () => {
      if (localRuns.get(key) === run) localRuns.delete(key)
      this.markStale(runId)
    }
  }

  /** Returns the function that stops watching. */
  watch(runId: string, watcher: RunWatcher): () => void {
    const key = this.#keyPrefix + runId
    const watchers = this.registry.watchers.get(key) ?? new Set()
    this.registry.watchers.set(key, watchers.add(watcher))
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.registry.watchers.delete(key)
    }
  }

  getWatchers(runId: string): ReadonlySet<RunWatcher> | undefined {
    return this.registry.watchers.get(this.#keyPrefix + runId)
  }

  /** `getWatchers` for a caller that asks after every step or delta. A set stays registered until it is empty. */
  bindWatchers(runId: string): () => ReadonlySet<RunWatcher> | undefined {
    const key = this.#keyPrefix + runId
    let watchers: Set<RunWatcher> | undefined
    return () => (watchers?.size ? watchers : (watchers = this.registry.watchers.get(key)))
  }

  markStale(runId: string): void {
    for (const watcher of this.getWatchers(runId) ?? []) watcher.onStale()
  }
}
