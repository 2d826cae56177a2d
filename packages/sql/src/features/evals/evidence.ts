import * as Effect from "effect/Effect"
import { addUsage, type describeRound, NO_USAGE, type StepRecord, type Usage } from "#internal/core"
import { createNotFoundError } from "../../db/errors.ts"
import { sql } from "../../db/sql.ts"
import { readSteps } from "../../store/trace.ts"
import type { RunRow } from "../../store/rows.ts"
import { decode, Storage } from "../../store/Store.ts"
import { selectTree } from "../../store/terminate.ts"
import { USAGE_ALIASES } from "../../store/usage.ts"

/** A call by a tool node, an agent, a machine or a compensation. */
export interface RecordedCall {
  readonly toolId: string
  readonly args: unknown
  readonly output: unknown
}

/** What a run did, as checks see it. `steps` are its own, while `calls` and `usage` include its descendants'. */
export type Evidence = Effect.Success<ReturnType<typeof readEvidence>>

function listStepCalls({ nodeKind, meta, output }: StepRecord): RecordedCall[] {
  if (nodeKind === "tool" || nodeKind === "http") return [{ toolId: meta!.toolId as string, args: meta!.args, output }]
  const rounds = nodeKind === "agent" ? ((meta?.steps ?? []) as ReturnType<typeof describeRound>[]) : []
  return rounds
    .flatMap(({ toolCalls }) => toolCalls)
    .map(({ toolName, input, output }) => ({ toolId: toolName, args: input, output }))
}

/** The arguments of a compensation are not stored. */
const listCompensationCalls = ({ compensation }: StepRecord): RecordedCall[] =>
  compensation ? [{ toolId: compensation.toolId, args: undefined, output: undefined }] : []

/** A machine's call is known by its key. Its arguments are the machine's state, which is not stored. */
function findMachineCall(key: string): RecordedCall[] {
  const name = /\/call:([^/]+)$/.exec(key)?.[1]
  return name === undefined ? [] : [{ toolId: decodeURIComponent(name), args: undefined, output: undefined }]
}

/** What a run and its children did, for checks to grade. */
export const readEvidence = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const [family = [], tokens = [], machineCalls = []] = yield* store.run([
    sql`SELECT id, status, error, failure, output_node_id, started_at, finished_at, CASE id WHEN ${runId} THEN output END AS output
      FROM wf_run WHERE id IN ${selectTree(runId)} ORDER BY id`,
    sql`SELECT model_id, ${USAGE_ALIASES} FROM wf_run_usage
      WHERE run_id IN ${selectTree(runId)}`,
    sql`SELECT key FROM wf_run_entry WHERE run_id IN ${selectTree(runId)} AND subject IS NULL AND key LIKE '%/call:%'`,
  ])
  const runs = family as unknown as RunRow[]
  const run = runs.find(({ id }) => id === runId)
  if (!run) return yield* createNotFoundError("run", runId)
  yield* store.loadOffloadedValues([run], "output", "failure")
  const traces = yield* Effect.forEach(runs, ({ id }) => readSteps(id))
  const failure = decode<{ _tag: string; includesDenial?: boolean } | undefined>(run.failure)
  const usage = new Map<string, Usage>()
  for (const row of tokens as unknown as (Usage & { model_id: string })[])
    usage.set(row.model_id, addUsage(usage.get(row.model_id) ?? NO_USAGE, row))
  return {
    hasEnded: runs.every(({ finished_at }) => finished_at !== null),
    outputNodeId: run.output_node_id,
    output: decode(run.output),
    error: run.error,
    /** Whether it failed because an approval was denied. */
    isDenied: failure?._tag === "ToolDeniedError" || failure?.includesDenial === true,
    runId,
    durationMs: run.finished_at === null || run.started_at === null ? null : run.finished_at - run.started_at,
    steps: traces[runs.indexOf(run)]! as readonly StepRecord[],
    calls: [
      ...traces.flat().flatMap(listStepCalls),
      ...traces.flat().flatMap(listCompensationCalls),
      ...machineCalls.flatMap(({ key }) => findMachineCall(key as string)),
    ],
    usage: Object.fromEntries(usage),
  }
})
