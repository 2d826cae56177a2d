import * as Effect from "effect/Effect"
import {
  type ApprovalRequest,
  type Decision,
  describeWait,
  type CallIntent,
  type Reconciliation,
  type StoredError,
  type WaitInfo,
} from "#internal/core"
import { bindList, sql, type Statement } from "../db/sql.ts"
import { decodeWaitRow, type WaitRow } from "./rows.ts"
import { catchBlobError } from "./blobs.ts"
import { decode, Storage, type Store } from "./Store.ts"
import { selectTree } from "./terminate.ts"

/** A wait as it is stored. */
export interface StoredWait extends WaitInfo {
  readonly status: Exclude<WaitRow["status"], "held">
  readonly createdAt: number
  readonly answeredAt?: number | undefined
  /** The decision or the reconciliation, with who made it. */
  readonly answer?: Decision | Reconciliation | undefined
  /** What the call returned to a worker that had lost the run by then. */
  readonly evidence?: { readonly output?: unknown; readonly error?: StoredError } | undefined
  /** Set in place of `answer` and `evidence` if the blob of either cannot be read. */
  readonly blobError?: string | undefined
}

/** Which waits `listWaits` returns. */
export interface WaitFilter {
  readonly id?: string | undefined
  /** The waits of this run and of its descendants. */
  readonly runId?: string | undefined
  readonly kind?: WaitInfo["kind"] | undefined
  /** The default is `open`. */
  readonly status?: "open" | "all" | undefined
  /** The id of the last wait of the page before. */
  readonly after?: string | undefined
  /** The default is 1,000. */
  readonly limit?: number | undefined
}

const DEFAULT_LIMIT = 1000
const LISTED_KINDS = ["approval", "reconciliation", "event"]

/** The statements that together select a page of waits. Each reads one range of an index. */
function selectWaits(filter: WaitFilter, ofRunIds: Statement | undefined): Statement[] {
  const { id, runId, kind, status = "open", after = "", limit = DEFAULT_LIMIT } = filter
  const kinds = kind ? [kind] : LISTED_KINDS
  const hasStatus = status === "open" ? sql`status = 'open'` : sql`status <> 'held'`
  const matches = sql`${hasStatus} AND kind IN ${bindList(kinds)}`
  if (id !== undefined) return [sql`SELECT * FROM wf_wait WHERE id = ${id} AND ${matches}`]
  const runIds = runId === undefined ? ofRunIds : selectTree(runId)
  // The concatenation keeps the planner from reading all waits in the order of their ids.
  if (runIds)
    return [
      sql`SELECT * FROM wf_wait INDEXED BY wf_wait_run WHERE run_id IN ${runIds} AND ${matches} AND id || '' > ${after}
        ORDER BY id || '' LIMIT ${limit}`,
    ]
  const index = status === "open" ? sql`wf_wait_open` : sql`wf_wait_kind`
  return kinds.map(
    (kind) =>
      sql`SELECT * FROM wf_wait INDEXED BY ${index} WHERE ${hasStatus} AND kind = ${kind} AND id > ${after} ORDER BY id LIMIT ${limit}`,
  )
}

/** What runs need from outside, oldest first. */
export const listWaits = (filter: WaitFilter = {}) => listWaitsOfRuns(filter, undefined)

/** Like `listWaits`. Unless `filter` names a wait or a run, it reads only those of the runs that `ofRunIds` selects. */
export const listWaitsOfRuns = Effect.fnUntraced(function* (filter: WaitFilter, ofRunIds: Statement | undefined) {
  const store = yield* Storage
  const selected = (yield* store.run(selectWaits(filter, ofRunIds))).flat() as unknown as WaitRow[]
  const rows = selected.toSorted((a, b) => (a.id < b.id ? -1 : 1)).slice(0, filter.limit ?? DEFAULT_LIMIT)
  const blobErrors = new Map<WaitRow, string>()
  for (const row of rows) {
    if (row.answer === null && row.evidence === null) continue
    yield* catchBlobError(store.loadOffloadedValues([row], "answer", "evidence"), ({ message }) =>
      Effect.sync(() => blobErrors.set(row, message)),
    )
  }
  return rows.map((row): StoredWait => ({
    ...describeWait(row.run_id, decodeWaitRow(row))!,
    status: row.status as StoredWait["status"],
    createdAt: row.created_at,
    answeredAt: row.answered_at ?? undefined,
    ...(blobErrors.has(row)
      ? { blobError: blobErrors.get(row) }
      : { answer: decode(row.answer), evidence: decode(row.evidence) }),
  }))
})

/** Returns the request of an open approval, with the parts that `listWaits` omits. */
export const findOpenApproval = Effect.fnUntraced(function* (waitId: string) {
  const [wait] = yield* (yield* Storage).rows<WaitRow>(
    sql`SELECT request FROM wf_wait WHERE id = ${waitId} AND kind = 'approval' AND status = 'open'`,
  )
  return wait && decode<ApprovalRequest>(wait.request)
})

/** Returns the key, the request and the evidence of an open reconciliation. */
export const findOpenReconciliation = Effect.fnUntraced(function* (waitId: string) {
  const store = yield* Storage
  const [wait] = yield* store.rows<WaitRow>(
    sql`SELECT key, request, evidence FROM wf_wait WHERE id = ${waitId} AND kind = 'reconciliation' AND status = 'open'`,
  )
  if (!wait) return undefined
  yield* store.loadOffloadedValues([wait], "evidence")
  return {
    key: wait.key,
    request: decode<CallIntent>(wait.request),
    evidence: decode<StoredWait["evidence"]>(wait.evidence),
  }
})

/** Stores what calls returned to a worker that had lost their run, by wait id, for whoever reconciles them. */
export const saveEvidence = (store: Store, runId: string, evidence: ReadonlyMap<string, StoredWait["evidence"]>) =>
  Effect.asVoid(
    store.run(
      [...evidence].map(
        ([id, value]) => sql`UPDATE wf_wait SET evidence = ${store.encode(value, runId)} WHERE id = ${id}`,
      ),
      { runIds: [runId] },
    ),
  )
