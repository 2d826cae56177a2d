import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { escapeControlCharacters, getErrorMessage, layerFromCheckedConfig, type RunServices } from "#internal/core"
import { StorageError } from "weft-sdk/storage"
import { Storage, type WorkspaceServices } from "#internal/sql"
import { observeQueries } from "../instance/InstanceQuota.ts"
import type { ConfigSource, WeftEnv, WorkerOptions } from "../workspace/bindings.ts"
import { layerCloudflare, resolveHostConfig } from "./layer.ts"

type Workspace = string | undefined

/** Of an invocation's 1,000 D1 queries. The rest is for the tasks in flight when this is reached, and for the host. */
const MAX_QUERIES = 850

/** One call of the scheduled handler: it runs tasks in their workspaces, and counts their queries and their failures. */
export class Sweep<Env extends WeftEnv, TDeps> {
  remainingQueries = MAX_QUERIES
  readonly #env: Env
  readonly #config: ConfigSource<Env, TDeps>
  readonly #options: WorkerOptions<Env>
  readonly #services = new Map<Workspace, Context.Context<WorkspaceServices>>()
  readonly #failures = new Set<string>()

  constructor(env: Env, config: ConfigSource<Env, TDeps>, options: WorkerOptions<Env>) {
    this.#env = env
    this.#config = config
    this.#options = options
  }

  /** Runs `task` with the stores and the dispatcher of `workspace`. One tenant's failure does not stop the others. */
  run<A>(workspace: Workspace, task: Effect.Effect<A, unknown, WorkspaceServices>): Effect.Effect<A | undefined> {
    return Effect.catchCause(
      Effect.suspend(() => Effect.provideContext(task, this.#openWorkspace(workspace))),
      (cause) =>
        Effect.sync(
          () => void this.#failures.add(`${workspace ?? "default"}: ${getErrorMessage(Cause.squash(cause))}`),
        ),
    )
  }

  /** Like `run`, and also with the host's config for `workspace`. */
  runWithHost<A>(workspace: Workspace, task: Effect.Effect<A, unknown, WorkspaceServices | RunServices>) {
    const { definitions } = this.#options
    const buildHost = () =>
      layerFromCheckedConfig(resolveHostConfig(this.#env, workspace, this.#config), { definitions })
    return this.run(workspace, Effect.provide(task, Layer.suspend(buildHost)))
  }

  /** Fails if any task has failed. */
  reportFailures(): Effect.Effect<void, StorageError> {
    const message = escapeControlCharacters(`The sweep failed for ${[...this.#failures].join("; ")}`)
    return this.#failures.size > 0 ? Effect.fail(new StorageError({ message })) : Effect.void
  }

  #openWorkspace(workspace: Workspace): Context.Context<WorkspaceServices> {
    return this.#services.getOrInsertComputed(workspace, () => {
      const layer = layerCloudflare(this.#env, { workspace, resolveDb: this.#options.resolveDb })
      const services = Effect.runSync(Effect.scoped(Layer.build(layer)))
      observeQueries(Context.get(services, Storage).database.driver, () => this.remainingQueries--)
      return services
    })
  }
}
