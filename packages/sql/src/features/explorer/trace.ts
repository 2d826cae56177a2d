import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { type LogRecord, StepPath, type StepStatus, yieldToEventLoop } from "#internal/core"

import { sql, type Statement } from "../../db/sql.ts"
import { joinConditions } from "../../store/inspect.ts"
import { decodeStepRow, type StepRow } from "../../store/rows.ts"
import { Storage } from "../../store/Store.ts"
import { markWaiting } from "../../store/trace.ts"
import { containsText, HAS_RETRY, readLogEvents } from "./log-events.ts"
import { type RestoredStep, restoreStepsAt } from "./restore.ts"

export interface StepQuery {
  /** Only the steps of one graph: `""` for the run's own, or an item's path such as `each/3`. */
  readonly within?: string | undefined
  /** Only the steps that ended after this cursor. Those that have not ended always come. */
  readonly cursor?: number | undefined
  readonly limit?: number | undefined
  /** With `false`, steps come without input, output and meta. */
  readonly values?: boolean | undefined
  /** Only the steps that the run has begun to undo. */
  readonly compensated?: boolean | undefined
}

/** `0` is the character after `/`, so this is a range of the primary key. */
const isUnderPath = (path: string) => sql`path > ${`${path}/`} AND path < ${`${path}0`}`
const getRelativePath = (path: string) => sql`substr(path, length(${path}) + 2)`
const isDirectlyIn = (path: string): Statement =>
  path === "" ? sql`item_index IS NULL` : sql`${isUnderPath(path)} AND instr(${getRelativePath(path)}, '/') = 0`

/** A page of a run's ended steps in the order they ended, followed by those still under way. */
export const readStepPage = Effect.fnUntraced(function* (runId: string, query: StepQuery = {}) {
  const { within, cursor = 0, limit = 200, values = true, compensated = false } = query
  const store = yield* Storage
  const chosen = sql`FROM wf_run_step WHERE ${joinConditions(sql`run_id = ${runId}`, within !== undefined && isDirectlyIn(within), compensated && sql`compensation IS NOT NULL`)}`
  const select = sql`SELECT path, cursor, node_id, node_kind, parent_node_id, item_index, sequence, status, attempts,
    started_at, finished_at, error, branch_result, failure, compensation ${chosen}`
  const [ended = [], open = [], waits = [], [count] = []] = yield* store.run([
    sql`${select} AND cursor > ${cursor} ORDER BY cursor LIMIT ${limit + 1}`,
    sql`${select} AND cursor IS NULL ORDER BY started_at, sequence`,
    sql`SELECT key FROM wf_wait WHERE run_id = ${runId} AND status = 'open' AND kind <> 'child'`,
    sql`SELECT count(*) AS n ${chosen}`,
  ])
  const page = ended.slice(0, limit)
  const rows = [...page, ...open] as unknown as StepRow[]
  const paging = {
    cursor: (page.at(-1)?.cursor as number | undefined) ?? cursor,
    hasMore: ended.length > limit,
    total: count!.n as number,
  }
  if (values) return { steps: yield* restoreStepsAt(rows.map(({ path }) => ({ runId, path }))), ...paging }

  yield* store.loadOffloadedValues(rows, "branch_result", "failure")
  const steps = rows.map((row): RestoredStep => ({ ...decodeStepRow(row), runId, input: undefined }))
  markWaiting(
    new Map(steps.map((step) => [step.path, step])),
    waits.map(({ key }) => key as string),
  )
  return { steps, ...paging }
})

/** One step with all its values, or `undefined`. */
export const readStep = Effect.fnUntraced(function* (runId: string, path: string) {
  const store = yield* Storage
  const rows = yield* store.rows(sql`SELECT 1 FROM wf_run_step WHERE run_id = ${runId} AND path = ${path}`)
  return rows.length > 0 ? (yield* restoreStepsAt([{ runId, path }]))[0] : undefined
})

export interface Item {
  readonly index: number
  readonly status: Exclude<StepStatus, "waiting">
  readonly startedAt: number
  readonly finishedAt: number | null
  readonly error: string | null
}

