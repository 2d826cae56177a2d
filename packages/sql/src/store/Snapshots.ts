import * as Effect from "effect/Effect"
import { type CompiledGraph, compileStoredGraph, Manifest, newId, sha256 } from "#internal/core"
import { StorageError, toStorageError } from "../db/errors.ts"
import { DeferredParam, guard, type Param, sql, type Statement, withMerge } from "../db/sql.ts"
import { decodeGraphSnapshot, encodeGraphSnapshot } from "./graph-snapshot.ts"
import type { Store } from "./Store.ts"

type Snapshot = CompiledGraph | Manifest
/** Compiled snapshots by the hash of their text, for all workspaces. */
export type SnapshotCache = Map<string, Snapshot>

const MAX_CACHED_SNAPSHOTS = 256

const isEmpty = (snapshot: Snapshot) => snapshot instanceof Manifest && snapshot.entries.length === 0

const insertSnapshot = Effect.fnUntraced(function* (store: Store, hash: string, text: string) {
  // The prefix is unique, so that the pending blob deletion of an earlier row with this hash cannot delete this row's blob.
  const keyPrefix = `snapshots/${newId()}`
  const content = store.encodeText(text, keyPrefix)
  const isSpilled = content instanceof DeferredParam
  if (isSpilled && (yield* store.rows(sql`SELECT 1 FROM wf_snapshot WHERE hash = ${hash}`)).length > 0) return
  const inserted = yield* store.rows(
    sql`INSERT INTO wf_snapshot (hash, content) VALUES (${hash}, ${content}) ON CONFLICT DO NOTHING RETURNING hash`,
    {},
  )
  if (isSpilled && inserted.length === 0) yield* store.blobs.deleteByPrefix(keyPrefix)
})

const readSnapshot = Effect.fnUntraced(function* <S>(store: Store, hash: string, parse: (text: string) => S) {
  const [row] = yield* store.rows<{ content: string }>(sql`SELECT content FROM wf_snapshot WHERE hash = ${hash}`)
  if (!row)
    return yield* new StorageError({ permanent: true, message: `Snapshot ${hash} is missing from wf_snapshot.` })
  yield* store.loadOffloadedValues([row], "content")
  return yield* Effect.try({ try: () => parse(row.content), catch: toStorageError })
})

/** The graphs and manifests that runs were started with. Each is stored once in a workspace, and compiled once in a process. */
export class Snapshots {
  readonly #store: Store
  readonly #cache: SnapshotCache
  /** The snapshots that were in this workspace when they were last written or read. */
  readonly #hashes = new WeakMap<Snapshot, string>()
  readonly #storedHashes = new Set<string>()

  constructor(store: Store, cache: SnapshotCache) {
    this.#store = store
    this.#cache = cache
  }

  /** The hash for a run's row. The snapshot itself is stored first, if it may not be there yet. */
  getHash(snapshot: Snapshot): Param {
    return isEmpty(snapshot) ? null : (this.#hashes.get(snapshot) ?? new DeferredParam(this.#insert(snapshot, false)))
  }

  /** Guards that fail if another process has deleted one of `snapshots`, and that keep it until their batch commits. */
  buildGuards(...snapshots: Snapshot[]): Statement[] {
    return snapshots.flatMap((snapshot) => {
      const hash = this.getHash(snapshot)
      if (hash === null) return []
      const exists = guard(sql`EXISTS (SELECT 1 FROM wf_snapshot WHERE hash = ${hash} FOR KEY SHARE)`)
      return typeof hash === "string" ? withMerge("first", hash, exists) : exists
    })
  }

  /** Stores `snapshots` again, after a guard has failed. */
  restore(...snapshots: Snapshot[]): Effect.Effect<void, StorageError> {
    const missing = new Set(snapshots.filter((snapshot) => !isEmpty(snapshot)))
    return Effect.forEach(missing, (snapshot) => this.#insert(snapshot, true), { discard: true })
  }

  loadGraph(hash: string): Effect.Effect<CompiledGraph, StorageError> {
    return this.#load(hash, decodeGraphSnapshot)
  }

  loadManifest(hash: string | null): Effect.Effect<Manifest, StorageError> {
    if (hash === null) return Effect.succeed(Manifest.empty)
    return this.#load(hash, (text) => new Manifest(JSON.parse(text), compileStoredGraph))
  }

  #insert(snapshot: Snapshot, isForced: boolean): Effect.Effect<string, StorageError> {
    return Effect.gen({ self: this }, function* () {
      const text = snapshot instanceof Manifest ? JSON.stringify(snapshot.entries) : encodeGraphSnapshot(snapshot)
      const hash = (!isForced && this.#hashes.get(snapshot)) || (yield* Effect.promise(() => sha256(text)))
      if (isForced || !this.#storedHashes.has(hash)) yield* insertSnapshot(this.#store, hash, text)
      this.#addToCache(hash, snapshot)
      return hash
    })
  }

  #load<S extends Snapshot>(hash: string, parse: (text: string) => S): Effect.Effect<S, StorageError> {
    return Effect.suspend(() =>
      this.#cache.has(hash)
        ? Effect.succeed(this.#cache.get(hash) as S)
        : Effect.map(readSnapshot(this.#store, hash, parse), (snapshot) => this.#addToCache(hash, snapshot)),
    )
  }

  #addToCache<S extends Snapshot>(hash: string, snapshot: S): S {
    if (this.#cache.size >= MAX_CACHED_SNAPSHOTS) this.#cache.delete(this.#cache.keys().next().value!)
    if (this.#storedHashes.size >= MAX_CACHED_SNAPSHOTS) this.#storedHashes.clear()
    this.#cache.set(hash, snapshot)
    this.#storedHashes.add(hash)
    this.#hashes.set(snapshot, hash)
    return snapshot
  }
}
