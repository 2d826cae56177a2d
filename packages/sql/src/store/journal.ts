import * as Effect from "effect/Effect"
import { type Entry, yieldToEventLoop } from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { type Row, sql, type Statement } from "../db/sql.ts"
import { CURSOR_PAGE, PAGE_ROW_COUNT, readRemainingPages } from "./pages.ts"
import { loadEntries } from "./rows.ts"
import type { Store } from "./Store.ts"

/** D1 rejects a result of over 50 MB, and a Worker has little memory for the text of values beside the values. */
const PAGE_BYTES = 8 * 2 ** 20

/** The cursor and the size of a page of a run's journal entries, in order, from both tables that store them. It reads no value. */
export const selectJournalSizes = (runId: string | Statement, condition: Statement = sql`TRUE`): Statement => sql`
  SELECT cursor, coalesce(octet_length(output), octet_length(failure), 0) AS size FROM wf_run_entry WHERE run_id = ${runId} AND ${condition}
  UNION ALL
  SELECT cursor, coalesce(octet_length(output), octet_length(failure), 0) FROM wf_run_step
  WHERE run_id = ${runId} AND attempts IS NOT NULL AND ${condition}
  ${CURSOR_PAGE}`

/** Returns `firstPage`, which `selectJournalSizes` gave for `condition`, with the rows that follow it. */
export const readJournalSizes = (
  store: Store,
  runId: string,
  firstPage: readonly Row[],
  condition: Statement = sql`TRUE`,
) => readRemainingPages(store, firstPage, (after) => selectJournalSizes(runId, sql`${condition} AND cursor > ${after}`))

const selectPage = (runId: string, after: number, upTo: number, condition: Statement): Statement => sql`
  SELECT cursor, key, attempts, at, subject, failure, output FROM wf_run_entry
  WHERE run_id = ${runId} AND cursor > ${after} AND cursor <= ${upTo} AND ${condition}
  UNION ALL
  SELECT cursor, path, attempts, finished_at, NULL, failure, output FROM wf_run_step
  WHERE run_id = ${runId} AND cursor > ${after} AND cursor <= ${upTo} AND attempts IS NOT NULL AND ${condition}
  ORDER BY cursor`

/** A run's journal as it was when `readJournalSizes` gave these rows for `condition`. */
export const readJournal = Effect.fnUntraced(function* (
  store: Store,
  runId: string,
  sizes: readonly Row[],
  condition: Statement = sql`TRUE`,
): Effect.fn.Return<Entry[], StorageError> {
  const pages: Entry[][] = []
  let [after, bytes] = [((sizes[0]?.cursor ?? 0) as number) - 1, 0]
  for (const [i, { cursor, size }] of (sizes as { cursor: number; size: number }[]).entries()) {
    bytes += size
    if (bytes < PAGE_BYTES && (i + 1) % PAGE_ROW_COUNT !== 0 && i < sizes.length - 1) continue
    if (pages.length > 0) yield* yieldToEventLoop
    const [rows] = yield* store.run([selectPage(runId, after, cursor, condition)])
    pages.push(yield* loadEntries(store, rows))
    after = cursor
    bytes = 0
  }
  return pages.flat()
})

/** Reads the current journal of a run. */
export const loadJournal = Effect.fnUntraced(function* (store: Store, runId: string) {
  const sizes = yield* readJournalSizes(store, runId, yield* store.rows(selectJournalSizes(runId)))
  return yield* readJournal(store, runId, sizes)
})
