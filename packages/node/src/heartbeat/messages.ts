import type { ClientConfig } from "pg"

/** How the thread opens a connection of its own. */
export type HeartbeatDatabase =
  | { readonly file: string }
  | { readonly config: ClientConfig; readonly quotedSchema: string }

/** A worker that has leases. Times are on the monotonic clock, which all threads of a process share. */
export interface Beat {
  readonly database: HeartbeatDatabase
  readonly leaseMs: number
  readonly intervalMs: number
  /** From this time on, the event loop counts as blocked. */
  readonly renewsFrom: number
  /** From this time on, it counts as hung. */
  readonly renewsUntil: number
}

/** Without `beat`, the worker has no lease left. */
export interface ToThread {
  readonly owner: string
  readonly beat: Beat | undefined
}

export const getProcessTimeMs = () => Number(process.hrtime.bigint()) / 1e6
