import * as Schema from "effect/Schema"
import { createPredicateSchema } from "#internal/core"
import type { BlobClient } from "#internal/sql"
import type { Registrable } from "weft-sdk/engine"
import type { RuntimeOptions } from "../storage/options.ts"

/** A `Pool` of the package `pg`. It is described here so that a host without `pg` needs none of its types. */
export interface PostgresPool {
  readonly totalCount: number
  connect(): Promise<unknown>
}

/** Which PostgreSQL database runs are kept in, and whether this process executes them. */
export interface PostgresWeftOptions<Definition = Registrable> extends RuntimeOptions<Definition> {
  /** A `postgres://` URL, or the host's own pool, which Weft does not end. */
  readonly database: string | PostgresPool
  /** The SQL schema of Weft's tables. The default is `weft`. */
  readonly schema?: string | undefined
  /** Where values over 128 KiB go. The default is a table. */
  readonly blobs?: BlobClient | undefined
  /** Behind a transaction-mode pooler: a direct URL on which the worker listens for wake-ups, or `false` to poll only. */
  readonly listen?: string | boolean | undefined
}

export const DEFAULT_SCHEMA = "weft"

export const isPostgresUrl = (value: unknown): value is string =>
  typeof value === "string" && /^\s*postgres(ql)?:\/\//i.test(value)

export const isPostgres = (database: unknown): database is string | PostgresPool =>
  isPostgresUrl(database) || (typeof database === "object" && database !== null && "totalCount" in database)

export const POSTGRES_OPTIONS = {
  database: createPredicateSchema("a postgres:// URL or a pg.Pool", isPostgres),
  schema: Schema.optional(
    createPredicateSchema(
      "up to 50 letters, digits and underscores",
      (name) => typeof name === "string" && /^[a-z_]\w{0,49}$/i.test(name),
    ),
  ),
  blobs: Schema.optional(
    createPredicateSchema("an object with the functions put, get and deleteByPrefix", (blobs) =>
      ["put", "get", "deleteByPrefix"].every(
        (name) => typeof (blobs as Record<string, unknown> | null)?.[name] === "function",
      ),
    ),
  ),
  listen: Schema.optional(
    createPredicateSchema(
      "a postgres:// URL or a boolean",
      (value) => typeof value === "boolean" || isPostgresUrl(value),
    ),
  ),
}
