// Reads a branch of a thread as the messages that a model is sent.
import type { ModelMessage } from "ai"
import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import {
  type Handoffs,
  isBlobRef,
  listAgentMessages,
  listUnansweredMessages,
  listUserMessages,
  NO_USAGE,
  type ThreadView,
  type UnansweredRun,
  type UserMessage,
} from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { bindList, type Row, sql, type Statement } from "../db/sql.ts"
import type { TimedEvent } from "./cursors.ts"
import { decodeEntryRow, type EntryRow, type RunRow } from "./rows.ts"
import { decode, type Store } from "./Store.ts"
import { isTrial, type StoredRun } from "./StoredRun.ts"
import { appendMessage, getThreadLock, replaceResumedRun, type StoredCompaction } from "./thread-writes.ts"
import { decodeUnknownCalls } from "./unknown-calls.ts"

/** The messages of one run, and where it is on its branch. */
interface RunMessages {
  readonly depth: number
  readonly messages: readonly ModelMessage[]
}

/** A `ThreadView` as it is loaded, with the runs that the messages of its context come from. */
export interface LoadedThread extends Omit<ThreadView, "save" | "saveUnanswered"> {
  readonly depth: number
  readonly runs: readonly { readonly depth: number; readonly offset: number; readonly messageCount: number }[]
}

interface BranchRow extends Pick<RunRow, "graph_hash" | "finished_at"> {
  readonly run_id: string
  readonly depth: number
  readonly replaces_run_id: string | null
  readonly handoffs: string | null
  readonly compaction: string | null
  readonly message: string | null
  /** NULL if the run has been deleted. */
  readonly status: RunRow["status"] | null
}

const RUNS_PER_READ = 200
const UNAVAILABLE = "[This content is no longer available.]"

/**
 * The branch that ends with `lastRunId`, oldest first. With `stopsAtSummary`, it reads no further than the latest
 * compaction before that run requires, and has the value of only that compaction.
 */
const selectBranch = (lastRunId: Statement, stopsAtSummary: boolean) => sql`
  WITH RECURSIVE branch(run_id, previous_run_id, depth, min_depth, is_latest) AS (
    SELECT run_id, previous_run_id, depth, CAST(NULL AS bigint), FALSE FROM wf_thread_message WHERE run_id = ${lastRunId}
    UNION ALL
    SELECT earlier.run_id, earlier.previous_run_id, earlier.depth, coalesce(branch.min_depth, earlier.context_depth), branch.min_depth IS NULL
    FROM branch CROSS JOIN wf_thread_message AS earlier ON earlier.run_id = branch.previous_run_id
    WHERE branch.depth > coalesce(branch.min_depth, 0) OR NOT ${stopsAtSummary})
  SELECT branch.run_id, branch.depth, item.replaces_run_id, item.handoffs, run.status, run.graph_hash, run.finished_at,
    CASE WHEN branch.is_latest THEN item.compaction END AS compaction, CASE WHEN item.run_id = ${lastRunId} THEN item.message END AS message
  FROM branch CROSS JOIN wf_thread_message AS item ON item.run_id = branch.run_id LEFT JOIN wf_run AS run ON run.id = branch.run_id
  ORDER BY branch.depth`

/** Loads `column` of `rows`. A missing or damaged blob must not fail every later turn, so `getFallback` replaces it. */
export function loadValuesOr<R>(store: Store, rows: readonly R[], column: keyof R, getFallback: (row: R) => unknown) {
  const offloadedRows = rows.filter((row) => (row[column] as string | null)?.startsWith("@"))
  const load = (row: R) =>
    Effect.catchIf(
      store.loadOffloadedValues([row], column),
      (error) => error.permanent === true,
      () => Effect.sync(() => (row[column] = JSON.stringify(getFallback(row)) as R[keyof R])),
    )
  return Effect.forEach(offloadedRows, load, { discard: true })
}

