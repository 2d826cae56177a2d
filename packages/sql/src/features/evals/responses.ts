import * as Effect from "effect/Effect"
import { type Decision, isRecord, type Received, type WaitRequest } from "#internal/core"
import type { StorageError } from "../../db/errors.ts"
import { type Row, sql } from "../../db/sql.ts"
import { loadJournal } from "../../store/journal.ts"
import { decode, Storage, type Store } from "../../store/Store.ts"
import type { EvalRow } from "./format.ts"

type Responses = { [Name in "decisions" | "messages"]: NonNullable<EvalRow["tools"][Name]>[number][] }

interface WaitRow {
  readonly key: string
  readonly request: string
  readonly answer: string | null
}

/** The keys under which a wait node, a machine and a code step read messages. */
const RECEIVE_KEY = /\/(wait|wait:\d+|read:\d+)$/

/** A run's ended approvals by key, and its children. A resumed or forked run has inherited some from its sources. */
const readLineage = Effect.fnUntraced(function* (store: Store, runId: string) {
  const [approvals, childIds] = [new Map<string, WaitRow>(), new Set<unknown>()]
  for (let id: string | null | undefined = runId; id;) {
    const [waits = [], children = [], [run] = []]: readonly (readonly Row[])[] = yield* store.run([
      sql`SELECT key, request, answer FROM wf_wait
        WHERE run_id = ${id} AND kind = 'approval' AND status IN ('answered', 'expired') ORDER BY id`,
      sql`SELECT id FROM wf_run WHERE parent_run_id = ${id}`,
      sql`SELECT source_run_id FROM wf_run WHERE id = ${id}`,
    ])
    yield* store.loadOffloadedValues(waits, "answer")
    const latestByKey = new Map((waits as unknown as WaitRow[]).map((wait) => [wait.key, wait]))
    for (const [key, wait] of latestByKey) approvals.getOrInsert(key, wait)
    for (const child of children) childIds.add(child.id)
    id = run?.source_run_id as string | null | undefined
  }
  return { approvals, childIds }
})

/** The decisions and the messages that a run and its descendants received. An approval that expired is a denial. */
export const readResponses = Effect.fnUntraced(function* (
  runId: string,
  stepPrefix: string = "",
): Effect.fn.Return<Responses, StorageError, Storage> {
  const store = yield* Storage
  const { approvals, childIds } = yield* readLineage(store, runId)
  const responses: Responses = { decisions: [], messages: [] }
  for (const [key, wait] of approvals) {
    const { title, toolId } = decode<WaitRequest & { kind: "approval" }>(wait.request)
    const { approved = false, note, corrections } = decode<Decision | undefined>(wait.answer) ?? {}
    responses.decisions.push({ step: stepPrefix + key, title, toolId, approved, note, corrections })
  }
  for (const { key, value } of yield* loadJournal(store, runId)) {
    const step = stepPrefix + key
    if (RECEIVE_KEY.test(key) && Array.isArray(value)) {
      if (value.length === 0) responses.messages.push({ step })
      for (const { channel, payload } of value as Received[]) responses.messages.push({ step, channel, payload })
    } else if (isRecord(value) && childIds.has(value.runId)) {
      const { decisions, messages } = yield* readResponses(value.runId as string, `${step}/`)
      responses.decisions.push(...decisions)
      responses.messages.push(...messages)
    }
  }
  return responses
})
