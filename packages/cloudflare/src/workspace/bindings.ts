import { option, type OptionFields } from "#internal/core"
import { ConfigError, type Registrable, type WfSdkConfig } from "weft-sdk/engine"
import { createWfDb, type WfDb } from "weft-sdk/storage"
import { type D1Like, findEncryptionKeyProblems, findWorkspaceNameError } from "#internal/sql"
import type { Bucket } from "weft-sdk/documents"

/** What a Workflow instance is created with. Everything else about its run is in D1. */
export interface GraphWorkflowParams {
  readonly runId: string
  readonly workspace?: string | undefined
}

interface NewInstance {
  readonly id: string
  readonly params: GraphWorkflowParams
}

/** The part of a Workflow binding that Weft uses. */
export interface WorkflowBinding {
  createBatch(batch: { instances: NewInstance[] }): Promise<{ readonly created: readonly { readonly id: string }[] }>
  create(instance: NewInstance): Promise<unknown>
  deleteBatch(ids: string[]): Promise<{ readonly errors: readonly { readonly id: string; readonly message: string }[] }>
  get(id: string): Promise<{
    status(): Promise<{ readonly status: string }>
    sendEvent(event: { type: string; payload: unknown }): Promise<void>
  }>
}

/** The part of an R2 binding that Weft uses. */
export interface R2Like extends Bucket {
  list(options: {
    prefix: string
  }): Promise<{ readonly objects: readonly { readonly key: string }[]; readonly truncated: boolean }>
  delete(keys: string[]): Promise<void>
}

/** The bindings that Weft looks for in a Worker's `env`. */
export interface WeftEnv {
  /** Not needed if `resolveDb` selects the database. */
  readonly WF_DB?: D1Like
  readonly GRAPH_WORKFLOW: WorkflowBinding
  /** Needed for WebSockets. Without it, `run.events()` polls D1. */
  readonly RUN_ROOM?: { getByName(name: string): { fetch(url: string, init: RequestInit): Promise<Response> } }
  /** Needed only for values that are too large for a row. */
  readonly WF_BLOBS?: R2Like
  /** The secret that encrypts stored credentials: 32 bytes as base64. To rotate it, put the new key and a comma first. */
  readonly WF_ENCRYPTION_KEY?: string | undefined
  /** Not a binding: Weft sets it in the `ctx.env` of a run that has a workspace. */
  readonly WF_WORKSPACE?: string | undefined
}

/** A host's config, or a function that builds it from the Worker's `env`. */
export type ConfigSource<Env, TDeps = unknown> = WfSdkConfig<TDeps> | ((env: Env) => WfSdkConfig<TDeps>)

/** How a host with a database per tenant selects one. */
export interface TenancyOptions<Env> {
  /** Without it, all workspaces share `env.WF_DB`. */
  readonly resolveDb?: ((env: Env, workspace: string | undefined) => D1Like | undefined) | undefined
}

/** The options of the Workflow class, the client and the scheduled handler. Pass the same to each. */
export interface WorkerOptions<Env> extends TenancyOptions<Env> {
  /** The workflows, agents and tools that are written in code. */
  readonly definitions?: readonly Registrable<unknown>[] | undefined
}

export const WORKER_OPTIONS: OptionFields<WorkerOptions<unknown>> = {
  resolveDb: option.function,
  definitions: option.array,
}

export const createConfigError = (field: string, message: string) =>
  new ConfigError({ message, problems: [{ field, message }] })

const WRANGLER_KEYS = {
  WF_DB: "d1_databases",
  GRAPH_WORKFLOW: "workflows",
  RUN_ROOM: "durable_objects.bindings",
  WF_BLOBS: "r2_buckets",
}

export const formatBindingHint = (name: keyof typeof WRANGLER_KEYS) =>
  `Add the binding ${name} to "${WRANGLER_KEYS[name]}" in the Worker's wrangler config.`

export function getBinding<Name extends keyof typeof WRANGLER_KEYS>(env: WeftEnv, name: Name) {
  const found = env[name]
  if (!found) throw createConfigError(name, `env.${name} is missing. ${formatBindingHint(name)}`)
  return found as NonNullable<WeftEnv[Name]>
}

export function getEncryptionKeys({ WF_ENCRYPTION_KEY }: WeftEnv): string[] {
  const keys = WF_ENCRYPTION_KEY?.split(",")
  const [problem] = findEncryptionKeyProblems(keys, "env.WF_ENCRYPTION_KEY")
  if (problem) throw createConfigError("WF_ENCRYPTION_KEY", problem.message)
  return keys ?? []
}

/** The database of a workspace. One that `resolveDb` selects is its own; `WF_DB` is shared with the other workspaces. */
export interface WorkspaceDatabase {
  readonly db: WfDb
  readonly workspace: string | undefined
  readonly hasOwnDatabase: boolean
}

export function resolveDatabase<Env extends WeftEnv>(
  env: Env,
  workspace: string | undefined,
  { resolveDb }: TenancyOptions<Env>,
): WorkspaceDatabase {
  const nameError = workspace === undefined ? undefined : findWorkspaceNameError(workspace)
  if (nameError) throw nameError
  const d1 = resolveDb ? resolveDb(env, workspace) : getBinding(env, "WF_DB")
  if (typeof d1?.batch === "function") return { db: createWfDb(d1), workspace, hasOwnDatabase: resolveDb !== undefined }
  if (!resolveDb) throw createConfigError("WF_DB", `env.WF_DB is not a D1 database. ${formatBindingHint("WF_DB")}`)
  const target = workspace === undefined ? "runs without a workspace" : `the workspace "${workspace}"`
  throw createConfigError("resolveDb", `resolveDb returned no D1 database for ${target}.`)
}
