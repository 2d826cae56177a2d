import type { ResultOf, Scope } from "weft-sdk/client"
import { useWfQuery } from "./hooks.ts"

/** Whether a caller has `scope` and no run filter, as run counts, eval reports, credentials and webhook paths require. */
export const hasWorkspaceScope = (caller: ResultOf<"getCaller"> | undefined, scope: Scope) =>
  !!caller && caller.scopes.includes(scope) && !caller.hasRunFilter

export const useHasWorkspaceScope = (scope: Scope) => hasWorkspaceScope(useWfQuery("getCaller", []).data, scope)
