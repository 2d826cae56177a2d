import * as Effect from "effect/Effect"
import type * as pg from "pg"
import { getErrorMessage } from "#internal/core"
import { StorageError } from "weft-sdk/storage"
import { DEFAULT_SCHEMA, type PostgresWeftOptions } from "./options.ts"

const CONNECT_TIMEOUT_MS = 30_000

async function importPg(): Promise<Pick<typeof pg, "Pool" | "Client">> {
  // Inside `try`, a bundler treats the package as optional.
  try {
    return (await import("pg")).default
  } catch (thrown) {
    const fix = "Run `npm install pg`, and leave it out of an ESM bundle as an external package"
    throw new StorageError({
      message: `A PostgreSQL database requires the package pg. ${fix}. ${getErrorMessage(thrown)}`,
    })
  }
}

const getClientConfig = (url: string): pg.ClientConfig => ({
  connectionString: url.trim(),
  fallback_application_name: "weft",
  connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
  keepAlive: true,
  keepAliveInitialDelayMillis: 30_000,
})

/** The options with which another thread connects, or `undefined` if they include a function, which it cannot call. */
function cloneConfig(config: pg.ClientConfig): pg.ClientConfig | undefined {
  // A pool hides `password` and `ssl.key` from enumeration.
  const { connectionString, host, port, user, password, database, options, stream, ssl } = config
  const tls = typeof ssl === "object" ? { ...ssl, key: ssl.key } : ssl
  try {
    const cloned = structuredClone({
      connectionString,
      host,
      port,
      user,
      password,
      database,
      options,
      stream,
      ssl: tls,
    })
    return { ...cloned, fallback_application_name: "weft" }
  } catch {
    return undefined
  }
}

/** Returns the pool, which lasts until the scope closes unless it is the host's, and the name to show for it. */
export const openPool = Effect.fnUntraced(function* (options: PostgresWeftOptions<unknown>) {
  const { database, schema = DEFAULT_SCHEMA, listen = true } = options
  const { Pool, Client } = yield* Effect.tryPromise({ try: importPg, catch: (error) => error as StorageError })
  const config = typeof database === "string" ? getClientConfig(database) : (database as pg.Pool).options
  const listenConfig = typeof listen === "string" ? getClientConfig(listen) : config

  // An unescaped `/`, `?` or `#` in a password makes part of it look like the host, the port or the path.
  const isAmbiguous = (url: unknown) => typeof url === "string" && /:\/\/[^/?#]*[/?#][^=]*@/.test(url)
  const {
    host,
    port,
    database: databaseName,
  } = yield* Effect.try({
    try() {
      if (isAmbiguous(database) || isAmbiguous(listen)) throw new Error("ambiguous")
      return [new Client(config), new Client(listenConfig)][0]!
    },
    catch: () =>
      new StorageError({
        message:
          "The PostgreSQL URL is not valid. Percent-encode any of / ? # @ % in its password, and check the files that it names.",
      }),
  })

  const pool =
    typeof database === "string"
      ? yield* Effect.acquireRelease(
          // The pool discards an idle connection that fails, and emits an event that would otherwise end the process.
          Effect.sync(() => new Pool(config).on("error", () => {})),
          (pool) => Effect.promise(() => pool.end()),
        )
      : (database as pg.Pool)
  return {
    pool,
    name: `postgres://${host}:${port}/${databaseName} (schema ${schema})`,
    threadConfig: cloneConfig(config),
    createListenClient: listen ? () => new Client(listenConfig) : undefined,
  }
})
