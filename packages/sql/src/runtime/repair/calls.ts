import * as Effect from "effect/Effect"
import {
  type ChildAnswer,
  type Entry,
  findNode,
  forEachInSlices,
  getCompensation,
  getDescriptor,
  groupRounds,
  listCallParts,
  mapInSlices,
  StepPath,
  type Turn,
  yieldToEventLoop,
} from "#internal/core"
import type { GraphNode } from "weft-sdk/engine"
import type { StorageError } from "../../db/errors.ts"
import type { RunStore } from "../../store/RunStore.ts"
import type { SourceRun } from "../../store/source-runs.ts"
import { getStoredStableKey } from "../../store/StoredRun.ts"

export interface MadeCall {
  readonly runId: string
  readonly path: string
  readonly toolId: string
  /** The step of the run that was asked about: the call itself, or the one that started its child run. */
  readonly key: string
  /** What the idempotency key of that step is made from. */
  readonly stableKey: string
  /** `interrupted`: the run was cancelled with no outcome stored for the call, which may not have started.
   * `rejected` is a failure that the tool itself reported. */
  readonly outcome: "succeeded" | "failed" | "rejected" | "interrupted" | "undone"
}

/** The tool calls that a run started at the keys that `includesKey` selects, those of its child runs included. */
export const listCalls = Effect.fnUntraced(function* (
  runStore: RunStore["Service"],
  sourceRun: SourceRun,
  includesKey: (key: string) => boolean,
): Effect.fn.Return<MadeCall[], StorageError> {
  const { run, steps, entries, reconciled } = sourceRun
  const started = new Map<string, { readonly toolIds: readonly string[] } & Pick<MadeCall, "outcome">>()
  const childIds = yield* listChildren(runStore, sourceRun)
  for (const [key, toolId] of yield* listInterruptedCalls(runStore, sourceRun)) {
    if (includesKey(key)) started.set(key, { toolIds: [toolId], outcome: "interrupted" })
  }
  yield* forEachInSlices(entries, (entry) => {
    const { key, value, subject, error } = entry
    if (!includesKey(key) || StepPath.findCorrectedKey(key) !== undefined) return
    const node = findNode(run.graph.plan, key)?.node
    // An inherited answer comes from the child of an earlier run.
    const mayHaveChild = subject?.type === "call" || (node && getDescriptor(node.kind).startsChildRun)
    const childId = mayHaveChild && (value as ChildAnswer | undefined)?.runId
    if (childId) childIds.set(key, childId)
    if (node && hasStarted(entry)) started.set(key, { toolIds: getToolIds(node, entry), outcome: getOutcome(error) })
  })
  // A call that was interrupted has no entry, even after it is reconciled.
  for (const [key, { request }] of reconciled) {
    if (includesKey(key)) started.set(key, { toolIds: [request.toolId], outcome: "succeeded" })
  }

  const identify = (key: string) => {
    const owner = StepPath.listPrefixes(key).findLast((path) => steps.has(path)) ?? key
    const isUndone =
      steps.get(owner)?.compensation?.status === "completed" && getCompensation(findNode(run.graph.plan, owner)!.node)
    return { key, stableKey: getStoredStableKey(run, key), ...(isUndone && { outcome: "undone" as const }) }
  }
  const childCalls: MadeCall[][] = []
  for (const [key, childId] of childIds) {
    const child = includesKey(key) && (yield* runStore.loadSourceRun(childId))
    if (!child) continue
    started.delete(key)
    yield* yieldToEventLoop
    childCalls.push((yield* listCalls(runStore, child, () => true)).map((call) => ({ ...call, ...identify(key) })))
  }
  const ownCalls = yield* mapInSlices(started, ([path, { toolIds, outcome }]) =>
    toolIds.map((toolId) => ({ runId: run.id, path, toolId, outcome, ...identify(path) })),
  )
  return [...ownCalls, ...childCalls].flat()
})

/** The tool ids, by key, of the calls that were due when a run was cancelled and did not await an approval. */
const listInterruptedCalls = Effect.fnUntraced(function* (
  runStore: RunStore["Service"],
  { run, row, steps, entries }: SourceRun,
): Effect.fn.Return<Map<string, string>, StorageError> {
  const calls = new Map<string, string>()
  if (row.status === "completed") return calls
  const getNode = (path: string) => findNode(run.graph.plan, path)?.node
  yield* forEachInSlices(steps, ([path, { status }]) => {
    const node = status === "cancelled" ? getNode(path) : undefined
    const toolId = node && getDescriptor(node.kind).getCalledToolId?.(node.config, path)
    if (toolId) calls.set(path, toolId)
  })
  for (const [path, rounds] of groupRounds(entries)) {
    const { turn, results } = rounds.at(-1) ?? {}
    const node = getNode(path)
    if (!turn || node?.kind !== "agent" || steps.get(path)?.status === "failed") continue
    for (const [index, { toolName }] of listCallParts(turn).entries()) {
      const toolId = node.config.code?.tools[toolName] ?? toolName
      if (!results![index]) calls.set(`${path}/turn:${rounds.length - 1}/call:${index}`, toolId)
    }
  }
  const unapproved = yield* runStore.listUnansweredApprovals(run.id)
  for (const { key } of [...unapproved, ...entries]) calls.delete(key)
  return calls
})

function getOutcome(error: Entry["error"]): MadeCall["outcome"] {
  if (!error) return "succeeded"
  if (error._tag === "AbandonedError") return "interrupted"
  return error._tag === "ToolError" && !error.mayHaveRun ? "rejected" : "failed"
}

const hasStarted = ({ error }: Entry) =>
  error?._tag !== "ToolDeniedError" && !(error?._tag === "ToolSchemaError" && error.side === "input")

/** A run's children by the key of their call. One that was cancelled or timed out left no answer in the journal. */
export const listChildren = Effect.fnUntraced(function* (
  runStore: RunStore["Service"],
  { run }: SourceRun,
): Effect.fn.Return<Map<string, string>, StorageError> {
  const children = yield* runStore.listChildRuns(run.id)
  const prefixes = [run.keyPrefix, ...new Set(Object.values(run.settings.redo?.keyPrefixes ?? {}))]
  const stripPrefix = (whole: string) =>
    whole.slice(prefixes.find((prefix) => whole.startsWith(`${prefix}:`))!.length + 1)
  return new Map(children.map(({ id, keyPrefix }) => [stripPrefix(keyPrefix), id]))
})

function getToolIds(node: GraphNode, { key, subject, value }: Entry): readonly string[] {
  const { getCalledToolId } = getDescriptor(node.kind)
  if (getCalledToolId) return [getCalledToolId(node.config, key) ?? []].flat()
  if (subject?.type === "turn") return (value as Turn | undefined)?.providerToolIds ?? []
  return subject && !subject.isApproval && !subject.isHandoff ? [subject.toolId ?? subject.toolName] : []
}
