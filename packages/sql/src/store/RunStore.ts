import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import type { BlobStore } from "../db/BlobStore.ts"
import type { Notifier } from "../db/Notifier.ts"
import type { SqlDriver } from "../db/SqlDriver.ts"
import { finalizeReservation, hasCostCap, readBalances, reserveBudget } from "./budget.ts"
import {
  claimCallbacks,
  deleteCallback,
  extendCallbackLease,
  hasExpiredCallbackLease,
  renewCallbackLeases,
  rescheduleCallback,
} from "./callbacks.ts"
import { findCatalogueModel } from "./catalogue-model.ts"
import { readModelOverrides } from "./model-overrides.ts"
import { claimRun } from "./claim.ts"
import { commitChanges } from "./commit.ts"
import { createRun, findByIdempotencyKey, isThreadOwner } from "./create-run.ts"
import { listDueWorkspaces, peekDueRuns, reserveDueRuns } from "./due-runs.ts"
import { recordStoppedUndo } from "./stopped-undo.ts"
import { loadFamily } from "./family.ts"
import { saveLateText } from "./late-text.ts"
import { listUnreadMessages, pollMessages, readInbox, resolveWait, sendMessage } from "./inbox.ts"
import {
  countRunsByRequiredTools,
  hasBlockedRuns,
  probeLeases,
  readLatestRunTime,
  releaseFailedClaim,
  renewLeases,
  renewUnlockedLeases,
  revokeLeases,
  rewindDueTimes,
  setBlockedReason,
  setStallReason,
} from "./leases.ts"
import { readRunVersions } from "./run-versions.ts"
import { advanceSchedule, listDueSchedules } from "./schedules.ts"
import { findEarlierChild, listChildRuns, listUnansweredApprovals, loadSourceRun } from "./source-runs.ts"
import { Storage, type Store } from "./Store.ts"
import { terminateRun } from "./terminate.ts"
import { loadThread } from "./thread-history.ts"
import { listUnknownCalls } from "./unknown-calls.ts"
import { saveEvidence } from "./waits.ts"

const OPERATIONS = {
  createRun,
  findByIdempotencyKey,
  isThreadOwner,
  terminateRun,

  peekDueRuns,
  listDueWorkspaces,
  reserveDueRuns,
  claimRun,
  loadThread,
  commitChanges,
  releaseFailedClaim,
  renewLeases,
  renewUnlockedLeases,
  probeLeases,
  readLatestRunTime,
  rewindDueTimes,
  hasBlockedRuns,
  setStallReason,
  readRunVersions,
  revokeLeases,
  countRunsByRequiredTools,
  setBlockedReason,

  sendMessage,
  readInbox,
  pollMessages,
  resolveWait,
  recordStoppedUndo,
  saveEvidence,
  saveLateText,

  reserveBudget,
  finalizeReservation,
  readBalances,
  hasCostCap,

  claimCallbacks,
  renewCallbackLeases,
  extendCallbackLease,
  hasExpiredCallbackLease,
  deleteCallback,
  rescheduleCallback,
  listDueSchedules,
  advanceSchedule,

  loadSourceRun,
  loadFamily,
  findEarlierChild,
  listChildRuns,
  listUnansweredApprovals,
  listUnknownCalls,
  findCatalogueModel,
  readModelOverrides,
  listUnreadMessages,
}

type Operations = {
  readonly [Name in keyof typeof OPERATIONS]: (typeof OPERATIONS)[Name] extends (
    store: Store,
    ...args: infer Args
  ) => infer Result
    ? (...args: Args) => Result
    : never
}

export interface RunStoreShape extends Operations, Pick<Store, "live" | "inNextCommit"> {}

const runStores = new WeakMap<Store, RunStoreShape>()

const getRunStore = (store: Store) =>
  runStores.getOrInsertComputed(store, () => {
    const bindStore = (operation: (store: Store, ...args: never[]) => unknown) => operation.bind(undefined, store)
    const operations = Record.map(OPERATIONS, bindStore) as Operations
    return { ...operations, live: store.live, inNextCommit: (flush) => store.inNextCommit(flush) }
  })

/** The operations by which the runtime starts, executes, signals and repairs runs. Each write is one transaction. */
export class RunStore extends Context.Service<RunStore, RunStoreShape>()("weft/RunStore") {
  static readonly layer = Layer.effect(RunStore, Storage.useSync(getRunStore))
}

/** What `Runs`, `Definitions` and the features require. */
export type StorageServices = Storage | RunStore

/** `services` with the stores of another workspace in the same database. */
export function enterWorkspace<R>(services: Context.Context<R | StorageServices>, workspace: string | undefined) {
  const current = Context.get(services, Storage)
  const store = current.forWorkspace(workspace)
  return store === current
    ? services
    : services.pipe(Context.add(Storage, store), Context.add(RunStore, getRunStore(store)))
}

/** Runs `effect` with the stores of `workspace`. */
export const inWorkspace = <A, E, R>(workspace: string | undefined, effect: Effect.Effect<A, E, R>) =>
  Effect.updateContext(effect, (services: Context.Context<R | StorageServices>) => enterWorkspace(services, workspace))

/** Builds the stores from the services that a platform provides. */
export const layerStorage: Layer.Layer<StorageServices, never, SqlDriver | BlobStore | Notifier> = Layer.provideMerge(
  RunStore.layer,
  Storage.layer,
)
