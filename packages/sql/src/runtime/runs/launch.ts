import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Entry } from "#internal/core"
import { HostTransaction } from "../../db/HostTransaction.ts"
import { AccessPolicy, ALLOW_ALL, FOREIGN_THREAD } from "../../store/AccessPolicy.ts"
import { type Claim, createFirstClaim, type Lease } from "../../store/claim.ts"
import type { CreateRunOptions } from "../../store/create-run.ts"
import { RunStore, type RunStoreShape } from "../../store/RunStore.ts"
import { Storage } from "../../store/Store.ts"
import type { StoredRun } from "../../store/StoredRun.ts"

interface LaunchOptions {
  /** The journal entries that the run starts with. */
  readonly inherited?: readonly Entry[]
  /** The id of a run whose unread messages the run receives. */
  readonly continues?: string | undefined
  readonly expectedFamilySize?: CreateRunOptions["expectedFamilySize"]
  readonly audit?: CreateRunOptions["audit"]
}

/** If the run's thread cannot be read, it releases the run to an ordinary claim, which retries or fails it. */
function loadFirstClaim(runStore: RunStoreShape, run: StoredRun, lease: Lease, entries: readonly Entry[]) {
  const claim = createFirstClaim(run, lease, entries)
  if (!run.threadId) return Effect.succeed(claim)
  return Effect.matchEffect(runStore.loadThread(run, run.createdAt), {
    onSuccess: (thread) => Effect.succeed<Claim | undefined>({ ...claim, thread }),
    onFailure: () => Effect.as(Effect.ignore(runStore.revokeLeases([run.id], lease.owner, run.createdAt)), undefined),
  })
}

/** Stores a run and has it executed. Returns false as `createRun` does. */
export const insertAndDispatchRun = Effect.fnUntraced(function* (run: StoredRun, options: LaunchOptions = {}) {
  const { inherited: entries = [], continues, expectedFamilySize, audit } = options
  const runStore = yield* RunStore
  const { requiresThreadOwner } = yield* (yield* AccessPolicy).checkStart(run)
  const messages = continues === undefined ? [] : yield* runStore.listUnreadMessages(continues)
  const isInHostTransaction = (yield* HostTransaction) !== undefined
  // Only an ordinary claim reads a run's messages, checks the workspace's limits, and waits for the host's commit.
  const needsClaim = messages.length > 0 || (yield* Storage).hasLimits || isInHostTransaction
  const create = (lease: Lease | undefined) =>
    Effect.suspend(() =>
      runStore.createRun(run, {
        lease,
        entries,
        messages,
        requiresThreadOwner,
        expectedFamilySize,
        isInHostTransaction,
        audit,
      }),
    )
  const insert = Effect.suspend(() => {
    const lease = needsClaim ? undefined : runStore.live.registry.offerLease?.(run)
    if (!lease) return create(undefined)
    let claim: Claim | undefined
    const createClaimed = Effect.tap(create(lease), (isInserted) =>
      isInserted
        ? Effect.map(loadFirstClaim(runStore, run, lease, entries), (loaded) => (claim = loaded))
        : Effect.void,
    )
    const claimed = Effect.onExit(createClaimed, () => Effect.sync(() => lease.complete(claim)))
    if (!run.threadId) return claimed
    // The run must queue behind another of its thread.
    return Effect.flatMap(claimed, (isInserted) => (isInserted ? Effect.succeed(true) : create(undefined)))
  })
  // An interrupted caller must not leave a run that is leased and not executed.
  const isInserted = yield* Fiber.join(yield* Effect.forkDetach(insert, { startImmediately: true }))
  if (isInserted || !requiresThreadOwner) return isInserted
  return (yield* runStore.isThreadOwner(run)) ? false : yield* Effect.fail(FOREIGN_THREAD)
})

/** Stores a run that only drives others, such as an eval run. Its caller has checked the access to those. */
export const launchInternalRun = (run: StoredRun) =>
  insertAndDispatchRun(run).pipe(
    Effect.provideService(AccessPolicy, ALLOW_ALL),
    // An insert returns false if a cached snapshot or limit was out of date.
    Effect.repeat({ until: (isInserted) => isInserted }),
  )
