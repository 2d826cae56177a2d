// Gives failed runs a cause, which is equal for failures that differ only in their ids, numbers and quoted values.
import * as Effect from "effect/Effect"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { RUN_INDEX_LOCK } from "../../store/run-sums.ts"
import { Storage } from "../../store/Store.ts"
import { hashText } from "./hash.ts"

const RUNS_PER_BATCH = 500
const MAX_MESSAGE_LENGTH = 200
const HTTP_STATUS = /(?<=\b(?:HTTP|status|code|responded(?: with)?):? )[45]\d\d\b/i
const VARIABLE_PART = /"[^"]*"|\S*[\d@/]\S*/g

/** A hash, since the sums outlive the run, and must keep nothing of its message. */
function getCause(nodeId: string | null, error: string | null): string {
  const [line = ""] = (error ?? "").slice(0, MAX_MESSAGE_LENGTH).split("\n")
  return hashText(JSON.stringify([nodeId, HTTP_STATUS.exec(line), line.replace(VARIABLE_PART, "#")])).toString(36)
}

/** Sets the cause of each failed run among `ids` that has none. */
export const assignCauses = Effect.fnUntraced(function* (ids: Statement) {
  const store = yield* Storage
  for (;;) {
    const [runs = []] = yield* store.lookUp<{ id: string; nodeId: string | null; error: string | null }>(sql`
      SELECT id, error, CASE substr(failure, 1, 1) WHEN '{' THEN failure ->> 'nodeId' END AS nodeId FROM wf_run
      WHERE id IN ${ids} AND status = 'failed' AND cause IS NULL LIMIT ${RUNS_PER_BATCH}`)
    if (runs.length === 0) return
    const entries = bindList(runs.map(({ id, nodeId, error }) => id.padEnd(32) + getCause(nodeId, error)))
    yield* store.rows(
      sql`UPDATE wf_run SET cause = (SELECT substr(value, 33) FROM ${entries} AS entries WHERE rtrim(substr(value, 1, 32)) = wf_run.id)
        WHERE id IN ${bindList(runs.map(({ id }) => id))}`,
      { keys: [RUN_INDEX_LOCK] },
    )
    if (runs.length < RUNS_PER_BATCH) return
  }
})
