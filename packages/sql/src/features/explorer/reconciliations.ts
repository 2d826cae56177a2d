// What is known of the calls whose response was lost. A step stores only the error, which may be a timeout after a payment.
import * as Effect from "effect/Effect"
import type { CallIntent, Reconciliation } from "#internal/core"
import { bindList, sql } from "../../db/sql.ts"
import { catchBlobError } from "../../store/blobs.ts"
import type { WaitRow } from "../../store/rows.ts"
import { decode, Storage } from "../../store/Store.ts"

export interface CallReconciliation {
  /** It is `unknown` until an operator reconciles the call. */
  readonly outcome: "unknown" | Reconciliation["outcome"]
  readonly decidedBy?: string | undefined
  /** Whether the run went on after the outcome `retry`, so that the call's own status is that of a later attempt. */
  readonly isRepeated: boolean
}

/** Returns `undefined` for any other wait, and for that of a compensation. The row's `answer` must be loaded. */
export function decodeReconciliation(row: WaitRow): CallReconciliation | undefined {
  if (row.kind !== "reconciliation" || /\/undo:\d+$/.test(row.key)) return undefined
  const { outcome = "unknown", decidedBy } = decode<Reconciliation | undefined>(row.answer) ?? {}
  return { outcome, decidedBy, isRepeated: outcome === "retry" && Boolean(row.settled) }
}

/** The latest reconciliation of each call of the runs `runIds`, by `<runId>/<key>`. */
export const readReconciliations = Effect.fnUntraced(function* (runIds: readonly string[]) {
  const store = yield* Storage
  const rows = yield* store.rows<WaitRow>(sql`
    SELECT run_id, key, kind, settled, created_at, request, answer FROM wf_wait INDEXED BY wf_wait_run
    WHERE run_id IN ${bindList(runIds)} AND kind || '' = 'reconciliation' AND status || '' <> 'held'
    ORDER BY created_at, answered_at NULLS LAST`)
  const calls = new Map<
    string,
    { runId: string; key: string; toolId: string; at: number; reconciliation: CallReconciliation }
  >()
  for (const row of rows) {
    yield* catchBlobError(store.loadOffloadedValues([row], "answer"), () => Effect.sync(() => (row.answer = null)))
    const { run_id: runId, key, created_at: at } = row
    const reconciliation = decodeReconciliation(row)
    const { toolId } = decode<CallIntent>(row.request)
    if (reconciliation) calls.set(`${runId}/${key}`, { runId, key, toolId, at, reconciliation })
  }
  return calls
})

/** The calls of an agent's turn, each with its key. A call that the provider executed is part of the turn's own step. */
export function listKeyedCalls<Call extends { readonly providerExecuted?: boolean }>(
  path: string,
  { stepNumber, toolCalls }: { readonly stepNumber: number; readonly toolCalls: readonly Call[] },
) {
  const turnKey = `${path}/turn:${stepNumber}`
  let index = 0
  return toolCalls.map((call) => ({ call, key: call.providerExecuted ? turnKey : `${turnKey}/call:${index++}` }))
}

/** How many calls of each of `runIds` and of its descendants have an unknown outcome. It starts from those calls, which are few. */
export const countUnknownCalls = Effect.fnUntraced(function* (runIds: readonly string[]) {
  if (runIds.length === 0) return new Map<string, number>()
  const [rows = []] = yield* (yield* Storage).lookUp<{ runId: string; count: number }>(sql`
    WITH RECURSIVE owners(owner_id) AS (
      SELECT run_id FROM wf_wait INDEXED BY wf_wait_open
        WHERE status = 'open' AND kind = 'reconciliation' AND request ->> 'compensationError' IS NULL
      UNION ALL SELECT (SELECT parent_run_id FROM wf_run WHERE id = owner_id) FROM owners WHERE owner_id IS NOT NULL)
    SELECT owner_id AS runId, count(*) AS count FROM owners WHERE owner_id IN ${bindList(runIds)} GROUP BY owner_id`)
  return new Map(rows.map(({ runId, count }) => [runId, count]))
})
