import * as Effect from "effect/Effect"
import type { CallIntent, UnknownCall } from "#internal/core"
import type { StorageError } from "../db/errors.ts"
import { type Row, sql } from "../db/sql.ts"
import { decode, type Store } from "./Store.ts"
import { getRootThreadId, isTrial, type StoredRun } from "./StoredRun.ts"
import { selectTree } from "./terminate.ts"

/** Decodes `wf_wait` rows of the kind `reconciliation`. */
export const decodeUnknownCalls = Effect.fnUntraced(function* (
  store: Store,
  rows: Row[] = [],
): Effect.fn.Return<UnknownCall[], StorageError> {
  yield* store.loadOffloadedValues(rows, "answer")
  return rows.map(({ id, key, request, answer }) => ({
    waitId: id as string,
    key: key as string,
    request: decode<CallIntent>(request),
    answer: decode(answer),
  }))
})

/** Lists the unreconciled calls of `toolId` in the other runs of a thread and, with `includesOwnTree`, under the root of `run`. */
export const listUnknownCalls = Effect.fnUntraced(function* (
  store: Store,
  run: StoredRun,
  toolId: string,
  includesOwnTree: boolean,
) {
  const threadId = getRootThreadId(run)
  const isUnknown = sql`kind = 'reconciliation' AND request ->> 'toolId' = ${toolId}`
  const inOwnTree = sql`SELECT id, key, request FROM wf_wait INDEXED BY wf_wait_run
    WHERE run_id IN ${selectTree(run.rootRunId)} AND +status = 'open' AND ${isUnknown}`
  // It starts from the open reconciliations, which are few, and not from the thread's runs.
  const inThread = sql`SELECT wait.id, key, request FROM wf_wait AS wait INDEXED BY wf_wait_open
      CROSS JOIN wf_run AS run ON run.id = wait.run_id CROSS JOIN wf_run AS root ON root.id = run.root_run_id
    WHERE wait.status = 'open' AND ${isUnknown} AND +root.thread_id = ${threadId} AND root.is_trial = ${isTrial(run)} AND root.id <> ${run.rootRunId}`
  const rows = (yield* store.run([...(threadId ? [inThread] : []), ...(includesOwnTree ? [inOwnTree] : [])])).flat()
  return yield* decodeUnknownCalls(store, rows)
})