const getEntryFallback = ({ subject }: Row) =>
  decode<{ type: string }>(subject).type === "call"
    ? { output: UNAVAILABLE }
    : { content: [{ type: "text", text: UNAVAILABLE }], finishReason: "other", usage: NO_USAGE }

/** What is stored of the user's message and the result of each of `runIds`. */
export const loadRunValues = Effect.fnUntraced(function* (store: Store, runIds: readonly string[]) {
  const rows =
    runIds.length === 0
      ? []
      : yield* store.rows(sql`SELECT id, item.message, item.unanswered, input, output
          FROM wf_run AS run CROSS JOIN wf_thread_message AS item ON item.run_id = run.id WHERE id IN ${bindList(runIds)}`)
  yield* loadValuesOr(store, rows, "message", () => listUserMessages(UNAVAILABLE)[0])
  yield* loadValuesOr(store, rows, "unanswered", () => [{ role: "user", content: UNAVAILABLE }])
  for (const column of ["input", "output"]) yield* loadValuesOr(store, rows, column, () => UNAVAILABLE)
  return new Map(
    rows.map(({ id, message, unanswered, input, output }): [string, Omit<UnansweredRun, "plan">] => [
      id as string,
      {
        message: decode<UserMessage | null>(message) ?? undefined,
        sentMessages: decode<ModelMessage[] | null>(unanswered) ?? undefined,
        input: decode(input),
        output: decode(output),
      },
    ]),
  )
})

/** The messages of `runs`, with the reconciliations and the late text that were stored by `readAt`. */
const loadMessages = Effect.fnUntraced(function* (store: Store, runs: readonly BranchRow[], readAt: number) {
  const ids = bindList(runs.map(({ run_id }) => run_id))
  const interruptedIds = runs.flatMap(({ run_id, status }) => (/^(failed|cancelled)$/.test(status!) ? run_id : []))
  const [entries = [], waits = [], logs = []] = yield* store.run([
    sql`SELECT * FROM wf_run_entry WHERE run_id IN ${ids} AND subject IS NOT NULL ORDER BY run_id, cursor`,
    sql`SELECT id, run_id, key, request, CASE WHEN answered_at <= ${readAt} THEN answer END AS answer FROM wf_wait INDEXED BY wf_wait_run
      WHERE run_id IN ${ids} AND kind || '' = 'reconciliation' AND status <> 'held' AND NOT settled`,
    sql`SELECT run_id, events FROM wf_run_log WHERE run_id IN ${bindList(interruptedIds)} ORDER BY run_id, cursor`,
  ])
  yield* loadValuesOr(store, entries, "output", getEntryFallback)
  yield* loadValuesOr(store, entries, "failure", () => ({ _tag: "ToolError", message: UNAVAILABLE }))
  yield* loadValuesOr(store, waits, "answer", () => ({ outcome: "succeeded", output: UNAVAILABLE }))
  yield* loadValuesOr(store, logs, "events", () => [])
  const [entriesByRun, waitsByRun, logsByRun] = [entries, waits, logs].map((rows) =>
    Map.groupBy(rows, (row) => row.run_id),
  )
  const replies = []
  for (const { run_id: id, depth, graph_hash, finished_at } of runs) {
    const events = logsByRun!.get(id)?.flatMap(({ events }) => decode<TimedEvent[]>(events)) ?? []
    const { plan } = yield* store.snapshots.loadGraph(graph_hash)
    const reply = listAgentMessages({
      plan,
      entries: ((entriesByRun!.get(id) ?? []) as unknown as EntryRow[]).map(decodeEntryRow),
      unknownCalls: yield* decodeUnknownCalls(store, waitsByRun!.get(id)),
      events: events.filter(({ ts }) => ts <= Math.max(readAt, finished_at ?? 0)),
    })
    replies.push({ id, depth, plan, ...reply })
  }
  const unansweredIds = replies.flatMap(({ id, opening }) => (opening ? [] : id))
  const values = yield* loadRunValues(store, unansweredIds)
  return replies.map(({ id, depth, plan, opening, messages }): RunMessages => {
    if (opening) return { depth, messages: [...opening, ...messages] }
    const stored = values.get(id)
    return { depth, messages: stored ? listUnansweredMessages({ ...stored, plan }, messages) : messages }
  })
})