const STEPS_PER_ITEM_QUERY = 5000

/** A page of the items that the iteration at `path` has started, in list order. An item that reached an Output is complete. */
export const readItemPage = Effect.fnUntraced(function* (
  runId: string,
  path: string,
  query: {
    readonly status?: Item["status"] | undefined
    readonly limit?: number | undefined
    readonly offset?: number | undefined
  },
) {
  const { status, limit = 200, offset = 0 } = query
  const store = yield* Storage
  // A node that has only just started has no row, so an item with nothing wrong fares as its iteration does.
  const asIteration = sql`(SELECT CASE WHEN status IN ('running', 'cancelled') THEN status ELSE 'failed' END FROM wf_run_step
    WHERE run_id = ${runId} AND path = ${path})`
  const hasStep = (condition: Statement) => sql`count(*) FILTER (WHERE ${condition}) > 0`
  const selectItems = (from: string, to: string) => sql`
    SELECT "index", startedAt, CASE WHEN status <> 'running' THEN lastAt END AS finishedAt, error, status, count(*) OVER () AS total FROM (
      SELECT item_index AS "index", min(started_at) AS startedAt, max(finished_at) AS lastAt, min(error) AS error,
        CASE WHEN ${hasStep(sql`status = 'running'`)} THEN 'running'
          WHEN ${hasStep(sql`node_kind = 'output' AND status = 'completed'`)} THEN 'completed'
          WHEN ${hasStep(sql`status = 'failed'`)} THEN 'failed' WHEN ${hasStep(sql`status = 'cancelled'`)} THEN 'cancelled' ELSE ${asIteration} END AS status
      FROM wf_run_step WHERE run_id = ${runId} AND path > ${from} AND path < ${to} AND ${getRelativePath(path)} NOT LIKE '%/%/%' GROUP BY item_index) AS item
    WHERE ${joinConditions(status && sql`status = ${status}`)} ORDER BY "index" LIMIT ${offset + limit}`

  let items: (Item & { total: number })[] = []
  let total = 0
  // Each query reads a range of paths that ends with an item's last step.
  for (let from = `${path}/`, end = `${path}0`; from !== end;) {
    const [boundary] = yield* store.rows<{ path: string }>(sql`SELECT path FROM wf_run_step
      WHERE run_id = ${runId} AND path > ${from} AND path < ${end} ORDER BY path LIMIT 1 OFFSET ${STEPS_PER_ITEM_QUERY}`)
    const to = boundary ? `${path}/${StepPath.getRoot(boundary.path.slice(path.length + 1))}0` : end
    const rows = yield* store.rows<Item & { total: number }>(selectItems(from, to))
    total += rows[0]?.total ?? 0
    items = items
      .concat(rows)
      .toSorted((a, b) => a.index - b.index)
      .slice(0, offset + limit)
    from = to
    if (boundary) yield* yieldToEventLoop
  }
  return { items: items.slice(offset).map((item): Item => Struct.omit(item, ["total"])), total }
})

const LATEST_LOGS = 500

/** A run's latest log lines, oldest first. */
export const readLatestLogs = Effect.fnUntraced(function* (runId: string) {
  const condition = sql`${containsText('"type":"log"')} OR ${HAS_RETRY}`
  const logs = (yield* readLogEvents(runId, condition, { rowLimit: LATEST_LOGS + 1 })).flatMap(
    (event): (LogRecord & { readonly path?: string | undefined })[] => {
      if (event.type === "retry" || event.type === "tool-retry") {
        const { attempt, delayMs, error, path, ts } = event
        const message = `Attempt ${attempt} failed, and the next is due in ${Math.round(delayMs / 1000)} s. ${error.message}`
        return [{ level: "warn", message, path, ts }]
      }
      if (event.type !== "log") return []
      const { level, message, path, nodeId, nodeKind, sequence, ts } = event
      return [{ level, message, path, nodeId, nodeKind, sequence, ts }]
    },
  )
  return { logs: logs.slice(-LATEST_LOGS), isTruncated: logs.length > LATEST_LOGS }
})
