// The rows of the inbox and of the audit trail, each with a few fields of its run.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import type { RunAccess } from "#internal/sql"
import type { Caller } from "../access/Caller.ts"
import { Run } from "./views.ts"

const FIELDS = [
  "id",
  "status",
  "label",
  "triggerKind",
  "workflowId",
  "workflowName",
  "versionNumber",
  "subjectId",
  "correlationId",
  "actorId",
  "rootRunId",
  "createdAt",
  "isTrial",
] as const

export const RunContext = Schema.Struct(Struct.pick(Run.fields, FIELDS))

/** Rows are read at most this many at a time, until enough of them are the caller's. */
const MAX_SCANNED_ROWS = 500

/** One request tests at most this many rows with `isMatch`. */
const MAX_TESTED_ROWS = 2000

type WithRun<Row> = Row & { readonly run: typeof RunContext.Type }

/**
 * The first `limit` rows that `canRead` allows and `isMatch` selects, or fewer if `MAX_TESTED_ROWS` contain no more.
 * `readRows` continues after the row that it is given. `lastBeforeNextPage` is always a row that the caller may read.
 */
export const listReadableRows = Effect.fnUntraced(function* <Row extends { readonly runId: string }, E, R>(
  caller: Caller,
  limit: number,
  readRows: (last: NoInfer<Row> | undefined, limit: number) => Effect.Effect<readonly Row[], E, R>,
  canRead: (access: RunAccess, row: NoInfer<Row>) => boolean,
  isMatch: (row: WithRun<NoInfer<Row>>) => boolean = () => true,
) {
  const rows: WithRun<Row>[] = []
  let last: Row | undefined
  let testedCount = 0
  for (let scanLimit = limit + 1; rows.length <= limit; scanLimit = MAX_SCANNED_ROWS) {
    const page = yield* readRows(last, scanLimit)
    const runs = yield* caller.getAccessById(page.map(({ runId }) => runId))
    for (const row of page) {
      const found = runs.get(row.runId)
      if (!found || !canRead(found.access, row)) continue
      const candidate = { ...row, run: Struct.pick(found.run, FIELDS) }
      if (isMatch(candidate)) rows.push(candidate)
      if (++testedCount >= MAX_TESTED_ROWS && rows.length <= limit) return { rows, lastBeforeNextPage: row }
    }
    if (page.length < scanLimit) break
    last = page.at(-1)
  }
  return { rows: rows.slice(0, limit), lastBeforeNextPage: rows.length > limit ? rows[limit - 1] : undefined }
})
