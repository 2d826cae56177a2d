import * as Effect from "effect/Effect"
import type { Durable } from "../durable/Durable.ts"
import type { RunContext } from "../services/config.ts"
import type { CredentialLookup } from "../services/egress/credential.ts"
import type { Egress } from "../services/egress/egress.ts"
import type { EventBody } from "../services/events.ts"
import type { RunBlobs } from "../services/RunBlobs.ts"
import type { ToolRegistryEntry } from "../services/tool-entry.ts"
import type { HostError } from "../values/errors.ts"
import type { Session } from "./SessionCache.ts"
import type { UnknownCallIndex } from "./unknown-calls.ts"

/** What a request needs of its run. */
export interface Network {
  readonly runId: string
  readonly egress: Egress["Service"]
  /** Call it only inside a step. */
  readonly lookUpCredential: CredentialLookup
  readonly blobs: RunBlobs
}

/** All that a tool call needs of its run. */
export interface ToolCaller extends Network {
  readonly context: RunContext
  readonly durable: Pick<Durable["Service"], "step" | "getCorrections">
  readonly recorder?: { emit(event: EventBody): void }
  readonly unknownCalls?: UnknownCallIndex | undefined
  /** Whether a call has failed or a child run has ended. Until then, the run's own tree has no unknown call. */
  mayHaveUnknownCalls: boolean
  /** Whether a loop or an error route could call `toolId` again after the call at `key` has failed. */
  mayRepeatCall(key: string, toolId: string): boolean
  /** Throws a `NodeError` if the registry has no such tool. */
  getToolEntry(toolId: string): ToolRegistryEntry
  /** Call it only inside a step. */
  getSession(): Effect.Effect<Session, HostError>
  getIdempotencyKey(key: string): Effect.Effect<string>
}

/** The calls of `toolId` with an unknown outcome that a new call of it must not repeat. */
export function listUnknownCalls(
  { unknownCalls: index, mayHaveUnknownCalls }: ToolCaller,
  toolId: string,
  isByModel: boolean,
) {
  const includesOwnTree = index?.isDelegated || (isByModel && mayHaveUnknownCalls)
  return index && (includesOwnTree || index.isInThread) ? index.list(toolId, includesOwnTree) : Effect.succeed([])
}
