import * as Effect from "effect/Effect"
import type { describeRound } from "#internal/core"
import { bindList, sql } from "../../db/sql.ts"
import { catchBlobError } from "../../store/blobs.ts"
import type { RunRow } from "../../store/rows.ts"
import { Storage } from "../../store/Store.ts"
import { loadStoredRun, MAY_HAVE_LIVE_TOOLS } from "../../store/StoredRun.ts"
import { type CallReconciliation, listKeyedCalls, readReconciliations } from "./reconciliations.ts"
import { createSimulationCheck } from "./simulation.ts"
import { bindPairs, type RestoredStep, restoreStepsAt, type StepKey } from "./restore.ts"
import { type RunBounds, withinBounds } from "./run-filter.ts"
import { LISTED_RUNS } from "./search.ts"

/** No index leads from a tool or an agent to its calls, since every step would pay for it. This many runs are searched. */
const RECENT_RUNS = 2000

const listRecentRuns = (bounds?: RunBounds) =>
  sql`(SELECT id FROM ${LISTED_RUNS} WHERE ${withinBounds(bounds)} ORDER BY id DESC LIMIT ${RECENT_RUNS})`

interface CallQuery {
  readonly limit: number
  readonly includeTrials?: boolean | undefined
  readonly bounds?: RunBounds | undefined
}

/** Leaves out the steps whose blobs cannot be read. Their run's own page reports the error. */
const restoreReadableSteps = (keys: readonly StepKey[]) =>
  catchBlobError(restoreStepsAt(keys), () =>
    Effect.map(
      Effect.forEach(keys, (key) => catchBlobError(restoreStepsAt([key]), () => Effect.succeed([]))),
      (steps) => steps.flat(),
    ),
  )

/** The latest steps of a stored agent. A graph may name it by any of `names`: its id or its slug. */
export const listRecentAgentSteps = Effect.fnUntraced(function* (
  names: readonly string[],
  { limit, includeTrials, bounds }: CallQuery,
) {
  const store = yield* Storage
  const keys = yield* store.rows<StepKey>(sql`SELECT run_id AS runId, path FROM wf_run_step
    WHERE run_id IN (SELECT id FROM wf_run WHERE id IN ${listRecentRuns(bounds)} AND manifest_hash IS NOT NULL AND ${includeTrials ? sql`TRUE` : sql`NOT is_trial`})
      AND CASE WHEN node_kind = 'agent' AND meta NOT LIKE '@%' THEN meta ->> 'agentId' END IN ${bindList(names)}
    ORDER BY started_at DESC LIMIT ${limit}`)
  return yield* restoreReadableSteps(keys)
})

/** One call of a tool, by a tool node or by the agent of `step`. */
export interface ToolInvocation {
  readonly step: RestoredStep
  readonly args: unknown
  readonly output: unknown
  readonly error: string | undefined
  readonly isSimulated: boolean
  readonly reconciliation: CallReconciliation | undefined
}

/** The latest runs that may call a tool. A trial that names it in `liveToolIds` is never left out: its calls are real. */
const listCallingRuns = Effect.fnUntraced(function* (toolId: string, { limit, includeTrials, bounds }: CallQuery) {
  const store = yield* Storage
  const mayBeLive = sql`(NOT is_trial OR coalesce(has_live_tools, ${MAY_HAVE_LIVE_TOOLS}))`
  const rows = yield* store.rows<
    Pick<RunRow, "id" | "graph_hash" | "is_trial">
  >(sql`SELECT id, graph_hash, is_trial FROM wf_run
    WHERE id IN ${listRecentRuns(bounds)} AND ${includeTrials ? sql`TRUE` : mayBeLive}
      AND ${toolId} IN (SELECT value FROM json_each(needs)) ORDER BY id DESC LIMIT ${10 * limit}`)
  const trialIds = rows.flatMap(({ id, is_trial }) => (is_trial ? id : []))
  const simulatingIds = new Set<string>()
  const omittedIds = new Set(trialIds)
  for (const row of yield* store.rows<RunRow>(sql`SELECT * FROM wf_run WHERE id IN ${bindList(trialIds)}`)) {
    const run = yield* catchBlobError(loadStoredRun(store, row), () => Effect.undefined)
    if (!run) continue
    if ((yield* createSimulationCheck(run))(toolId)) simulatingIds.add(run.id)
    if (includeTrials || run.settings.context.liveToolIds?.includes(toolId)) omittedIds.delete(run.id)
  }
  return { runs: rows.filter(({ id }) => !omittedIds.has(id)), simulatingIds }
})

