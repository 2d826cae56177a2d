// Reads the audit trail. A wait stores its own answer, so the decisions of every release are part of it.
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { ApprovalRequest, CallIntent, Decision, Reconciliation } from "#internal/core"
import { sql, type Statement } from "../db/sql.ts"
import type { Attribution, AuditDetails, AuditRecord } from "./audit-writes.ts"
import { catchBlobError } from "./blobs.ts"
import type { WaitRow } from "./rows.ts"
import { decode, Storage, type Store } from "./Store.ts"
import { selectTree } from "./terminate.ts"

/** A decision, reconciliation, message, cancel or repair. The `runId` of a repair is the run that it started. */
export interface AuditEntry extends Attribution, AuditDetails {
  /** For a decision or a reconciliation, the id of the wait. */
  readonly id: string
  readonly runId: string
  readonly at: number
  /** Pass it as `before` to read the entries that precede this one. */
  readonly cursor: string
  readonly action: "decision" | "reconciliation" | AuditRecord["action"]
  readonly path?: string | undefined
  readonly title?: string | undefined
  readonly toolId?: string | undefined
  /** What the approver or the operator was shown. */
  readonly summary?: unknown
  readonly approved?: boolean | undefined
  readonly corrections?: Readonly<Record<string, { readonly from?: unknown; readonly to: unknown }>> | undefined
  readonly outcome?: Reconciliation["outcome"] | undefined
  /** Set if a reconciliation is about a compensation that has failed. */
  readonly compensationError?: string | undefined
  /** Set in place of the answer's fields if its blob cannot be read. */
  readonly blobError?: string | undefined
}

/** Which entries `listAuditEntries` returns. */
export interface AuditFilter {
  /** The entries of this run and of its descendants, and the repairs that were started from it. */
  readonly runId?: string | undefined
  /** The `cursor` of the last entry of the page before. */
  readonly before?: string | undefined
  /** The default is 1,000. */
  readonly limit?: number | undefined
}

export const AUDIT_CURSOR_PATTERN = /^(\d{1,15}):(.+)$/
const DEFAULT_LIMIT = 1000

interface AuditRow {
  readonly id: string
  readonly run_id: string
  readonly at: number
  readonly action: AuditRecord["action"]
  readonly requested_by: string | null
  readonly reason: string | null
  readonly details: string
}

function selectEntries({ runId, before = "", limit = DEFAULT_LIMIT }: AuditFilter, ofRunIds: Statement | undefined) {
  const [, beforeAt, beforeId] = AUDIT_CURSOR_PATTERN.exec(before) ?? []
  const selectPage = (source: Statement, at: Statement) => {
    const isBefore = beforeAt
      ? sql`${at} <= ${Number(beforeAt)} AND (${at} < ${Number(beforeAt)} OR id < ${beforeId})`
      : sql`TRUE`
    return sql`SELECT * FROM ${source} AND ${isBefore} ORDER BY ${at} DESC, id DESC LIMIT ${limit}`
  }
  const selectAnswers = (source: Statement) => selectPage(sql`${source} AND answer IS NOT NULL`, sql`answered_at`)
  const selectRecords = (source: Statement) => selectPage(source, sql`at`)
  const runIds = runId === undefined ? ofRunIds : selectTree(runId)
  if (!runIds)
    return [
      selectAnswers(sql`wf_wait INDEXED BY wf_wait_answered WHERE TRUE`),
      selectRecords(sql`wf_audit INDEXED BY wf_audit_time WHERE TRUE`),
    ]
  const statements = [
    selectAnswers(sql`wf_wait INDEXED BY wf_wait_run WHERE run_id IN ${runIds}`),
    selectRecords(sql`wf_audit INDEXED BY wf_audit_run WHERE run_id IN ${runIds}`),
  ]
  if (runId === undefined) return statements
  const successorIds = sql`(SELECT id FROM wf_run INDEXED BY wf_run_source WHERE source_run_id = ${runId})`
  return [
    ...statements,
    selectRecords(sql`wf_audit INDEXED BY wf_audit_run WHERE run_id IN ${successorIds} AND id = run_id`),
  ]
}

const decodeAnswer = Effect.fnUntraced(function* (store: Store, row: WaitRow) {
  const request = decode<Partial<Omit<ApprovalRequest, "kind"> & Omit<CallIntent, "kind">>>(row.request)
  const { title, toolId, summary, compensationError } = request
  const action = row.kind === "approval" ? "decision" : "reconciliation"
  const entry = { action, path: row.key, title, toolId, summary, compensationError } as const
  let blobError: string | undefined
  yield* catchBlobError(store.loadOffloadedValues([row], "answer"), ({ message }) =>
    Effect.sync(() => (blobError = message)),
  )
  if (blobError !== undefined) return { ...entry, blobError }
  const answer = decode<Partial<Decision> & Pick<AuditEntry, "outcome">>(row.answer)
  const original = request.arguments?.correctable?.values ?? {}
  const corrections = answer.corrections && Record.map(answer.corrections, (to, name) => ({ from: original[name], to }))
  const { approved, outcome, decidedBy: requestedBy, note: reason } = answer
  return { ...entry, approved, outcome, corrections, requestedBy, reason }
})

const decodeRecord = ({ action, requested_by, reason, details }: AuditRow) => ({
  ...decode<AuditDetails>(details),
  action,
  requestedBy: requested_by ?? undefined,
  reason: reason ?? undefined,
})

/** Like `listAuditEntries`. Unless `filter` names a run, it reads only those of the runs that `ofRunIds` selects. */
export const listAuditEntriesOfRuns = Effect.fnUntraced(function* (
  filter: AuditFilter,
  ofRunIds: Statement | undefined,
) {
  const store = yield* Storage
  const rows = (yield* store.run(selectEntries(filter, ofRunIds))).flat() as unknown as (WaitRow | AuditRow)[]
  const page = rows
    .map((row) => ({ row, at: "at" in row ? row.at : row.answered_at! }))
    .toSorted((a, b) => b.at - a.at || (a.row.id < b.row.id ? 1 : -1))
    .slice(0, filter.limit ?? DEFAULT_LIMIT)
  const entries: AuditEntry[] = []
  for (const { row, at } of page) {
    const fields = "at" in row ? decodeRecord(row) : yield* decodeAnswer(store, row)
    entries.push({ id: row.id, runId: row.run_id, at, cursor: `${at}:${row.id}`, ...fields })
  }
  return entries
})

/** Who did what to runs, and why, newest first. */
export const listAuditEntries = (filter: AuditFilter = {}) => listAuditEntriesOfRuns(filter, undefined)
