import * as Effect from "effect/Effect"
import {
  type Entry,
  filterInSlices,
  getDecisionPath,
  StepPath,
  type StoredDecisions,
  type UnknownCall,
} from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { sql } from "../db/sql.ts"
import { decodeStepStates, indexDecisions, type StepState } from "./decisions.ts"
import { PAGE_ROW_COUNT } from "./pages.ts"
import { readReplayRows, selectReplayRows } from "./replay-index.ts"
import { loadEntries, type RunRow } from "./rows.ts"
import type { Store } from "./Store.ts"
import { findRunRow, loadStoredRun, type StoredRun } from "./StoredRun.ts"
import { decodeUnknownCalls } from "./unknown-calls.ts"

/** The stored state of a run that a resume, a fork or a restart starts from. */
export interface SourceRun {
  readonly row: RunRow
  readonly run: StoredRun
  readonly entries: readonly Entry[]
  readonly steps: ReadonlyMap<string, StepState>
  readonly decisions: StoredDecisions
  /** The child runs that completed with an error. */
  readonly lateFailedChildIds: ReadonlySet<unknown>
  /** The calls that an operator has since reconciled as succeeded. */
  readonly reconciled: ReadonlyMap<string, UnknownCall>
}

export const loadSourceRun = Effect.fnUntraced(function* (
  store: Store,
  runId: string,
): Effect.fn.Return<SourceRun | undefined, StorageError> {
  const [[row] = [], waits = [], children = [], unreadApprovals = [], ...firstRows] = yield* store.run([
    sql`SELECT * FROM wf_run WHERE id = ${runId}`,
    sql`SELECT id, key, request, answer FROM wf_wait WHERE run_id = ${runId} AND kind = 'reconciliation' AND status = 'answered' AND NOT settled`,
    sql`SELECT id FROM wf_run WHERE parent_run_id = ${runId} AND status = 'completed' AND error IS NOT NULL`,
    // The answers to approval nodes that the run ended without reading, as the entries that they would have become.
    sql`SELECT key, answered_at AS at, 1 AS attempts, answer AS output FROM wf_wait
      WHERE run_id = ${runId} AND kind = 'approval' AND status = 'answered' AND NOT settled AND request ->> 'toolId' IS NULL
      ORDER BY answered_at`,
    ...selectReplayRows(runId),
  ])
  if (!row) return undefined
  const answered = yield* decodeUnknownCalls(store, waits)
  const run = yield* loadStoredRun(store, row as unknown as RunRow)
  const { entries: journal, steps } = yield* readReplayRows(store, runId, firstRows)
  // A deletion removes the run before the rest of its trace.
  if (Math.max(steps.length, journal.length) >= PAGE_ROW_COUNT && !(yield* findRunRow(store, runId))) return undefined
  const stepStates = yield* decodeStepStates(store, steps)
  // A new run decides for itself what to undo, and where to store a checkpoint.
  const isOfNode = ({ key }: { readonly key: string }) =>
    StepPath.findCheckpointOwner(key) === undefined && (!StepPath.isCompensationKey(key) || stepStates.has(key))
  const entries = yield* filterInSlices(journal, (entry) => getDecisionPath(entry) === undefined && isOfNode(entry))
  return {
    row: row as unknown as RunRow,
    run,
    entries: entries.concat(yield* loadEntries(store, unreadApprovals)),
    steps: stepStates,
    decisions: yield* indexDecisions(run, stepStates, journal),
    lateFailedChildIds: new Set(children.map(({ id }) => id)),
    reconciled: new Map(
      answered.filter(isOfNode).flatMap((call) => (call.answer?.outcome === "succeeded" ? [[call.key, call]] : [])),
    ),
  }
})

/** Returns the id of the latest other child run with the key prefix of `child`. */
export const findEarlierChild = (store: Store, child: StoredRun) =>
  Effect.map(
    store.rows<{ id: string }>(
      sql`SELECT id FROM wf_run WHERE key_prefix = ${child.keyPrefix} AND root_run_id <> id AND id <> ${child.id} ORDER BY rowid DESC LIMIT 1`,
    ),
    ([row]) => row?.id,
  )

export const listChildRuns = (store: Store, runId: string) =>
  store.rows<{ id: string; keyPrefix: string }>(
    sql`SELECT id, key_prefix AS keyPrefix FROM wf_run WHERE parent_run_id = ${runId}`,
  )

export const listUnansweredApprovals = (store: Store, runId: string) =>
  store.rows<{ key: string }>(
    sql`SELECT key FROM wf_wait WHERE run_id = ${runId} AND kind = 'approval' AND status <> 'answered'`,
  )
