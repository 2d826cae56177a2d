import * as Effect from "effect/Effect"
import type { Async } from "#internal/core"
import type { RunSummary } from "weft-sdk/storage"
import { createNotFoundError, type RunAccess } from "#internal/sql"
import { type ApiKey, type RunBounds, readSummaries } from "#internal/sql/features"
import { UnauthorizedError } from "./errors.ts"
import { callHook } from "./hooks.ts"
import { DEFAULT_SCOPES, expandScopes, type Scope, SCOPES } from "./scopes.ts"

/** The subject, correlation and actor ids of a run. */
export type Identity = RunBounds

/** The host's description of a caller. Add custom properties for `authorize` to read. */
export interface CallerContext {
  /** The tenant to which the call is confined. Omit it for the default workspace, or for that of the API key. */
  readonly workspace?: string
  /** Recorded as the author of edits and decisions, and as the `actorId` of runs. */
  readonly userId?: string | undefined
  /** Narrows the caller. Without it, and without a key, the caller has all scopes but `keys:manage` and `runs:delete`. */
  readonly scopes?: readonly Scope[] | undefined
  /** Adds to `scopes`, or to the default scopes without narrowing the caller. */
  readonly additionalScopes?: readonly Scope[] | undefined
  /** Set on every run that the caller starts. */
  readonly identity?: Omit<Identity, "actorId"> | undefined
  /** Hides all other runs, with their waits and metrics. Runs that the caller starts get the filter's values. */
  readonly runFilter?: RunBounds | undefined
}

/** The operation that a caller requests on a run. */
export type RunAction =
  | "start"
  | "inspect"
  | "stream"
  | "cancel"
  | "approve"
  | "send-input"
  | "retry"
  | "read-artifact"
  | "rate"
  | "delete"

/**
 * Decides whether a caller may perform an action on one run. Only `true` allows it. For `start`, `run` is not stored
 * yet, and its `workflowSlug` names the workflow.
 */
export type Authorize<Ctx> = (ctx: Ctx, action: RunAction, run: RunSummary) => Async<boolean>

const AUTHORIZE_CONCURRENCY = 8
const IDENTITY_FIELDS = ["subjectId", "correlationId", "actorId"] as const

/** A request's caller and its authorization checks. */
export class Caller {
  readonly userId: string | undefined
  readonly scopes: readonly Scope[]
  /** Whether a key or `scopes` restricts the caller. Only an unscoped caller may act as another user. */
  readonly isScoped: boolean
  readonly bounds: RunBounds | undefined
  readonly #context: CallerContext
  readonly #authorize: Authorize<CallerContext> | undefined

  constructor(context: CallerContext, key: ApiKey | undefined, authorize: Authorize<CallerContext> | undefined) {
    const { scopes, additionalScopes = [] } = context
    // A key is an explicit grant, so it replaces the default.
    const base = scopes ? expandScopes(scopes) : key ? SCOPES : DEFAULT_SCOPES
    const grants = [[...base, ...expandScopes(additionalScopes)], ...(key ? [expandScopes(key.scopes)] : [])]
    this.userId = context.userId ?? (key && `key:${key.id}`)
    this.scopes = SCOPES.filter((scope) => grants.every((granted) => granted.includes(scope)))
    this.isScoped = scopes !== undefined || key !== undefined
    this.bounds = context.runFilter
    this.#context = context
    this.#authorize = authorize
  }

  can(scope: Scope): boolean {
    return this.scopes.includes(scope)
  }

  /** Fails unless the caller has one of the scopes. */
  requireScope(scopes: readonly Scope[], operation: string): Effect.Effect<void, UnauthorizedError> {
    return scopes.some((scope) => this.can(scope))
      ? Effect.void
      : Effect.fail(new UnauthorizedError(`${operation} needs the scope ${scopes.join(" or ")}.`))
  }

  /** Fails if the caller has a `runFilter`, which an operation on the whole workspace would bypass. */
  requireNoRunFilter(operation: string): Effect.Effect<void, UnauthorizedError> {
    const message = `${operation} applies to the whole workspace, so a caller with a runFilter may not use it.`
    return this.bounds ? Effect.fail(new UnauthorizedError(message)) : Effect.void
  }

  /** Fails if a scoped caller has set any of these params. */
  rejectFields<P>(params: P, names: readonly (keyof P & string)[]): Effect.Effect<void, UnauthorizedError> {
    const name = this.isScoped ? names.find((name) => params[name] !== undefined) : undefined
    return name ? Effect.fail(new UnauthorizedError(`A caller with scopes may not set ${name}.`)) : Effect.void
  }

