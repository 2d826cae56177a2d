import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { DefinitionRef, RunError } from "#internal/core"
import type { Storage } from "./Store.ts"
import type { StorageError } from "../db/errors.ts"
import type { StoredRun } from "./StoredRun.ts"

/** The failure of an operation that the `AccessPolicy` rejects. */
export interface AccessDenied {
  readonly _tag: "UnauthorizedError"
  readonly message: string
}

/** A run without a parent that is about to be stored. */
export type ProposedRun = Omit<StoredRun, "workspace" | "input" | "requiredToolIds" | "keyPrefix" | "settings"> & {
  readonly settings: Pick<StoredRun["settings"], "context">
}

/** Decides what the current caller may start and publish. */
export interface AccessPolicy {
  /** With `requiresThreadOwner`, the run is stored only if its actor began its thread. */
  checkStart(
    run: ProposedRun,
  ): Effect.Effect<{ readonly requiresThreadOwner: boolean }, AccessDenied | StorageError | RunError, Storage>
  /** `references` are what a published graph or agent, or a trigger's assignment, will start later without the caller. */
  checkReferences(references: readonly DefinitionRef[]): Effect.Effect<void, AccessDenied | StorageError, Storage>
}

/** The policy of the host's own code. */
export const ALLOW_ALL: AccessPolicy = {
  checkStart: () => Effect.succeed({ requiresThreadOwner: false }),
  checkReferences: () => Effect.void,
}

/** The RPC route provides one for each request. Every start and every publication passes through it. */
export const AccessPolicy = Context.Reference<AccessPolicy>("weft/AccessPolicy", { defaultValue: () => ALLOW_ALL })

export const FOREIGN_THREAD: AccessDenied = {
  _tag: "UnauthorizedError",
  message: "threadId names a thread that belongs to another user.",
}
