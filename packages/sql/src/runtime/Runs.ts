import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { reviveError, type RunEvent } from "#internal/core"
import type { CodeDefinition } from "weft-sdk/engine"
import { listAuditEntries } from "../store/audit.ts"
import { listFailingCallbacks } from "../store/callbacks.ts"
import { type DeletionFilter, deleteRuns } from "../store/deletion/delete-runs.ts"
import { type PruneOptions, pruneRuns } from "../store/deletion/prune.ts"
import { describeRun, listRuns, readGraph, readState } from "../store/inspect.ts"
import { getLimits, setLimits } from "../store/limits.ts"
import { checkReadiness, getMetrics } from "../store/metrics.ts"
import type { StorageServices } from "../store/RunStore.ts"
import { Storage } from "../store/Store.ts"
import { readThreadHistory } from "../store/thread-history.ts"
import { listThreads } from "../store/threads.ts"
import { readMessages, readSteps } from "../store/trace.ts"
import { listWaits } from "../store/waits.ts"
import { startDefinition } from "./code/start.ts"
import { bindServices, withArgumentChecks } from "./options/request.ts"
import { forkRun } from "./repair/fork.ts"
import { restartRun } from "./repair/restart.ts"
import { resumeRun, retryFailedItems } from "./repair/resume.ts"
import { emit, emitAll } from "./runs/emit.ts"
import { convertFeedToStream, type Feed } from "./feed/Feed.ts"
import type { InvalidRequestError, NotFoundError, StorageError } from "../db/errors.ts"
import { readFixture } from "./runs/fixture.ts"
import { awaitResult, feedEvents, type FollowOptions, readArtifact } from "./runs/follow.ts"
import { RUN_PARAMETERS, withEventArgumentCheck } from "./runs/parameters.ts"
import { cancelRun, decide, reconcile, sendChannel } from "./runs/signals.ts"
import type { StartOptions } from "./runs/start.ts"
import { listThreadMessages } from "./runs/thread-messages.ts"
import { startInTransaction } from "./runs/transaction.ts"

const status = (runId: string) =>
  Effect.map(readState(runId), ({ status, output, failure, blockedReason, failedItems }) => ({
    status,
    output,
    error: failure?.message ?? blockedReason ?? null,
    /** The same error, with its tag and fields. */
    failure: failure && reviveError(failure),
    /** How many items have failed, those of child runs included. */
    failedItems,
  }))

export function makeRuns(context: Context.Context<StorageServices>) {
  const bound = bindServices(context)
  const operations = {
    /** Checks and stores a run, and returns its id. From then on it survives a crash. */
    start: bound(startInTransaction),
    /** Publishes a definition as this process has it, and starts a run of that version. */
    startDefinition: bound((definition: CodeDefinition, input: unknown, options?: Omit<StartOptions, "triggerInput">) =>
      startDefinition(definition, input, options),
    ),
    /** Starts the workflow that is assigned to a kind of event. */
    emit: bound(emit),
    /** Starts every workflow that subscribes to a kind of event or is assigned to it, and returns the ids of the runs. */
    emitAll: bound(emitAll),
    /** The output, as soon as the first Output is reached, or the run's error. */
    result: bound(awaitResult),
    status: bound(status),
    describe: bound(describeRun),
    list: bound(listRuns),
    steps: bound(readSteps),
    graph: bound(readGraph),
    messages: bound(readMessages),
    fixture: bound(readFixture),
    /** The threads that match, most recently updated first. */
    listThreads: bound(listThreads),
    /** A page of a thread's current branch as a chat shows it, oldest first. */
    listThreadMessages: bound(listThreadMessages),
    /** Cancels and deletes the runs of a thread, on all its branches, and returns how many runs that was. */
    deleteThread: bound((threadId: string) => deleteRuns({ threadId })),
    /** The whole current branch of a thread as model messages, including those that a summary has replaced. */
    threadMessages: bound((threadId: string) => Storage.use((store) => readThreadHistory(store, threadId))),
    readArtifact: bound(readArtifact),
    sendChannel: bound(sendChannel),
    cancel: bound(cancelRun),
    listWaits: bound(listWaits),
    /** The decisions, reconciliations, messages, cancels and repairs, newest first, with who made each and why. */
    listAuditEntries: bound(listAuditEntries),
    decide: bound(decide),
    reconcile: bound(reconcile),
    resume: bound(resumeRun),
    retryFailedItems: bound(retryFailedItems),
    fork: bound(forkRun),
    restart: bound(restartRun),
    /** Deletes the ended runs that are no longer needed, and returns how many. */
    prune: bound((options: PruneOptions) => pruneRuns(options)),
    /** Cancels and deletes the matching runs, with all that contains their content, and returns how many runs that was. */
    deleteRuns: bound((filter: DeletionFilter) => deleteRuns(filter)),
    /** The metrics of this workspace or, in the default workspace, of the whole database. */
    getMetrics: bound(getMetrics),
    checkReadiness: bound(checkReadiness),
    getLimits: bound(getLimits),
    setLimits: bound(setLimits),
    listFailingCallbacks: bound(listFailingCallbacks),
  }
  const events =
    (runId: string, options: FollowOptions = {}): EventFeed =>
    (sink) =>
      Effect.provideContext(feedEvents(runId, options, sink), context)
  return { ...withArgumentChecks(operations, RUN_PARAMETERS), ...createEventOperations(events) }
}

type EventFeed = Feed<RunEvent, StorageError | NotFoundError | InvalidRequestError>

/** The operations that follow a run, on a platform's source of its events. */
export function createEventOperations(source: (runId: string, options?: FollowOptions) => EventFeed) {
  const feed = withEventArgumentCheck(source)
  return {
    /** A run's events from a cursor until it ends. */
    events: (...args: Parameters<typeof source>) => convertFeedToStream(feed(...args)),
    /** `events` for a reader that must keep up with many streams. */
    feedEvents: feed,
  }
}

/** Every operation on stored runs. The Promise API, the CLI and Cloudflare all go through it. */
export class Runs extends Context.Service<Runs, ReturnType<typeof makeRuns>>()("weft/Runs") {
  /** If the host's services are provided too, a bad graph or input is rejected at the start and not in the run. */
  static readonly layer = Layer.effect(Runs, Effect.map(Effect.context<StorageServices>(), makeRuns))
}
