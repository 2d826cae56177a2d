import * as Effect from "effect/Effect"
import { sql, type Statement } from "../../db/sql.ts"
import type { TimedEvent } from "../../store/cursors.ts"
import { decode, Storage } from "../../store/Store.ts"

/** The condition that a row of `wf_run_log` contains `text`. */
export const containsText = (text: string) => sql`instr(events, ${text}) > 0`

export const HAS_RETRY = sql`(${containsText('"type":"retry"')} OR ${containsText('"type":"tool-retry"')})`

/** The events in the last `rowLimit` rows of a run's log that match `condition` or are offloaded, oldest first. */
export const readLogEvents = Effect.fnUntraced(function* (
  runId: string,
  condition: Statement,
  { rowLimit, afterCursor = 0 }: { readonly rowLimit: number; readonly afterCursor?: number | undefined },
) {
  const store = yield* Storage
  const rows = yield* store.rows(sql`SELECT events FROM wf_run_log
    WHERE run_id = ${runId} AND cursor > ${afterCursor} AND (${condition} OR events LIKE '@%') ORDER BY cursor DESC LIMIT ${rowLimit}`)
  yield* store.loadOffloadedValues(rows, "events")
  return rows.toReversed().flatMap((row) => decode<TimedEvent[]>(row.events))
})