/** The latest calls of a tool. */
export const listRecentToolCalls = Effect.fnUntraced(function* (toolId: string, query: CallQuery) {
  const store = yield* Storage
  const { limit } = query
  const { runs, simulatingIds } = yield* listCallingRuns(toolId, query)
  const toolNodes: [string, string][] = []
  for (const { id, graph_hash } of runs) {
    const graph = yield* catchBlobError(store.snapshots.loadGraph(graph_hash), () => Effect.undefined)
    for (const node of graph?.dependents ?? [])
      if (node.kind === "tool" && node.config.toolId === toolId) toolNodes.push([id, node.id])
  }
  const storedKeys = yield* store.rows<StepKey & { at: number; names: string }>(sql`
    SELECT run_id AS runId, path, started_at AS at, '[]' AS names FROM wf_run_step WHERE (run_id, node_id) IN ${bindPairs(toolNodes)}
    UNION ALL
    SELECT run_id, subject ->> 'path' AS path, max(at), CAST(json_group_array(DISTINCT subject ->> 'toolName') AS text)
      FROM wf_run_entry
      WHERE run_id IN ${bindList(runs.map(({ id }) => id))} AND coalesce(subject ->> 'toolId', subject ->> 'toolName') = ${toolId}
      GROUP BY run_id, path
    ORDER BY at DESC LIMIT ${limit}`)

  const reconciled = yield* readReconciliations(runs.map(({ id }) => id))
  // An agent's call that waits for its reconciliation has no entry yet.
  const interruptedKeys = [...reconciled.values()].flatMap((call) => {
    const path = call.toolId === toolId && /^(.*)\/turn:\d+\/call:\d+$/.exec(call.key)?.[1]
    return path ? { runId: call.runId, path, at: call.at } : []
  })
  const getStepId = ({ runId, path }: StepKey) => `${runId}/${path}`
  const latestKeys = [...storedKeys, ...interruptedKeys].toSorted((a, b) => b.at - a.at)
  const keys = [...new Map(latestKeys.map((key) => [getStepId(key), key])).values()].slice(0, limit)

  // An agent's trace has the names that its model knew the tool by.
  const namesByStep = new Map(storedKeys.map((key) => [getStepId(key), JSON.parse(key.names) as string[]]))
  const listCalls = (step: RestoredStep): ToolInvocation[] => {
    const { runId, path, meta = {}, output, error } = step
    const findReconciled = (key: string) => reconciled.get(`${runId}/${key}`)
    const describeCall = (key: string) => ({
      step,
      isSimulated: simulatingIds.has(runId),
      reconciliation: findReconciled(key)?.reconciliation,
    })
    if (meta.toolId === toolId) return [{ ...describeCall(path), args: meta.args, output, error }]
    const names = namesByStep.get(getStepId(step)) ?? []
    return ((meta.steps ?? []) as ReturnType<typeof describeRound>[])
      .flatMap((turn) => listKeyedCalls(path, turn))
      .filter(({ call, key }) => names.includes(call.toolName) || findReconciled(key)?.toolId === toolId)
      .map(({ call, key }) => ({ ...describeCall(key), args: call.input, output: call.output, error: call.error }))
      .toReversed()
  }
  return (yield* restoreReadableSteps(keys)).flatMap(listCalls).slice(0, limit)
})
