import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { type BudgetLedger, BudgetQueue, HostError, logError, type Spend } from "#internal/core"
import type { StorageError } from "../../db/errors.ts"
import type { Spender, StoredReservation } from "../../store/budget.ts"
import { RunStore } from "../../store/RunStore.ts"
import type { LeasedRun } from "./LeasedRun.ts"

const mapLedgerError = Effect.mapError((error: StorageError) => HostError.from("Reading the budget", error))

interface LedgerOptions extends Spender, Pick<BudgetLedger, "mayHaveCap"> {
  /** Stores what a call spent, and calls `done` once other calls can read that. */
  finalize(reservation: StoredReservation, spend: Spend, done: () => void): Effect.Effect<void>
  /** Outlasts a storage outage. A reservation whose answer was lost stays charged, as after a crash. */
  readonly retry?: <A>(operation: Effect.Effect<A, StorageError>) => Effect.Effect<A, StorageError>
}

function createLedger(runStore: RunStore["Service"], options: LedgerOptions): BudgetLedger {
  const queue = new BudgetQueue()
  const { retry = identity } = options
  return {
    queue,
    maxOutputTokens: options.budget?.maxOutputTokens,
    mayHaveCap: options.mayHaveCap,
    findCatalogueModel: (modelId) => runStore.findCatalogueModel(modelId),
    readModelOverrides: () => mapLedgerError(retry(runStore.readModelOverrides())),
    readBalances: () => mapLedgerError(retry(runStore.readBalances(options.budget))),
    reserve: Effect.fnUntraced(function* (estimate, month) {
      const reservation = yield* mapLedgerError(
        retry(Effect.suspend(() => runStore.reserveBudget(options, month, estimate))),
      )
      return (
        reservation && {
          finalize: (spend) => options.finalize(reservation, spend, queue.notifyRelease),
          finalizeNow: (spend) => mapLedgerError(retry(runStore.finalizeReservation(reservation, spend))),
        }
      )
    }),
  }
}

/** The ledger of a stored run: the budget that it shares with its tree, and its workspace's cap. */
export function createBudgetLedger(run: LeasedRun): BudgetLedger {
  const { runStore, fence, writer, claim } = run
  const { budget } = claim.run.settings
  return createLedger(runStore, {
    fence,
    retry: (operation) => run.retry(operation),
    budget,
    mayHaveCap: () => budget !== undefined || claim.hasCostCap || runStore.hasCostCap(),
    finalize: (reservation, spend, done) =>
      Effect.sync(() => {
        // Buffered, so that it commits in the same batch as the turn's journal entry.
        writer.add({ type: "finalizeReservation", reservation, spend })
        writer.afterNextWrite(done)
      }),
  })
}

/** The ledger of the workspace's cap, for model calls outside a stored run. */
export const createWorkspaceLedger = RunStore.useSync((runStore) =>
  createLedger(runStore, {
    mayHaveCap: () => true,
    finalize: (reservation, spend, done) =>
      Effect.catch(Effect.map(runStore.finalizeReservation(reservation, spend), done), ({ message }) =>
        logError(`A model call stays charged at its reservation. ${message}`),
      ),
  }),
)
