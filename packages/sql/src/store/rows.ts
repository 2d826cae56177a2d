import type { InferSelectModel, Table } from "drizzle-orm"
import * as Effect from "effect/Effect"
import {
  type Budget,
  type Entry,
  type ForkOverrides,
  getJsonWeight,
  mapInSlices,
  type ReducedStep,
  type TestOverrides,
  type Wait,
} from "#internal/core"
import type { RunContext } from "weft-sdk/engine"
import type { StorageError } from "../db/errors.ts"
import type { wfRun, wfRunEntry, wfRunStep, wfWait } from "../db/schema/runs.ts"
import { sql, withMerge } from "../db/sql.ts"
import type { RunState } from "./LiveRuns.ts"
import { decode, type Store } from "./Store.ts"

/** A row of `T` as a hand-written statement returns it: keyed by column name, with booleans as 0 or 1. */
type RawRow<T extends Table, Model = InferSelectModel<T, { dbColumnNames: true }>> = {
  [Column in keyof Model]: Model[Column] extends boolean ? number : Model[Column]
}

export type RunRow = RawRow<typeof wfRun>
export type StepRow = RawRow<typeof wfRunStep>
export type EntryRow = RawRow<typeof wfRunEntry>
export type WaitRow = RawRow<typeof wfWait>

export interface RunOrigin {
  readonly mode: "resume" | "failed-items" | "restart" | "fork"
  /** For a fork: the path of the step that it starts from. */
  readonly path?: string | undefined
  /** For a fork: whether the output of that step was replaced. */
  readonly isOutputEdited?: boolean | undefined
}

/** What a run was started with, beyond what has a column of its own. */
export interface RunSettings {
  readonly context: Pick<
    RunContext,
    | "promptVariables"
    | "traceparent"
    | "reasoning"
    | "isPreview"
    | "simulate"
    | "fixtures"
    | "liveReads"
    | "liveToolIds"
    | "freezeTools"
    | "agentOverride"
    | "executionOverride"
  >
  readonly isChecked: boolean
  readonly vouched: readonly string[]
  readonly budget?: (Budget & { readonly id: string }) | undefined
  readonly redo?: ForkOverrides | undefined
  /** How the run was made from its source. Release 0.1.0 did not store it. */
  readonly origin?: RunOrigin | undefined
  readonly testOverrides?: TestOverrides | undefined
  /** The key under which the parent's timeline shows this run's events. */
  readonly relayAs?: string | undefined
  /** For a child run: the thread of its root. */
  readonly rootThreadId?: string | undefined
  /** Whether a model started this run, or one of its ancestors, as a tool. */
  readonly isDelegated?: true | undefined
  /** For a child run: the tools that a loop or an error route of an ancestor could call again. */
  readonly repeatedToolIds?: readonly string[] | undefined
  /** Whether parsing the input only added to it, so that it is still a valid input of the trigger's schema. */
  readonly isInputReparsable?: boolean | undefined
  /** Whether a run with the same keys came before, whose children's steps this run's children inherit. */
  readonly isRepeat?: boolean | undefined
}

export const decodeStateRow = (
  row: Pick<RunRow, "status" | "output_node_id" | "output" | "failure" | "error" | "failed_items">,
): RunState => ({
  status: row.status,
  hasResult: row.output_node_id !== null,
  output: decode(row.output),
  failure: decode(row.failure),
  failedItems: row.failed_items,
  blockedReason: row.error,
})

export const decodeEntryRow = ({ key, at, attempts, subject, failure, output }: EntryRow): Entry => ({
  key,
  at,
  attempts,
  subject: decode(subject),
  error: decode(failure),
  value: decode(output),
})

/** The weight in a slice of decoding a row whose offloaded values are loaded. */
export const getDecodingWeight = ({ output }: { readonly output: string | null }) =>
  1 + getJsonWeight(output?.length ?? 0)

export const loadEntries = Effect.fnUntraced(function* (
  store: Store,
  rows: unknown,
): Effect.fn.Return<Entry[], StorageError> {
  yield* store.loadOffloadedValues(rows as EntryRow[], "output", "failure")
  return yield* mapInSlices(rows as EntryRow[], decodeEntryRow, getDecodingWeight)
})

export const insertEntry = (
  store: Store,
  runId: string,
  cursor: number,
  { key, attempts, at, subject, error, value }: Entry,
) =>
  withMerge(
    "first",
    undefined,
    sql`INSERT INTO wf_run_entry (run_id, cursor, key, attempts, at, subject, failure, output) VALUES (${runId}, ${cursor},
    ${key}, ${attempts}, ${at}, ${subject && JSON.stringify(subject)}, ${store.encode(error, runId)}, ${store.encode(value, runId)})
    ON CONFLICT DO NOTHING`,
  )

export const decodeStepRow = (row: StepRow): ReducedStep & { readonly cursor: number | undefined } => ({
  cursor: row.cursor ?? undefined,
  path: row.path,
  nodeId: row.node_id,
  nodeKind: row.node_kind,
  parentNodeId: row.parent_node_id ?? undefined,
  itemIndex: row.item_index ?? undefined,
  sequence: row.sequence,
  status: row.status,
  attempts: row.attempts ?? undefined,
  startedAt: row.started_at,
  finishedAt: row.finished_at ?? undefined,
  error: row.error ?? undefined,
  failure: decode(row.failure),
  compensation: decode(row.compensation),
  via: decode(row.via),
  branchResult: decode(row.branch_result),
  meta: decode(row.meta),
  output: decode(row.output),
})

export const decodeWaitRow = ({ id, key, request, deadline, status }: WaitRow): Wait => ({
  id,
  key,
  request: decode(request),
  deadline: deadline ?? undefined,
  held: status === "held",
})

const MAX_ERROR_LENGTH = 8192

/** An error's message for a text column. The whole error is in `failure`. */
export const truncateErrorMessage = (message: string | undefined) => message?.slice(0, MAX_ERROR_LENGTH).toWellFormed()
