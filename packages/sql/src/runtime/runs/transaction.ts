import * as Effect from "effect/Effect"
import { InvalidRequestError } from "../../db/errors.ts"
import { HostTransaction } from "../../db/HostTransaction.ts"
import { Storage } from "../../store/Store.ts"
import { type StartRequest, startRun } from "./start.ts"

/** Where a start is stored. */
export interface TransactionOptions {
  /** A `pg` client with an open transaction. The run is stored, and executes, only if that commits. */
  readonly transaction?: object | undefined
}

/** `startRun`, with all its queries on the host's client: the host's other transactions may have all of a shared pool. */
export const startInTransaction = (request: StartRequest, { transaction }: TransactionOptions = {}) =>
  transaction === undefined
    ? startRun(request)
    : Effect.gen(function* () {
        if (!(yield* Storage).database.driver.hasRowLocks)
          return yield* new InvalidRequestError({
            message: "start: options.transaction requires a PostgreSQL database.",
          })
        return yield* Effect.provideService(startRun(request), HostTransaction, transaction)
      })
