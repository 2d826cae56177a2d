// SQLite runs a query on the host's thread, so the rows of a run are read in pages, with the event loop run in between.
import * as Effect from "effect/Effect"
import { yieldToEventLoop } from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { type Row, sql, type Statement } from "../db/sql.ts"
import type { Store } from "./Store.ts"

export const PAGE_ROW_COUNT = 2000
/** Precedes every cursor. */
export const FIRST_CURSOR = -1

/** Ends a query whose rows have a `cursor`. */
export const CURSOR_PAGE = sql`ORDER BY cursor LIMIT ${PAGE_ROW_COUNT}`

export const getLastCursor = (rows: readonly Row[]) => (rows.at(-1)?.cursor ?? FIRST_CURSOR) as number

/** Returns `firstPage` with the rows that follow it. `selectPage` ends with `CURSOR_PAGE`. */
export const readRemainingPages = Effect.fnUntraced(function* (
  store: Store,
  firstPage: readonly Row[],
  selectPage: (after: number) => Statement,
): Effect.fn.Return<readonly Row[], StorageError> {
  if (firstPage.length < PAGE_ROW_COUNT) return firstPage
  const rows = [...firstPage]
  for (let page = firstPage; page.length === PAGE_ROW_COUNT;) {
    yield* yieldToEventLoop
    page = (yield* store.lookUp(selectPage(getLastCursor(page))))[0]!
    rows.push(...page)
  }
  return rows
})
