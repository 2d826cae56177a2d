import * as Effect from "effect/Effect"
import type { Entry, Usage } from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { bindList, type Row, sql, type Statement } from "../db/sql.ts"
import { selectStepStates } from "./decisions.ts"
import { readJournal, readJournalSizes, selectJournalSizes } from "./journal.ts"
import { CURSOR_PAGE, FIRST_CURSOR, readRemainingPages } from "./pages.ts"
import type { Store } from "./Store.ts"

/** The cursors of the steps and entries that a replay needs: those up to `head`, `cursors`, and those after `tail`. */
export interface ReplayIndex {
  readonly head: number
  readonly cursors: readonly number[]
  readonly tail: number
  /** The run's totals by model up to `tail`, since the turns that are left out count too. */
  readonly usage: readonly (readonly [string, Usage])[]
}

/** A step that has ended, or an entry. */
export interface IndexedRow {
  readonly cursor: number
  readonly key: string
}

/** What a claim reads of a run's past. `sizes` has a row for each of `entries`, and `steps` is from `selectStepStates`. */
export interface ReplayRows {
  readonly sizes: readonly Row[]
  readonly entries: readonly Entry[]
  readonly steps: readonly Row[]
}

const ALL_ROWS = [sql`TRUE`]

const selectEndedSteps = (runId: string | Statement, condition: Statement, after: number) =>
  selectStepStates(runId, sql`${condition} AND cursor > ${after} ${CURSOR_PAGE}`)

/** Selects the steps that have not ended, and the first pages of the rows that match each of `conditions`. */
export const selectReplayRows = (runId: string | Statement, conditions: readonly Statement[] = ALL_ROWS) => [
  selectStepStates(runId, sql`cursor IS NULL`),
  ...conditions.flatMap((condition) => [
    selectJournalSizes(runId, condition),
    selectEndedSteps(runId, condition, FIRST_CURSOR),
  ]),
]

/** Reads the rest of what `selectReplayRows` began. The run must have ended, or be leased by the caller. */
export const readReplayRows = Effect.fnUntraced(function* (
  store: Store,
  runId: string,
  [activeSteps = [], ...firstPages]: readonly Row[][],
  conditions: readonly Statement[] = ALL_ROWS,
): Effect.fn.Return<ReplayRows, StorageError> {
  let rows: ReplayRows = { sizes: [], entries: [], steps: activeSteps }
  for (const [index, condition] of conditions.entries()) {
    const [firstSizes = [], firstSteps = []] = firstPages.slice(2 * index)
    const sizes = yield* readJournalSizes(store, runId, firstSizes, condition)
    const entries = yield* readJournal(store, runId, sizes, condition)
    const steps = yield* readRemainingPages(store, firstSteps, (after) => selectEndedSteps(runId, condition, after))
    rows = { sizes: rows.sizes.concat(sizes), entries: rows.entries.concat(entries), steps: rows.steps.concat(steps) }
  }
  return rows
})

/** Reads the rows of `index`, and the steps that have not ended. Each condition is a range of an index. */
export function readIndexedRows(store: Store, runId: string, { head, cursors, tail }: ReplayIndex) {
  const conditions = [
    sql`cursor <= ${head}`,
    ...(cursors.length > 0 ? [sql`cursor IN ${bindList(cursors)}`] : []),
    sql`cursor > ${tail}`,
  ]
  return Effect.flatMap(store.run(selectReplayRows(runId, conditions)), (results) =>
    readReplayRows(store, runId, results, conditions),
  )
}

/** A step that is a journal entry too is listed once. */
export function listIndexedRows({ sizes, entries, steps }: ReplayRows): IndexedRow[] {
  const keysByCursor = new Map(entries.map(({ key }, index) => [sizes[index]!.cursor as number, key]))
  for (const { cursor, path } of steps) if (cursor !== null) keysByCursor.set(cursor as number, path as string)
  return Array.from(keysByCursor, ([cursor, key]) => ({ cursor, key }))
}
