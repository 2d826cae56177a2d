import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

export interface HeartbeatOptions {
  readonly owner: string
  readonly leaseMs: number
  /** How long the event loop may stay blocked before the leases are left to expire. */
  readonly maxBlockedMs: number
  /** Whether `owner` has a run or a callback. */
  readonly hasLeases: () => boolean
}

/**
 * Renews a worker's leases from outside its event loop while that is blocked, until the scope closes. Call the result
 * before host code runs under a new lease. A platform without threads has none.
 */
export const Heartbeat = Context.Reference<
  (options: HeartbeatOptions) => Effect.Effect<() => void, never, Scope.Scope>
>("weft/Heartbeat", { defaultValue: () => () => Effect.succeed(() => {}) })
