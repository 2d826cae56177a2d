import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { BlobStore, createDrizzleDb, Notifier, quoteIdentifier, SqlDriver } from "#internal/sql"
import type { Registrable } from "weft-sdk/engine"
import { layerHeartbeat } from "../heartbeat/layer.ts"
import { type DatabaseLayer, layerDatabase, prepareTables } from "../storage/layer.ts"
import { assertRuntimeOptions } from "../storage/options.ts"
import { createTableBlobStore } from "./blobs.ts"
import { makeDatabaseClock } from "./clock.ts"
import { getPostgresMigrations } from "./migrations.ts"
import { makePostgresNotifier } from "./notifier.ts"
import { DEFAULT_SCHEMA, POSTGRES_OPTIONS, type PostgresWeftOptions } from "./options.ts"
import { openPool } from "./pool.ts"
import { PostgresDriver } from "./PostgresDriver.ts"

/** `Runs` and `Definitions` on PostgreSQL, with a worker unless it is turned off. It requires the services of `definitions`. */
export function layerPostgres<Definition extends Registrable<unknown> = never>(
  options: PostgresWeftOptions<Definition>,
): DatabaseLayer<Definition> {
  assertRuntimeOptions("layerPostgres", options, POSTGRES_OPTIONS)
  return layerDatabase(Layer.unwrap(openPostgres(options)), options)
}

/** Connects to the database and prepares its tables, until the scope closes. */
export const openPostgres = Effect.fnUntraced(function* (options: PostgresWeftOptions<unknown>) {
  const { schema = DEFAULT_SCHEMA, blobs } = options
  const { pool, name, createListenClient, threadConfig } = yield* openPool(options)
  const driver = yield* Effect.acquireRelease(
    Effect.sync(() => new PostgresDriver(pool, schema)),
    (driver) => Effect.promise(() => driver.close()),
  )
  yield* prepareTables(name, driver, options, getPostgresMigrations(schema))
  const local = Context.get(yield* Layer.build(Layer.fresh(Notifier.layerLocal)), Notifier)
  return Layer.mergeAll(
    SqlDriver.layer(createDrizzleDb(driver)),
    blobs ? BlobStore.layer(blobs) : Layer.succeed(BlobStore, createTableBlobStore(driver)),
    Layer.succeed(
      Notifier,
      yield* makePostgresNotifier({ driver, channel: `weft_${schema}`, local, createClient: createListenClient }),
    ),
    layerHeartbeat(threadConfig && { config: threadConfig, quotedSchema: quoteIdentifier(schema) }),
    Layer.succeed(Clock.Clock, yield* makeDatabaseClock(driver)),
  )
})
