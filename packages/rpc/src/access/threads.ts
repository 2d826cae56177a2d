import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { MessageOptions } from "#internal/core"
import { Runs, type RunSummary, type ThreadSummary } from "weft-sdk/storage"
import { FOREIGN_THREAD, type MessagePage, readUIMessages } from "#internal/sql"
import { readSummaries } from "#internal/sql/features"
import type { Caller } from "./Caller.ts"
import { deleteVisibleRuns } from "./deletion.ts"

/** The stored id of a user's thread `name`, if another user began the thread of that name. */
const getSeparateId = (caller: Caller, name: string) =>
  caller.userId === undefined || caller.scopeName(name) !== name ? undefined : JSON.stringify([caller.userId, name])

/**
 * Calls `start` with the stored id of the caller's thread `name`. A user without scopes shares names with the host, so
 * the first such user to begin a thread has it under `name`, and any other gets a separate thread.
 */
export const startInOwnThread = Effect.fnUntraced(function* <A, E, R>(
  caller: Caller,
  name: string | undefined,
  start: (threadId: string | undefined) => Effect.Effect<A, E, R>,
) {
  const separateId = name === undefined ? undefined : getSeparateId(caller, name)
  if (separateId === undefined) return yield* start(caller.scopeName(name))
  // The separate thread stays the user's even after the other user's runs have been pruned.
  const separateRuns = yield* (yield* Runs).list({ threadId: separateId, limit: 1 })
  if (separateRuns.length > 0) return yield* start(separateId)
  return yield* Effect.catchIf(
    start(name),
    (error) => error === FOREIGN_THREAD,
    () => start(separateId),
  )
})

/** The name by which the caller addresses the thread `id`, unless it is stored under a name of another caller. */
function findThreadName(caller: Caller, id: string): string | undefined {
  const segments = Result.getOrUndefined(Result.try(() => JSON.parse(id) as unknown))
  const name: unknown = Array.isArray(segments) && segments.at(-1)
  if (typeof name === "string" && (caller.scopeName(name) === id || getSeparateId(caller, name) === id)) return name
  return caller.scopeName(id) === id ? id : undefined
}

const MAX_SCANNED_THREADS = 200

const findThreadId = Effect.fnUntraced(function* (ids: (string | undefined)[], actorId: string | null | undefined) {
  const runs = yield* Runs
  for (const id of ids) if (id !== undefined && (yield* runs.listThreads({ id, actorId })).length > 0) return id
  return undefined
})

/** The threads of one caller, by the names that it gave them. */
export class OwnThreads {
  readonly #caller: Caller
  /** `undefined` for the host, which reaches every actor's threads. */
  readonly #actorId: string | null | undefined

  /** With `allowsHost`, a caller that has no user id, scopes or filter is the host. */
  constructor(caller: Caller, { allowsHost }: { readonly allowsHost: boolean }) {
    const isHost = allowsHost && !caller.isScoped && !caller.bounds
    this.#caller = caller
    this.#actorId = caller.bounds?.actorId ?? caller.userId ?? (isHost ? undefined : null)
  }

  /** The stored id of the thread `name`, or `undefined` if the caller has no such thread. */
  findId(name: string) {
    return findThreadId([getSeparateId(this.#caller, name), this.#caller.scopeName(name)], this.#actorId)
  }

  /** A page of threads, most recently updated first, each with its name as `id`. */
  list({ before, limit = 50 }: { readonly before?: string | undefined; readonly limit?: number | undefined }) {
    return Effect.gen({ self: this }, function* () {
      const [runs, caller] = [yield* Runs, this.#caller]
      const threads: ThreadSummary[] = []
      for (let isMore = true; isMore && threads.length <= limit;) {
        const pageSize = threads.length === 0 ? limit + 1 : MAX_SCANNED_THREADS
        const page = yield* runs.listThreads({ ...caller.bounds, actorId: this.#actorId, before, limit: pageSize })
        const runIds = page.map(({ lastRunId }) => lastRunId)
        const authorized = caller.hasAuthorize ? yield* caller.filterAuthorizedById("stream", runIds) : undefined
        for (const thread of page) {
          const id = findThreadName(caller, thread.id)
          if (id !== undefined && authorized?.has(thread.lastRunId) !== false) threads.push({ ...thread, id })
        }
        before = runIds.at(-1)
        isMore = page.length === pageSize
      }
      return { threads: threads.slice(0, limit), next: threads.length > limit ? threads[limit - 1]!.lastRunId : null }
    })
  }

  /** A page of the thread `name`, without the runs that the caller may not follow. */
  listMessages<E>(name: string, page: MessagePage, getOptions: (run: RunSummary) => Effect.Effect<MessageOptions, E>) {
    const caller = this.#caller
    const getRunOptions = Effect.fnUntraced(function* (runId: string) {
      const [run] = yield* caller.filterAuthorized("stream", yield* readSummaries([runId], caller.bounds))
      return run && (yield* getOptions(run))
    })
    return Effect.flatMap(this.findId(name), (id) =>
      id === undefined ? Effect.succeed([]) : readUIMessages(id, page, getRunOptions),
    )
  }

  /** Deletes the thread `name`, and returns how many runs it had. */
  delete(name: string) {
    return Effect.gen({ self: this }, function* () {
      const threadId = yield* this.findId(name)
      return threadId === undefined ? 0 : yield* deleteVisibleRuns(this.#caller, { threadId })
    })
  }
}
