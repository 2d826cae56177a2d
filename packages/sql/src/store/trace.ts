// Reads the whole trace of a run.
import * as Effect from "effect/Effect"
import {
  buildConversation,
  createStepRestorer,
  forEachInSlices,
  getDescriptor,
  getTriggerKey,
  mapInSlices,
  StepPath,
  type StepRecord,
} from "#internal/core"
import { createNotFoundError } from "../db/errors.ts"
import { type Row, sql, type Statement } from "../db/sql.ts"
import { CURSOR_PAGE, getLastCursor, PAGE_ROW_COUNT, readRemainingPages } from "./pages.ts"
import { decodeStepRow, getDecodingWeight, loadEntries, type RunRow, type StepRow } from "./rows.ts"
import { decode, Storage } from "./Store.ts"
import { loadStoredRun } from "./StoredRun.ts"

/**
 * Reads a run, its rows in `tables` that have a cursor, and the rows of `statements`, as of one moment. Rows with a cursor
 * are only appended, so it reads them in pages until one batch has the last of them together with all the rest.
 */
const readSnapshot = Effect.fnUntraced(function* (
  runId: string,
  tables: readonly Statement[],
  statements: readonly Statement[] = [],
) {
  const store = yield* Storage
  const selectPage = (table: Statement, after: number) =>
    sql`SELECT * FROM ${table} WHERE run_id = ${runId} AND cursor > ${after} ${CURSOR_PAGE}`
  const tableRows = tables.map((): Row[] => [])
  for (;;) {
    const [[row] = [], ...results] = yield* store.run([
      sql`SELECT * FROM wf_run WHERE id = ${runId}`,
      ...tables.map((table, index) => selectPage(table, getLastCursor(tableRows[index]!))),
      ...statements,
    ])
    if (!row) return yield* createNotFoundError("run", runId)
    const pages = results.splice(0, tables.length)
    for (const [index, table] of tables.entries()) {
      const rows = yield* readRemainingPages(store, pages[index]!, (after) => selectPage(table, after))
      tableRows[index] = tableRows[index]!.concat(rows)
    }
    if (pages.every((page) => page.length < PAGE_ROW_COUNT))
      return { run: yield* loadStoredRun(store, row as unknown as RunRow), tableRows, results }
  }
})

/** A step that waits is stored as running. `waitKeys` are those of its run's open waits, other than for children. */
export function markWaiting(
  byPath: ReadonlyMap<string, Pick<StepRecord, "status" | "nodeKind">>,
  waitKeys: readonly string[],
) {
  for (const key of waitKeys) {
    const step = byPath.get(StepPath.listPrefixes(key).findLast((path) => byPath.has(path)) ?? "")
    if (step?.status === "running" && !getDescriptor(step.nodeKind).hasSubgraph) step.status = "waiting"
  }
}

/** Every step of a run with its values, in the order they started. */
export const readSteps = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const { run, tableRows, results } = yield* readSnapshot(
    runId,
    [sql`wf_run_entry`, sql`wf_run_step`],
    [
      sql`SELECT * FROM wf_run_step WHERE run_id = ${runId} AND cursor IS NULL`,
      // Only this column changes after a step has ended.
      sql`SELECT path, compensation FROM wf_run_step
        WHERE run_id = (SELECT id FROM wf_run WHERE id = ${runId} AND cancels_gracefully) AND compensation IS NOT NULL`,
      sql`SELECT key FROM wf_wait WHERE run_id = ${runId} AND status = 'open' AND kind <> 'child'`,
    ],
  )
  const [[entryRows, endedRows = []], [activeRows = [], compensations = [], waits = []]] = [tableRows, results]
  const entries = yield* loadEntries(store, entryRows)
  const rows = endedRows.concat(activeRows) as unknown as StepRow[]
  yield* store.loadOffloadedValues(rows, "output", "meta", "branch_result", "failure")
  const stored = new Map<string, ReturnType<typeof decodeStepRow>>()
  yield* forEachInSlices(rows, (row) => stored.set(row.path, decodeStepRow(row)), getDecodingWeight)
  for (const { path, compensation } of compensations) stored.get(path as string)!.compensation = decode(compensation)
  markWaiting(
    stored,
    waits.map(({ key }) => key as string),
  )

  const checked = entries.find(({ key }) => key === getTriggerKey(run.graph))
  const restoreStep = createStepRestorer(run.graph.plan, checked ? checked.value : run.input, stored, entries)
  const byStartTime = new Map<number, ReturnType<typeof restoreStep>[]>()
  yield* forEachInSlices(stored.values(), (step) => byStartTime.getOrInsert(step.startedAt, []).push(restoreStep(step)))
  const groups = yield* mapInSlices(
    [...byStartTime].toSorted(([a], [b]) => a - b),
    ([, steps]) => sortStructurally(steps, stored),
    ([, steps]) => steps.length,
  )
  return groups.flat()
})

/** Orders steps that started in one millisecond, so that an iteration still comes before its items. */
function sortStructurally<S extends StepRecord>(steps: readonly S[], byPath: ReadonlyMap<string, Pick<S, "sequence">>) {
  const getRanks = ({ path }: S) =>
    StepPath.listPrefixes(path).map(
      (prefix) => byPath.get(prefix)?.sequence ?? Number(prefix.slice(prefix.lastIndexOf("/") + 1)),
    )
  const compareRanks = (a: number[], b: number[]) =>
    a.reduce((difference, rank, index) => difference || rank - (b[index] ?? -1), 0) || a.length - b.length
  return steps
    .map((step) => ({ step, ranks: getRanks(step) }))
    .toSorted((a, b) => compareRanks(a.ranks, b.ranks))
    .map(({ step }) => step)
}

/** The messages of the agent that gave the run's answer, tool results included. */
export const readMessages = Effect.fnUntraced(function* (runId: string) {
  const { run, tableRows } = yield* readSnapshot(runId, [sql`wf_run_entry`])
  return buildConversation(run.graph.plan, yield* loadEntries(yield* Storage, tableRows[0]))
})
