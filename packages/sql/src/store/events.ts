import * as Effect from "effect/Effect"
import { isFinal, type RunEvent, toAgentEvents } from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { sql } from "../db/sql.ts"
import { assignCursors, createStepEvents, sliceEventAfter } from "./cursors.ts"
import { decodeEntryRow, decodeStepRow, type EntryRow, type RunRow, type StepRow } from "./rows.ts"
import { decode, type Store } from "./Store.ts"

export const EVENT_PAGE_SIZE = 500

export interface Page {
  readonly events: readonly RunEvent[]
  /** The cursor to read on from. */
  readonly next: number
  readonly hasMore: boolean
  /** The run has ended, and nothing comes after this page. */
  readonly isLast: boolean
}

/** One page of a run's stored timeline. */
export const readEvents = Effect.fnUntraced(function* (
  store: Store,
  runId: string,
  cursor: number,
): Effect.fn.Return<Page | undefined, StorageError> {
  const [[run] = [], steps = [], entries = [], logs = []] = yield* store.run([
    sql`SELECT status FROM wf_run WHERE id = ${runId}`,
    sql`SELECT path, cursor, node_id, node_kind, status, announced, started_at, finished_at, error, branch_result
      FROM wf_run_step WHERE run_id = ${runId} AND cursor > ${cursor} ORDER BY cursor LIMIT ${EVENT_PAGE_SIZE}`,
    sql`SELECT * FROM wf_run_entry WHERE run_id = ${runId} AND cursor > ${cursor} AND subject IS NOT NULL ORDER BY cursor LIMIT ${EVENT_PAGE_SIZE}`,
    sql`SELECT cursor, events FROM wf_run_log WHERE run_id = ${runId} AND cursor > ${cursor} ORDER BY cursor LIMIT ${EVENT_PAGE_SIZE}`,
  ])
  if (!run) return undefined
  yield* Effect.all(
    [
      store.loadOffloadedValues(steps, "branch_result"),
      store.loadOffloadedValues(entries, "output", "failure"),
      store.loadOffloadedValues(logs, "events"),
    ],
    { concurrency: "unbounded" },
  )
  // Past the end of a full page, that table's rows are not known yet.
  const upTo = Math.min(
    ...[steps, entries, logs].map((rows) => (rows[EVENT_PAGE_SIZE - 1]?.cursor as number | undefined) ?? Infinity),
  )
  const events = [
    ...(steps as unknown as StepRow[]).flatMap((row) =>
      createStepEvents(decodeStepRow(row), row.announced === 1, row.cursor!),
    ),
    ...(entries as unknown as EntryRow[]).flatMap((row) =>
      assignCursors(toAgentEvents(decodeEntryRow(row)), row.cursor, row.at),
    ),
    ...logs.flatMap((row) => assignCursors(decode(row.events), row.cursor as number)),
  ]
    .flatMap((event) => (event.cursor <= upTo && sliceEventAfter(event, cursor)) || [])
    .toSorted((a, b) => a.cursor - b.cursor)

  const index = events.findIndex(({ type }) => type === "output")
  if (index >= 0) {
    const [rows = []] = yield* store.run([sql`SELECT output FROM wf_run WHERE id = ${runId}`])
    yield* store.loadOffloadedValues(rows, "output")
    events[index] = { ...events[index], output: decode(rows[0]?.output) } as RunEvent
  }
  const hasMore = upTo < Infinity
  return {
    events,
    next: hasMore ? upTo : (events.at(-1)?.cursor ?? cursor),
    hasMore,
    isLast: !hasMore && isFinal(run.status as RunRow["status"]),
  }
})
