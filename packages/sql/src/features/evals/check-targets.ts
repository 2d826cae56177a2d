// The nodes and tools that a check can name.
import * as Effect from "effect/Effect"
import {
  buildManifest,
  compileGraph,
  type CompiledGraph,
  iterateNodes,
  listLocalToolNames,
  Manifest,
} from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { InvalidRequestError } from "../../db/errors.ts"
import { Definitions } from "../../runtime/definitions/Definitions.ts"
import { findFrozen } from "../../runtime/definitions/lookup.ts"
import { findConnectionTools } from "../../store/connections.ts"
import { iterateRawNodes } from "../../store/definitions/overview.ts"
import { loadRun } from "../../store/inspect.ts"
import { Storage } from "../../store/Store.ts"
import { buildAgentGraph, getTargetId } from "./cell.ts"
import type { Evidence } from "./evidence.ts"
import type { EvalCheck } from "./format.ts"
import { type EvalSet, requireRow, requireSet } from "./sets.ts"

/** An HTTP node's calls are named by their method and host, which may be known only at run time. */
const HTTP_TOOL_ID = /^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /

/** Describes what `check` names that does not exist. A tool of the host exists even if the target cannot call it. */
const describeUnknownTarget = Effect.fnUntraced(function* (
  check: EvalCheck,
  nodeIds: readonly string[],
  localToolIds: readonly string[],
) {
  if ("nodeId" in check)
    return nodeIds.includes(check.nodeId) ? undefined : `The target has no node "${check.nodeId}" to check.`
  if (!("toolId" in check)) return undefined
  const { toolId } = check
  const exists =
    (yield* ToolRegistry).has(toolId) ||
    localToolIds.includes(toolId) ||
    HTTP_TOOL_ID.test(toolId) ||
    (yield* findConnectionTools(yield* Storage, [toolId])).length > 0
  return exists ? undefined : `There is no tool "${toolId}" to check.`
})

/** Why `check` cannot be made of a run, if it names a node or a tool that did not exist for that run. */
export const findCheckProblem = Effect.fnUntraced(function* (check: EvalCheck, { runId, steps, calls }: Evidence) {
  const [ranNodeIds, calledToolIds] = [steps.map(({ nodeId }) => nodeId), calls.map(({ toolId }) => toolId)]
  if (!(yield* describeUnknownTarget(check, ranNodeIds, calledToolIds))) return undefined
  const { graph, manifest } = (yield* loadRun(runId)).run
  const nodeIds = Array.from(iterateNodes(graph.graph), ({ id }) => id)
  return yield* describeUnknownTarget(check, nodeIds, listLocalToolNames(graph, manifest))
})

const readLocalToolNames = Effect.fnUntraced(function* (set: EvalSet, body: unknown) {
  const graph: CompiledGraph = yield* Effect.try(() => compileGraph(body))
  const findCallee: typeof findFrozen = (ref) =>
    ref.id === getTargetId(set.id)
      ? Effect.map(findFrozen({ ...ref, id: set.targetId }), (entry) => entry && { ...entry, id: ref.id })
      : findFrozen(ref)
  return listLocalToolNames(graph, yield* Effect.orElseSucceed(buildManifest(graph, findCallee), () => Manifest.empty))
})

/** The nodes and the local tools of a set's target, in its version and its draft. It is null if that is not stored. */
export const listCheckTargets = Effect.fnUntraced(function* (setId: string) {
  const set = yield* requireSet(setId)
  const definitions = (yield* Definitions)[`${set.targetKind}s`]
  const target = yield* definitions.get(set.targetId)
  if (!target) return null
  const pinned =
    set.targetVersion !== null &&
    (yield* findFrozen({ kind: set.targetKind, id: target.id, version: set.targetVersion }))
  const bodies =
    set.targetKind === "agent"
      ? [buildAgentGraph(getTargetId(set.id))]
      : [target.latest.body, target.draft.body, ...(pinned && pinned.kind === "workflow" ? [pinned.graph] : [])]
  const nodes = new Map<string, { id: string; label: string }>()
  const toolIds = new Set<string>()
  for (const body of bodies) {
    for (const { id, label } of iterateRawNodes(body))
      if (typeof id === "string") nodes.getOrInsert(id, { id, label: typeof label === "string" && label ? label : id })
    // A draft need not compile.
    for (const name of yield* Effect.orElseSucceed(readLocalToolNames(set, body), () => [])) toolIds.add(name)
  }
  return { nodes: [...nodes.values()], toolIds: [...toolIds] }
})

const getTargetName = (check: EvalCheck) =>
  "nodeId" in check ? `node ${check.nodeId}` : "toolId" in check ? `tool ${check.toolId}` : undefined

/** Rejects checks on a node or a tool that does not exist. One that the stored row already names may stay. */
export const rejectUnknownTargets = Effect.fnUntraced(function* (
  setId: string,
  rowId: string | undefined,
  checks: readonly EvalCheck[],
) {
  const known = new Set((rowId === undefined ? [] : (yield* requireRow(rowId)).checks.checks).map(getTargetName))
  const isAdded = (check: EvalCheck) => getTargetName(check) !== undefined && !known.has(getTargetName(check))
  const targets = checks.some(isAdded) && (yield* listCheckTargets(setId))
  if (!targets) return
  const nodeIds = targets.nodes.map(({ id }) => id)
  const problems: string[] = []
  for (const [index, check] of checks.entries()) {
    const problem = isAdded(check) && (yield* describeUnknownTarget(check, nodeIds, targets.toolIds))
    if (problem) problems.push(`Check ${index + 1}: ${problem}`)
  }
  if (problems.length > 0) yield* new InvalidRequestError({ message: problems.join(" ") })
})
