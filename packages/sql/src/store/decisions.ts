import * as Effect from "effect/Effect"
import {
  type Entry,
  forEachInSlices,
  type ReducedStep,
  type StoredDecision,
  StoredDecisions,
  yieldIfHeavy,
} from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { type Row, sql, type Statement } from "../db/sql.ts"
import type { StepRow } from "./rows.ts"
import { decode, type Store } from "./Store.ts"
import type { StoredRun } from "./StoredRun.ts"

/** A stored step without its values. */
export type StepState = StoredDecision & Pick<ReducedStep, "nodeKind" | "compensation">

/** Selects the state of each step of a run. `since` is the start time of one that has not ended. */
export const selectStepStates = (runId: string | Statement, condition: Statement) => sql`
  SELECT path, cursor, compensation, node_kind, status, via, CASE WHEN cursor IS NULL THEN started_at END AS since,
    CASE WHEN node_kind IN ('branch', 'switch', 'iteration') THEN error END AS error,
    CASE WHEN node_kind IN ('branch', 'switch', 'approval') THEN branch_result END AS branch_result
  FROM wf_run_step WHERE run_id = ${runId} AND ${condition}`

export const decodeStepStates = Effect.fnUntraced(function* (
  store: Store,
  rows: readonly Row[],
): Effect.fn.Return<Map<string, StepState>, StorageError> {
  yield* store.loadOffloadedValues(rows, "branch_result")
  const states = new Map<string, StepState>()
  yield* forEachInSlices(rows as unknown as StepRow[], (row) =>
    states.set(row.path, {
      nodeKind: row.node_kind,
      status: row.status,
      via: decode(row.via),
      error: row.error ?? undefined,
      branchResult: decode(row.branch_result),
      compensation: decode(row.compensation),
    }),
  )
  return states
})

/** The constructor visits every step and entry, so those of a long run get an event loop iteration to themselves. */
export const indexDecisions = Effect.fnUntraced(function* (
  run: StoredRun,
  steps: ReadonlyMap<string, StepState>,
  entries: readonly Entry[],
) {
  yield* yieldIfHeavy(steps.size)
  const decisions = new StoredDecisions(run.graph.plan, steps, entries)
  yield* yieldIfHeavy(steps.size)
  return decisions
})

/** What a run that is about to be replayed has already decided. `stepRows` are from `selectStepStates`. */
export const loadDecisions = Effect.fnUntraced(function* (
  store: Store,
  run: StoredRun,
  stepRows: readonly Row[],
  entries: readonly Entry[],
) {
  const decisions = yield* indexDecisions(run, yield* decodeStepStates(store, stepRows), entries)
  // The timeline of a resumed run does not have the warnings of its source.
  if (run.sourceRunId || !entries.some(lacksAcceptedMessages)) return decisions
  const [warnings = []] = yield* store.run([
    sql`SELECT 1 FROM wf_run_log WHERE run_id = ${run.id} AND (instr(events, ' was skipped: ') > 0 OR events LIKE '@%') LIMIT 1`,
  ])
  decisions.skippedNoMessages = warnings.length === 0
  return decisions
})

/** Whether `entry` is a code step's suspension after a read, as release 0.1.0 stored it. */
function lacksAcceptedMessages({ key, value }: Entry): boolean {
  const { suspension, accepted } = (value ?? {}) as Record<string, unknown>
  return suspension !== undefined && accepted === undefined && /\/run:[1-9]\d*$/.test(key)
}
