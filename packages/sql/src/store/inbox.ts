import * as Effect from "effect/Effect"
import { Address, type Message, type RunStatus, type WaitInfo, type WaitRequest } from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { bindList, type Param, type Row, sql, type Statement } from "../db/sql.ts"
import { type AuditRecord, insertAuditRecord } from "./audit-writes.ts"
import type { Fence } from "./changes.ts"
import { decode, type Store } from "./Store.ts"

/** Addresses that the journal reads itself. */
export const RELAY = "relay"
export const STOP = "stop"

/** Makes each run due, unless a worker has it, and names it to be woken either way. */
export const markRunsDue = (runIds: Statement, now: number) => sql`
  UPDATE wf_run SET due_at = CASE WHEN owner IS NULL THEN ${now} ELSE due_at END
  WHERE id IN ${runIds} AND finished_at IS NULL RETURNING id AS run_id_to_wake`

/** Stores a message for a run that has not ended, and wakes it. The first result has a row if the message is new. */
export const insertMessage = (
  runId: string,
  address: string,
  payload: Param,
  now: number,
  dedupeKey?: string,
): Statement[] => [
  sql`INSERT INTO wf_message (run_id, address, dedupe_key, sent_at, payload)
    SELECT id, ${address}, ${dedupeKey}, ${now}, ${payload} FROM wf_run WHERE id = ${runId} AND finished_at IS NULL
    ON CONFLICT DO NOTHING RETURNING id`,
  markRunsDue(sql`(${runId})`, now),
]

/** Answers a wait if it is still open, all in one batch, so of two answers one wins. The last result has a row if this one did. */
export function answerWait(waitId: string, kind: WaitRequest["kind"], payload: Param, now: number): Statement[] {
  const isOpen = sql`id = ${waitId} AND kind = ${kind} AND status = 'open' AND (deadline IS NULL OR deadline > ${now})`
  return [
    sql`INSERT INTO wf_message (run_id, address, sent_at, payload)
      SELECT run_id, ${Address.wait(waitId)}, ${now}, ${payload} FROM wf_wait WHERE ${isOpen}`,
    markRunsDue(sql`(SELECT run_id FROM wf_wait WHERE ${isOpen})`, now),
    sql`UPDATE wf_wait SET status = 'answered', answered_at = ${now}, answer = ${kind === "child" ? null : payload}
      WHERE ${isOpen} RETURNING id`,
  ]
}

export const selectMessages = (runId: string, afterId: number) =>
  sql`SELECT id, address, sent_at, payload FROM wf_message WHERE run_id = ${runId} AND id > ${afterId} AND NOT is_read ORDER BY id`

export const loadMessages = Effect.fnUntraced(function* (
  store: Store,
  rows: Row[] = [],
): Effect.fn.Return<Message[], StorageError> {
  yield* store.loadOffloadedValues(rows, "payload")
  return rows.map((row) => ({
    id: row.id as number,
    address: row.address as string,
    sentAt: row.sent_at as number,
    payload: decode(row.payload),
  }))
})

/** Returns the unread messages after `afterId`, or `undefined` if the run's epoch is no longer `epoch`. */
export const readInbox = Effect.fnUntraced(function* (store: Store, { runId, epoch }: Fence, afterId: number) {
  const [[run] = [], rows] = yield* store.run([
    sql`SELECT epoch FROM wf_run WHERE id = ${runId}`,
    selectMessages(runId, afterId),
  ])
  return run?.epoch === epoch ? yield* loadMessages(store, rows) : undefined
})

/** Returns the id of the latest message of each of `runIds` that has one. */
export const pollMessages = (store: Store, runIds: readonly string[]) =>
  store.rows<{ runId: string; lastMessageId: number }>(sql`SELECT * FROM (
    SELECT value AS runId, (SELECT id FROM every.wf_message WHERE run_id = value ORDER BY id DESC LIMIT 1) AS lastMessageId
    FROM ${bindList(runIds)} AS leased) AS latest WHERE lastMessageId IS NOT NULL`)

/** Stores a message and wakes its run, unless the run has ended. Returns `undefined` if there is no such run. */
export const sendMessage = Effect.fnUntraced(function* (
  store: Store,
  runId: string,
  {
    address,
    json,
    dedupeKey,
    audit,
  }: {
    readonly address: string
    readonly json: string
    readonly dedupeKey: string | undefined
    readonly audit: AuditRecord
  },
  now: number,
) {
  const hasKey = sql`EXISTS (SELECT 1 FROM wf_message WHERE run_id = ${runId} AND address = ${address} AND dedupe_key = ${dedupeKey})`
  const [, inserted = [], , [run] = []] = yield* store.run(
    [
      insertAuditRecord(runId, audit, now, sql`finished_at IS NULL AND NOT ${hasKey}`),
      ...insertMessage(runId, address, store.encodeText(json, runId), now, dedupeKey),
      sql`SELECT status, ${hasKey} AS has_key FROM wf_run WHERE id = ${runId}`,
    ],
    { runIds: [runId], changesAdmission: true },
  )
  const result = inserted.length > 0 ? "inserted" : run?.has_key ? "duplicate" : "rejected"
  return run && ({ result, status: run.status as RunStatus } as const)
})

/** Stores `json` as the answer to an open wait. Of concurrent calls, only one returns true. */
export const resolveWait = (store: Store, { id, runId, kind }: WaitInfo, json: string, now: number) =>
  Effect.map(
    store.run(answerWait(id, kind, store.encodeText(json, runId), now), { runIds: [runId], changesAdmission: true }),
    (results) => results.at(-1)!.length > 0,
  )

/** A channel message that a run accepted and never read. `payload` is as stored, so it may be a blob pointer. */
export interface UnreadMessage {
  readonly address: string
  readonly payload: string | null
  readonly dedupeKey: string
}

export const listUnreadMessages = (store: Store, runId: string) =>
  store.rows<UnreadMessage>(sql`SELECT address, payload, coalesce(dedupe_key, 'weft:' || id) AS dedupeKey FROM wf_message
    WHERE run_id = ${runId} AND NOT is_read AND instr(address, ${Address.channel("")}) = 1 ORDER BY id`)
