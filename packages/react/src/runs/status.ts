import type { RunStatus } from "weft-sdk/client"

export const hasEnded = (status: RunStatus) => ["completed", "failed", "cancelled"].includes(status)

/** The poll interval of a run while no events are pushed. */
export const POLL_MS = 1500

/** Whether a run's status may still change. It is `null` for an unknown run, and `undefined` until it is loaded. */
export const needsPolling = (run: { readonly status: RunStatus } | null | undefined) =>
  run === undefined || (run !== null && !hasEnded(run.status))
