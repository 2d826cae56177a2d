import { existsSync, mkdirSync } from "node:fs"
import { dirname, resolve } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { BlobStore, createDrizzleDb, Eraser, Notifier, SqlDriver } from "#internal/sql"
import type { Registrable } from "weft-sdk/engine"
import { LocalPath } from "../files/local-path.ts"
import { layerHeartbeat } from "../heartbeat/layer.ts"
import { createOpenError, type DatabaseLayer, layerDatabase, NOT_MIGRATED, prepareTables } from "../storage/layer.ts"
import { assertRuntimeOptions, type RuntimeOptions } from "../storage/options.ts"
import { fileBlobs, memoryBlobs } from "./blobs.ts"
import { createFileEraser } from "./erase.ts"
import { IN_MEMORY, SqliteDriver } from "./SqliteDriver.ts"
import type { ConnectionOptions } from "./SyncConnection.ts"

/** Where runs are kept, and whether this process executes them. */
export interface SqliteWeftOptions<Definition = Registrable> extends RuntimeOptions<Definition>, ConnectionOptions {
  /** The SQLite file. It may be the host's own. Large values go into a directory beside it, `<file>.blobs`. */
  readonly database: string
}

export const SQLITE_OPTIONS = {
  database: LocalPath,
  synchronous: Schema.optional(Schema.Literals(["full", "normal"])),
}

/** `Runs` and `Definitions` on a SQLite file, with a worker unless it is turned off. It requires the services of `definitions`. */
export function layerSqlite<Definition extends Registrable<unknown> = never>(
  options: SqliteWeftOptions<Definition>,
): DatabaseLayer<Definition> {
  assertRuntimeOptions("layerSqlite", options, SQLITE_OPTIONS)
  return layerDatabase(Layer.unwrap(openSqlite(options)), options)
}

/** Opens and prepares the file, until the scope closes. */
export const openSqlite = Effect.fnUntraced(function* (options: SqliteWeftOptions<unknown>) {
  const { database, worker = true, synchronous } = options
  const file = database === IN_MEMORY ? database : resolve(database)
  if (!worker && !existsSync(file)) return yield* createOpenError(database, NOT_MIGRATED)

  const open = () => {
    if (file !== IN_MEMORY) mkdirSync(dirname(file), { recursive: true })
    return new SqliteDriver(file, { synchronous })
  }
  const driver = yield* Effect.acquireRelease(
    Effect.try({ try: open, catch: (thrown) => createOpenError(database, thrown) }),
    (driver) => Effect.promise(() => driver.close()),
  )
  yield* prepareTables(database, driver, options)
  const blobs = file === IN_MEMORY ? memoryBlobs() : fileBlobs(`${file}.blobs`)
  return Layer.mergeAll(
    SqlDriver.layer(createDrizzleDb(driver)),
    BlobStore.layer(blobs),
    Notifier.layerLocal,
    Layer.succeed(Eraser, file === IN_MEMORY ? {} : createFileEraser(file)),
    layerHeartbeat(file === IN_MEMORY ? undefined : { file }),
  )
})
