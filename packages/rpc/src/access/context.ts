import * as Effect from "effect/Effect"
import { InternalError, isRecord } from "#internal/core"
import { findWorkspaceNameError } from "#internal/sql"
import { UnauthorizedError } from "./errors.ts"

const isString = (value: unknown) => typeof value === "string"

/** The first field of `ctx` that would widen the caller's access, or mistake one user for another, if it were used. */
function describeInvalidField({ userId, scopes, additionalScopes, runFilter }: Record<string, unknown>) {
  if (!isString(userId ?? "")) return `userId must be a string, not ${typeof userId}.`
  for (const [name, value] of Object.entries({ scopes, additionalScopes })) {
    if (value !== undefined && !Array.isArray(value)) return `${name} must be an array of scopes.`
  }
  const filter = runFilter === undefined ? [] : Object.entries(runFilter ?? { runFilter: null })
  const [name] = filter.find(([name, value]) => !/^(subject|correlation|actor)Id$/.test(name) || !isString(value)) ?? []
  return name && `runFilter.${name} is invalid: only subjectId, correlationId and actorId are allowed, as strings.`
}

const FIELD_NAMES = ["userId", "scopes", "additionalScopes", "runFilter", "workspace"]
const normalizeName = (name: string) => name.toLowerCase().replace(/[_-]|s$/g, "")

const sortLetters = (name: string) => name.split("").toSorted().join("")

/** Whether `name` is `workspace` with letters swapped or one omitted. Ignoring it would merge all tenants. */
function isWorkspaceTypo(name: string): boolean {
  const expected = "workspace"
  const omissions = Array.from(expected, (_, index) => expected.slice(0, index) + expected.slice(index + 1))
  return sortLetters(name) === sortLetters(expected) || omissions.includes(name)
}

const isVariantOf = (known: string, name: string) =>
  normalizeName(known) === normalizeName(name) || (known === "workspace" && isWorkspaceTypo(name.toLowerCase()))

/** A context may have fields of the host's own, but a misspelt restriction would leave the caller unrestricted. */
function describeMisspeltField(ctx: Record<string, unknown>) {
  for (const name of Object.keys(ctx)) {
    const intended = FIELD_NAMES.find((known) => !(known in ctx) && isVariantOf(known, name))
    if (intended) return `the result has ${name} but no ${intended}. Rename it, or set ${intended} too.`
  }
  return undefined
}

/** Fails closed if `resolveContext` returned nothing, or a filter on a value that is undefined. */
export function checkContext(ctx: unknown) {
  if (!isRecord(ctx)) return Effect.fail(new UnauthorizedError())
  const description =
    describeMisspeltField(ctx) ??
    describeInvalidField(ctx) ??
    // A tenant that turned out to be undefined must not open the default workspace.
    ("workspace" in ctx ? findWorkspaceNameError(ctx.workspace)?.message : undefined)
  return description === undefined ? Effect.void : new InternalError({ message: `resolveContext: ${description}` })
}