const loadBranchMessages = (store: Store, rows: readonly BranchRow[], readAt: number) =>
  Effect.map(
    Effect.forEach(
      chunksOf(
        rows.filter(({ status }) => status !== null),
        RUNS_PER_READ,
      ),
      (runs) => loadMessages(store, runs, readAt),
    ),
    (pages) => pages.flat(),
  )

/** Every message of a thread's current branch, oldest first. */
export const readThreadHistory = Effect.fnUntraced(function* (store: Store, threadId: string) {
  const head = sql`(SELECT head_run_id FROM wf_thread WHERE id = ${threadId})`
  const rows = yield* store.rows<BranchRow>(selectBranch(head, false))
  return (yield* loadBranchMessages(store, rows, Number.MAX_SAFE_INTEGER)).flatMap(({ messages }) => messages)
})

/** A ref in a message that a model has answered was authorized then. */
const listFileKeys = (messages: readonly ModelMessage[]) =>
  messages.flatMap(({ role, content }) =>
    role === "user" && typeof content !== "string"
      ? content.flatMap((part) => (part.type === "file" && isBlobRef(part.data) ? part.data.key : []))
      : [],
  )

/** The thread of a claimed run as it was at `startedAt`, from its latest compaction on. */
export const loadThread = Effect.fnUntraced(function* (
  store: Store,
  run: StoredRun,
  startedAt: number,
): Effect.fn.Return<LoadedThread, StorageError> {
  const select = selectBranch(sql`${run.id}`, true)
  const locks = { keys: [getThreadLock(run.threadId!)] }
  let rows = yield* store.rows<BranchRow>(select)
  // During a deploy, a process of an earlier release stores runs without their messages.
  if (rows.length === 0) rows = (yield* store.run([...appendMessage(store, run), select], locks)).at(-1) as never
  const own = rows.pop()
  if (own?.replaces_run_id) yield* store.run(replaceResumedRun(run, own.replaces_run_id), locks)
  yield* loadValuesOr(store, own ? [own] : [], "message", () => null)

  // A trial does not wait for real runs, so it ignores those that could still change.
  const isStable = (row: BranchRow) => !isTrial(run) || (row.finished_at ?? Infinity) <= startedAt
  const compacted = rows.filter((row) => row.compaction !== null)
  yield* loadValuesOr(store, compacted, "compaction", () => null)
  const compaction = decode<StoredCompaction | null>(compacted[0]?.compaction) ?? undefined
  const runs = (yield* loadBranchMessages(store, rows.filter(isStable), startedAt)).map(({ depth, messages }) => {
    const offset = depth === compaction?.depth ? compaction.offset : 0
    return { depth, offset, messages: messages.slice(offset) }
  })
  const messages = runs.flatMap((earlier) => earlier.messages)
  return {
    depth: own?.depth ?? 0,
    runs: runs.map(({ messages, ...location }) => ({ ...location, messageCount: messages.length })),
    context: { state: compaction?.state, messages },
    authorizedBlobKeys: listFileKeys([...(compaction?.state?.pinned ?? []), ...messages]),
    message: decode<UserMessage | null>(own?.message) ?? undefined,
    handoffs: decode<Handoffs | undefined>(rows.findLast(({ handoffs }) => handoffs)?.handoffs) ?? {},
  }
})

/** Where message number `index` is, among those of the context of `thread` and then of its own run. */
export function locateMessage(thread: LoadedThread, index: number): Pick<StoredCompaction, "depth" | "offset"> {
  for (const { depth, offset, messageCount } of thread.runs) {
    if (index < messageCount) return { depth, offset: offset + index }
    index -= messageCount
  }
  return { depth: thread.depth, offset: index }
}