  /** Returns the identity of a run that the caller starts. The host's context overrides the requested values. */
  resolveIdentity(requested: Identity): Effect.Effect<Identity, UnauthorizedError> {
    const { bounds, userId } = this
    const { identity } = this.#context
    return Effect.as(this.rejectFields(requested, IDENTITY_FIELDS), {
      subjectId: bounds?.subjectId ?? identity?.subjectId ?? requested.subjectId,
      correlationId: bounds?.correlationId ?? identity?.correlationId ?? requested.correlationId,
      actorId: bounds?.actorId ?? requested.actorId ?? userId,
    })
  }

  /** Namespaces a scoped caller's idempotency keys and thread ids, so that it cannot guess another caller's. */
  scopeName(name: string | undefined): string | undefined {
    if (name === undefined || (!this.isScoped && !this.bounds)) return name
    const { subjectId, correlationId } = { ...this.#context.identity, ...this.bounds }
    return JSON.stringify([this.userId ?? this.bounds?.actorId, subjectId, correlationId, name])
  }

  /** Whether the host passed an `authorize` hook. Without one, a caller has the same access to every visible run. */
  get hasAuthorize(): boolean {
    return this.#authorize !== undefined
  }

  isAuthorized(action: RunAction, run: RunSummary) {
    const authorize = this.#authorize
    if (!authorize) return Effect.succeed(true)
    // A host in JavaScript may return anything.
    return Effect.map(
      callHook<unknown>("authorize", () => authorize(this.#context, action, run)),
      (result) => result === true,
    )
  }

  /** Returns the caller's read permissions for `run`. Each requires both its scope and approval from `authorize`. */
  getAccess(run: RunSummary) {
    const isPermitted = (action: "inspect" | "approve") =>
      this.can(`runs:${action}`)
        ? Effect.catchTag(this.isAuthorized(action, run), "UnauthorizedError", () => Effect.succeed(false))
        : Effect.succeed(false)
    return Effect.flatMap(isPermitted("inspect"), (canInspect) =>
      // An inspector reads all that an approver does.
      Effect.map(canInspect ? Effect.succeed(false) : isPermitted("approve"), (canApprove): RunAccess => ({
        canInspect,
        canApprove,
      })),
    )
  }

  /** Returns the visible runs among `runIds` by id, each with the caller's access to it. */
  getAccessById(runIds: readonly string[]) {
    const addAccess = (run: RunSummary) =>
      Effect.map(this.getAccess(run), (access) => [run.id, { run, access }] as const)
    return readSummaries([...new Set(runIds)], this.bounds).pipe(
      Effect.flatMap((runs) => Effect.forEach(runs, addAccess, { concurrency: AUTHORIZE_CONCURRENCY })),
      Effect.map((entries) => new Map(entries)),
    )
  }

  /** Filters runs to those for which `authorize` allows the action. */
  filterAuthorized(action: RunAction, runs: readonly RunSummary[]) {
    return Effect.filter(runs, (run) => this.isAuthorized(action, run), { concurrency: AUTHORIZE_CONCURRENCY })
  }

  /** Returns the visible runs among `runIds` for which `authorize` allows `action`, by id. */
  filterAuthorizedById(action: RunAction, runIds: readonly string[]) {
    return readSummaries([...new Set(runIds)], this.bounds).pipe(
      Effect.flatMap((runs) => this.filterAuthorized(action, runs)),
      Effect.map((runs) => new Map(runs.map((run) => [run.id, run]))),
    )
  }

  /** Returns the run, or `undefined` if it is not visible to the caller. Fails if `authorize` rejects the action. */
  findRun(action: RunAction, runId: string) {
    return findAuthorizedRun(this, action, runId)
  }

  /** Like `findRun`, but fails with `NotFoundError` if the run is not visible. */
  requireRun(action: RunAction, runId: string) {
    return Effect.flatMap(this.findRun(action, runId), (run) =>
      run ? Effect.succeed(run) : Effect.fail(createNotFoundError("run", runId)),
    )
  }
}

const findAuthorizedRun = Effect.fnUntraced(function* (
  caller: Pick<Caller, "bounds" | "filterAuthorized">,
  action: RunAction,
  runId: string,
) {
  const found = yield* readSummaries([runId], caller.bounds)
  const [run] = yield* caller.filterAuthorized(action, found)
  if (found.length > 0 && !run)
    return yield* Effect.fail(new UnauthorizedError(`"${action}" is not allowed on the run ${runId}.`))
  return run
})
