import * as Effect from "effect/Effect"
import { describeRound, groupRounds } from "#internal/core"
import { sql } from "../../db/sql.ts"
import { loadEntries } from "../../store/rows.ts"
import { decode, Storage } from "../../store/Store.ts"
import { containsText, readLogEvents } from "./log-events.ts"
import { listKeyedCalls, readReconciliations } from "./reconciliations.ts"

/** Streamed text is stored about once a second, so this covers a turn of more than an hour. */
const MAX_LOG_ROWS = 5000

/** What the model had streamed of turn number `turn`, which has no outcome. */
const readUnfinishedTurn = Effect.fnUntraced(function* (runId: string, path: string, turn: number, afterCursor = 0) {
  const condition = containsText(`"path":${JSON.stringify(path)}`)
  let streamed = { text: "", reasoning: "" }
  for (const event of yield* readLogEvents(runId, condition, { rowLimit: MAX_LOG_ROWS, afterCursor })) {
    if (!("turn" in event) || event.path !== path || event.turn !== turn) continue
    if (event.type === "turn-start") streamed = { text: "", reasoning: "" }
    else if (event.type === "text" || event.type === "reasoning") streamed[event.type] += event.delta
  }
  return streamed.text || streamed.reasoning ? [{ ...streamed, isUnfinished: true }] : []
})

/** The prompt and the turns of the step at `path`, however it ended. `undefined` if there is no such step. */
export const readTranscript = Effect.fnUntraced(function* (runId: string, path: string) {
  const store = yield* Storage
  const [steps = [], entryRows = []] = yield* store.run([
    sql`SELECT meta FROM wf_run_step WHERE run_id = ${runId} AND path = ${path}`,
    sql`SELECT * FROM wf_run_entry WHERE run_id = ${runId} AND subject ->> 'path' = ${path} ORDER BY cursor`,
  ])
  if (steps.length === 0) return undefined
  yield* store.loadOffloadedValues(steps, "meta")
  const { systemPrompt, messages } =
    decode<{ systemPrompt?: string; messages?: { role: string; text: string }[] } | undefined>(steps[0]!.meta) ?? {}
  const rounds = groupRounds(yield* loadEntries(store, entryRows)).get(path) ?? []
  const lastCursor = entryRows.findLast(({ failure }) => failure === null)?.cursor as number | undefined
  const unfinished = yield* readUnfinishedTurn(runId, path, rounds.length, lastCursor)
  const reconciled = yield* readReconciliations([runId])
  const turns = rounds.map(describeRound).map((turn) => ({
    ...turn,
    toolCalls: listKeyedCalls(path, turn).map(({ call, key }) => ({
      ...call,
      reconciliation: reconciled.get(`${runId}/${key}`)?.reconciliation,
    })),
  }))
  return { systemPrompt, messages, turns: [...turns, ...unfinished] }
})
