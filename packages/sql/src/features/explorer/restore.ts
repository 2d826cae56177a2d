import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import {
  createStepRestorer,
  findNode,
  getTriggerKey,
  isPassthroughKind,
  listBindings,
  mapInSlices,
  type Plan,
  type PlanNode,
  StepPath,
  type StepRecord,
  yieldIfHeavy,
} from "#internal/core"
import { bindList, sql } from "../../db/sql.ts"
import { markWaiting } from "../../store/trace.ts"
import { decodeStepRow, loadEntries, type RunRow, type StepRow } from "../../store/rows.ts"
import { Storage } from "../../store/Store.ts"
import { loadStoredRun } from "../../store/StoredRun.ts"

/** Names one step of one run. */
export interface StepKey {
  readonly runId: string
  readonly path: string
}
/** `cursor` is its position in the run's timeline, once it has ended. */
export type RestoredStep = StepRecord & { readonly runId: string; readonly cursor: number | undefined }

/** The weight in a slice of finding, reading or restoring a step. */
const STEP_WEIGHT = 4

/** Pairs for `IN`, in one parameter. */
export const bindPairs = (pairs: readonly (readonly [string, string])[]) =>
  sql`(SELECT value ->> 0, value ->> 1 FROM json_each(${JSON.stringify(pairs)}))`

/** The path of the step that a ref means, when it is read in the graph that contains the step at `path`. */
function resolveRefPath(plan: Plan, path: string, nodeId: string): string[] {
  const segments = StepPath.listSegments(path)
  const iteration = segments.slice(0, -2).join("/")
  const planned = (iteration ? findNode(plan, iteration)!.subplan! : plan).byId.get(nodeId)
  if (planned) return [[...segments.slice(0, -1), planned.segment].join("/")]
  return iteration ? resolveRefPath(plan, iteration, nodeId) : []
}

/** The steps whose outputs a step's input and arguments are made of. An item is part of its iteration's source. */
function readBy(plan: Plan, path: string): string[] {
  const refsOf = ({ node }: PlanNode) =>
    listBindings(node).flatMap(([, bound]) => (bound.kind === "ref" ? bound.nodeId : []))
  const planned = findNode(plan, path)!
  const iteration = StepPath.getContainer(path)
  if (planned.node.kind === "trigger" && iteration)
    return refsOf(findNode(plan, iteration)!).flatMap((id) => resolveRefPath(plan, iteration, id))
  return [...planned.incoming.map(({ from }) => from.node.id), ...refsOf(planned)].flatMap((id) =>
    resolveRefPath(plan, path, id),
  )
}

/** The rows that it takes to restore some steps. A node that only forwards has no value of its own, so it leads further. */
function listRequiredPaths(plan: Plan, requested: readonly string[]): string[] {
  const followed = new Set(requested)
  const needed = new Set(requested)
  for (const path of followed) {
    for (const source of readBy(plan, path)) {
      needed.add(source)
      // The output of a routed failure contains the node's input.
      const { node, outgoing } = findNode(plan, source)!
      if (isPassthroughKind(node.kind) || outgoing.some(({ isError }) => isError)) followed.add(source)
    }
  }
  return [...needed]
}

/** Stored steps with all their values, in the order asked for. It reads only the rows that those values are made of. */
export const restoreStepsAt = Effect.fnUntraced(function* (keys: readonly StepKey[]) {
  if (keys.length === 0) return []
  const store = yield* Storage
  const requested = Arr.groupBy(keys, ({ runId }) => runId)
  const runIds = bindList(Object.keys(requested))
  const runRows = yield* store.rows<RunRow>(sql`SELECT * FROM wf_run WHERE id IN ${runIds}`)
  const runs = yield* Effect.forEach(runRows, (row) => loadStoredRun(store, row))

  const needed = runs.flatMap(({ id, graph }) =>
    listRequiredPaths(
      graph.plan,
      requested[id]!.map(({ path }) => path),
    ).map((path) => [id, path] as const),
  )
  const agents = runs.flatMap(({ id, graph }) =>
    requested[id]!.filter(({ path }) => findNode(graph.plan, path)!.node.kind === "agent").map(
      ({ path }) => [id, path] as const,
    ),
  )
  const yieldIfMany = yieldIfHeavy(STEP_WEIGHT * needed.length)
  yield* yieldIfMany
  const [stepRows = [], entryRows = [], waitRows = []] = yield* store.run([
    sql`SELECT * FROM wf_run_step WHERE (run_id, path) IN ${bindPairs(needed)} ORDER BY cursor NULLS LAST`,
    sql`SELECT * FROM wf_run_entry WHERE run_id IN ${runIds} AND CASE WHEN subject IS NULL
        THEN key IN ${bindList(runs.map(({ graph }) => getTriggerKey(graph)))}
        ELSE (run_id, subject ->> 'path') IN ${bindPairs(agents)} END
      ORDER BY cursor`,
    sql`SELECT run_id, key FROM wf_wait WHERE run_id IN ${runIds} AND status = 'open' AND kind <> 'child'`,
  ])
  yield* store.loadOffloadedValues(stepRows, "output", "meta", "branch_result", "failure")
  yield* yieldIfMany

  const restored = new Map<string, Map<string, RestoredStep>>()
  for (const { id: runId, graph, input } of runs) {
    const own = (rows: typeof stepRows) => rows.filter((row) => row.run_id === runId)
    const entries = yield* loadEntries(store, own(entryRows))
    const checked = entries.find(({ key }) => key === getTriggerKey(graph))
    const reduced = own(stepRows).map((row) => ({ ...decodeStepRow(row as unknown as StepRow), runId }))
    const stored = new Map(reduced.map((step) => [step.path, step]))
    const steps = yield* mapInSlices(
      reduced,
      createStepRestorer(graph.plan, checked ? checked.value : input, stored, entries),
    )
    const byPath = new Map(steps.map((step) => [step.path, step]))
    markWaiting(
      byPath,
      own(waitRows).map(({ key }) => key as string),
    )
    restored.set(runId, byPath)
  }
  yield* yieldIfMany
  return keys.flatMap(({ runId, path }) => restored.get(runId)?.get(path) ?? [])
})
