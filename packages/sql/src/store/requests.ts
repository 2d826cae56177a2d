// The rows that make a repeated request a read.
import * as Effect from "effect/Effect"
import { sql } from "../db/sql.ts"
import type { Store } from "./Store.ts"

export interface RequestRow {
  readonly attemptId: string
  readonly response: string | null
}

const RETENTION_MS = 24 * 60 * 60 * 1000

const selectRequest = (hash: string) =>
  sql`SELECT attempt_id AS "attemptId", response FROM wf_request WHERE hash = ${hash}`

/** Returns the request's row, which has `attemptId` unless another attempt came first. It also deletes expired rows. */
export const claimRequest = (store: Store, hash: string, attemptId: string) =>
  Effect.map(
    store.run(
      [
        sql`DELETE FROM wf_request WHERE created_at < ${store.now() - RETENTION_MS}`,
        sql`INSERT INTO wf_request (hash, attempt_id, created_at) VALUES (${hash}, ${attemptId}, ${store.now()}) ON CONFLICT DO NOTHING`,
        selectRequest(hash),
      ],
      { keys: ["requests"] },
    ),
    (results) => results[2]![0] as unknown as RequestRow,
  )

export const findRequest = (store: Store, hash: string) =>
  Effect.map(store.rows<RequestRow>(selectRequest(hash), {}), ([row]) => row)

export const setResponse = (store: Store, hash: string, response: string) =>
  store.rows(sql`UPDATE wf_request SET response = ${response} WHERE hash = ${hash}`, {})
