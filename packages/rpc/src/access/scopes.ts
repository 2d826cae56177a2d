const RUN_SCOPES = [
  "runs:trigger",
  "runs:cancel",
  "runs:approve",
  "runs:inspect",
  "runs:send-input",
  "runs:stream",
] as const

/** Every scope that a key or `resolveContext` can grant. */
export const SCOPES = [
  ...RUN_SCOPES,
  "executions",
  "definitions:read",
  "definitions:edit",
  "definitions:admin",
  "keys:manage",
  "credentials:manage",
  "runs:delete",
  "feedback:submit",
  "feedback:review",
] as const
/** One permission of a caller or an API key. */
export type Scope = (typeof SCOPES)[number]

/** A key or a credential outlives its creator's session, and a deletion cannot be undone, so no caller has these by default. */
export const EXPLICIT_SCOPES = ["keys:manage", "credentials:manage", "runs:delete"] as const satisfies Scope[]

/** The scopes of a caller that has neither `scopes` nor a key. */
export const DEFAULT_SCOPES = SCOPES.filter((scope) => !EXPLICIT_SCOPES.some((explicit) => explicit === scope))

const IMPLIED: Partial<Record<Scope, readonly Scope[]>> = {
  executions: RUN_SCOPES,
  "definitions:admin": ["definitions:edit", "definitions:read", "keys:manage", "runs:delete"],
  "definitions:edit": ["definitions:read"],
  "feedback:review": ["feedback:submit"],
}

/** Adds the implied scopes to `names`, and drops unknown names. */
export const expandScopes = (names: readonly string[]): Scope[] =>
  SCOPES.filter((scope) =>
    names.some((name) => name === scope || IMPLIED[SCOPES.find((s) => s === name)!]?.includes(scope)),
  )
