// Who asks for a change to a run, for its audit trail.
import { userInfo } from "node:os"

export const ATTRIBUTION_FLAGS = {
  reason: { value: "text", help: "Why, for the run's audit trail" },
  by: { value: "name", help: "Who asked (default: your user name)" },
} as const

/** A container may run with a user id that has no name. */
export function getUserName(): string {
  try {
    return userInfo().username
  } catch {
    return `uid ${process.getuid?.()}`
  }
}

export const getAttribution = ({ reason, by }: { reason?: string; by?: string }) => ({
  reason,
  requestedBy: by ?? getUserName(),
})
