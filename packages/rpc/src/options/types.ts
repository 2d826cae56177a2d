import type { Async } from "#internal/core"
import type { Registrable, WfSdkConfig } from "weft-sdk/engine"
import type { WeftClient, WfDb } from "weft-sdk/storage"
import type { BlobClient } from "#internal/sql"
import type { ApiKey } from "#internal/sql/features"
import type { Authorize, CallerContext } from "../access/Caller.ts"

/**
 * An input field of the playgrounds. `subjectId`, `correlationId` and `actorId` set the run's identity; other keys
 * become prompt variables.
 */
export interface ToolContextField {
  readonly key: string
  readonly label: string
  readonly description?: string
  readonly placeholder?: string
  readonly required?: boolean
}

/** Describes what changed between the published graph or agent config and the next. */
export type Summarizer = (change: {
  readonly name: string
  readonly previous: unknown
  readonly next: unknown
  readonly env: unknown
  readonly workspace: string | undefined
}) => Async<{ readonly short: string; readonly long: string }>

/** The options that methods read. */
export interface MethodOptions {
  readonly config: WfSdkConfig
  readonly toolContextFields?: readonly ToolContextField[] | undefined
  /** The model that writes change summaries. The default is the first that is listed. */
  readonly summaryModelId?: string | undefined
  /** The model that judges eval rows. The default is the first that is listed. */
  readonly evalJudgeModelId?: string | undefined
  readonly summarizeChanges?: Summarizer | undefined
  readonly summarizeAgentChanges?: Summarizer | undefined
  /** Turns a run's trace id into a link. */
  readonly traceUrl?: ((traceId: string) => string | null) | undefined
}

/** Who may call a route. */
export interface AccessOptions<Ctx extends CallerContext = CallerContext> {
  /** Identifies the caller, or throws `UnauthorizedError`. `key` is the request's valid API key, if any. */
  resolveContext(
    req: Request,
    auth: { readonly key: (ApiKey & { readonly workspace: string | undefined }) | undefined },
  ): Async<Ctx>
  /** Authorizes access to single runs with their streams, waits and artifacts. Rejected runs are omitted from lists. */
  readonly authorize?: Authorize<Ctx> | undefined
  /** Responds with 401 to a request without an API key. */
  readonly requireKey?: boolean | undefined
  /** The default is 8 MiB, and 32 MiB for a chat. */
  readonly maxBodyBytes?: number | undefined
  /** Called with the cause of each 500, which the caller does not receive. The default writes to the console. */
  onError?(fault: { err: unknown; method: string | undefined; ctx?: Ctx | undefined; req: Request }): Async<void>
  /** Keeps a Worker alive until a call has ended, even if the caller disconnects. */
  waitUntil?(promise: Promise<unknown>): void
}

/** Who may call the RPC route, and how it behaves. */
export interface RouteOptions<Ctx extends CallerContext = CallerContext>
  extends AccessOptions<Ctx>, Omit<MethodOptions, "config"> {}

/** Resolves a request's workspace. Pass `runtime`, `resolveDb`, or both. */
export interface WorkspaceOptions<TDeps = unknown> {
  readonly config?: WfSdkConfig<TDeps> | undefined
  /** The workflows, agents and tools that are written in code. They are published with a workspace's first call. */
  readonly definitions?: readonly Registrable[] | undefined
  /** The workspace's database. Without `runtime`, runs are stored there for a worker to claim. */
  resolveDb?(req: Request): Async<WfDb>
  /** The workspace's Weft, which starts, signals and cancels its runs. With `resolveDb`, it must be on that database. */
  runtime?(req: Request): Async<WeftClient>
  /** Without `runtime`: the store for the workspace's values over 128 KiB. */
  resolveBlobs?(req: Request): Async<BlobClient>
  /** The `env` of model calls and listings. The default is the runtime's. */
  resolveEnv?(req: Request): unknown
}

/** The options of `createWfSdkHandlers`. */
export type HandlerOptions<TDeps = unknown, Ctx extends CallerContext = CallerContext> = WorkspaceOptions<TDeps> &
  RouteOptions<Ctx>
