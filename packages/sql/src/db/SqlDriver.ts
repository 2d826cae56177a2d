import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { getErrorMessage } from "#internal/core"
import { PreconditionFailedError, type StorageError, toStorageError } from "./errors.ts"
import { HostTransaction } from "./HostTransaction.ts"
import type { BatchOptions, BoundValue, Row, Statement, WfDb } from "./sql.ts"

/** The database. Its only transaction is an atomic batch, because D1 has no other. */
export class SqlDriver extends Context.Service<
  SqlDriver,
  {
    readonly db: WfDb
    /** Runs `statements` in one transaction, and returns the rows of each once it is durable. */
    batch(
      statements: readonly Statement<BoundValue>[],
      options: BatchOptions,
    ): Effect.Effect<Row[][], StorageError | PreconditionFailedError>
    /** Commits the pending batches without waiting for more. */
    flush(): void
  }
>()("weft/SqlDriver") {
  static readonly layer = (db: WfDb) =>
    Layer.succeed(SqlDriver, {
      db,
      batch: (statements, options) =>
        Effect.withFiber((fiber) => {
          const transaction = fiber.getRef(HostTransaction)
          const run = () => db.driver.batch(statements, transaction ? { ...options, transaction } : options)
          return Effect.tryPromise({ try: run, catch: toBatchError })
        }),
      flush: () => db.driver.flush?.(),
    })
}

const toBatchError = (thrown: unknown) =>
  getErrorMessage(thrown).includes("wf_guard_refused") ? new PreconditionFailedError() : toStorageError(thrown)
