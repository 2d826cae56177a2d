// Release 0.1.0 stored `liveToolIds` only in a run's settings, which SQL cannot read if they are in a blob.
import * as Effect from "effect/Effect"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { catchBlobError } from "../../store/blobs.ts"
import type { RunRow } from "../../store/rows.ts"
import { RUN_INDEX_LOCK } from "../../store/run-sums.ts"
import { decode, Storage } from "../../store/Store.ts"
import { hasLiveTools, MAY_HAVE_LIVE_TOOLS } from "../../store/StoredRun.ts"

/** Sets `has_live_tools` where only the decoded settings tell. It must precede the summing of the runs `ids`. */
export const assignLiveTools = Effect.fnUntraced(function* (ids: Statement) {
  const store = yield* Storage
  const [rows = []] = yield* store.lookUp<Pick<RunRow, "id" | "settings">>(sql`
    SELECT id, settings FROM wf_run WHERE id IN ${ids} AND is_trial AND has_live_tools IS NULL AND ${MAY_HAVE_LIVE_TOOLS}`)
  const liveIds: string[] = []
  for (const { id, settings } of rows) {
    const row = { settings }
    const readSettings = Effect.map(store.loadOffloadedValues([row], "settings"), () =>
      hasLiveTools(decode(row.settings)),
    )
    const isLive = yield* catchBlobError(readSettings, () => Effect.succeed(false))
    if (isLive) liveIds.push(id)
  }
  if (rows.length === 0) return
  yield* store.rows(
    sql`UPDATE wf_run SET has_live_tools = (id IN ${bindList(liveIds)}) WHERE id IN ${bindList(rows.map(({ id }) => id))}`,
    { keys: [RUN_INDEX_LOCK] },
  )
})
