import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { getErrorMessage, type RunServices } from "#internal/core"
import {
  type BlobStore,
  EncryptionKeys,
  layerRunProgram,
  layerRetention,
  layerRunIndex,
  layerRunPoller,
  layerRuntime,
  layerStorage,
  ListedDefinitions,
  listPendingMigrations,
  markRunsWithoutCode,
  migrate,
  type MigrationSet,
  type Notifier,
  publishDefinitions,
  type SqlConnection,
  type SqlDriver,
  Worker,
  WorkerConfig,
  type Workspaces,
  type WorkspaceServices,
} from "#internal/sql"
import {
  type DefinitionError,
  type Host,
  layerDefinitions,
  type ModelProvider,
  type Registrable,
  type RequiredServices,
  type ToolRegistry,
} from "weft-sdk/engine"
import { StorageError } from "weft-sdk/storage"
import type { RuntimeOptions } from "./options.ts"

/** `Runs` and `Definitions` on a database. It requires the services of its definitions. */
export type DatabaseLayer<Definition extends Registrable<unknown>> = Layer.Layer<
  WorkspaceServices | Workspaces | ToolRegistry | Host | ModelProvider,
  StorageError | DefinitionError,
  RunServices | RequiredServices<Definition>
>

/** The services that a kind of database provides. */
export type PlatformLayer = Layer.Layer<SqlDriver | BlobStore | Notifier, StorageError>

/** Builds the runtime on `platform`, with a worker unless it is turned off. */
export function layerDatabase<Definition extends Registrable<unknown>>(
  platform: PlatformLayer,
  {
    worker = true,
    queue = "default",
    env,
    definitions = [],
    retention,
    encryptionKey = [],
  }: RuntimeOptions<Definition>,
): DatabaseLayer<Definition> {
  const workerOptions = worker === true ? {} : worker
  const takesQueue = workerOptions && workerOptions.takesQueue !== false
  const register = Effect.andThen(publishDefinitions(definitions), takesQueue ? markRunsWithoutCode : Effect.void)
  return Layer.mergeAll(
    layerRuntime,
    workerOptions ? Worker.layer(workerOptions) : Layer.empty,
    takesQueue ? layerRunIndex : Layer.empty,
    takesQueue && retention ? layerRetention(retention) : Layer.empty,
  ).pipe(
    Layer.provide(Layer.merge(Layer.effectDiscard(register), layerRunPoller)),
    Layer.provideMerge(layerStorage),
    Layer.provide(platform),
    Layer.provideMerge(
      Layer.mergeAll(
        layerDefinitions(definitions),
        layerRunProgram,
        Layer.succeed(ListedDefinitions, definitions),
        Layer.succeed(WorkerConfig, { queue, env }),
        Layer.succeed(EncryptionKeys, [encryptionKey].flat()),
      ),
    ),
  )
}

export const createOpenError = (databaseName: string, cause: unknown) =>
  new StorageError({ message: `The database "${databaseName}" cannot be used: ${getErrorMessage(cause)}` })

export const NOT_MIGRATED = "it has no up-to-date Weft tables. A worker creates them, so start one first."

/** A worker migrates the database. Any other process only checks that one has. */
export const prepareTables = (
  databaseName: string,
  driver: SqlConnection,
  { worker = true }: RuntimeOptions<unknown>,
  migrations?: MigrationSet,
) =>
  Effect.tryPromise({
    async try() {
      if (worker) await migrate(driver, migrations)
      else if ((await listPendingMigrations(driver, migrations)).length > 0) throw new Error(NOT_MIGRATED)
    },
    catch: (thrown) => createOpenError(databaseName, thrown),
  })
