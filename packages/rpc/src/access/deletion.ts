import * as Effect from "effect/Effect"
import { deleteRuns } from "#internal/sql"
import type { Caller } from "./Caller.ts"

/** Deletes the runs that match `requested` and the caller's `runFilter`. It fails at one that `authorize` rejects. */
export function deleteVisibleRuns(caller: Caller, requested: Readonly<Record<string, string | undefined>>) {
  const filter = { ...requested }
  for (const [key, bound] of Object.entries(caller.bounds ?? {})) {
    if (bound !== undefined && (filter[key] ??= bound) !== bound) return Effect.succeed(0)
  }
  const authorizeRoots = (ids: readonly string[]) =>
    Effect.forEach(caller.hasAuthorize ? ids : [], (id) => caller.findRun("delete", id))
  return deleteRuns(filter, authorizeRoots)
}
