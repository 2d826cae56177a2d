import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { StorageError } from "./errors.ts"

/** A run that is about to be deleted. `instanceId` is its Workflow instance on Cloudflare, unless that is the first. */
export interface ErasedRun {
  readonly id: string
  readonly instanceId: string | null
}

/** Deletes the copies that a platform keeps outside rows and blobs. Each operation is idempotent. */
export interface Eraser {
  /** Called when `runs` have ended, before their rows are deleted. */
  eraseRuns?(runs: readonly ErasedRun[]): Effect.Effect<void, StorageError>
  /** Called last. Overwrites the bytes that deleted rows occupied. */
  readonly eraseFreeSpace?: Effect.Effect<void, StorageError>
}

export const Eraser = Context.Reference<Eraser>("weft/Eraser", { defaultValue: () => ({}) })
