import * as Effect from "effect/Effect"
import {
  addCorrectionNote,
  type Corrections,
  describeAsEntry,
  type Entry,
  filterInSlices,
  findNode,
  forEachInSlices,
  groupRounds,
  NO_USAGE,
  type Round,
  StepPath,
  type Turn,
} from "#internal/core"
import type { SourceRun } from "../../store/source-runs.ts"
import { findSurvivedFailures } from "./handled-failures.ts"
import { findLateFailures } from "./late-failures.ts"
import { isLoop, listDownstreamPaths } from "./redo.ts"

/**
 * The outcomes that a new run takes over, in their first order, so that its races come out the same. Those that made
 * the run fail are left out, to be tried again. A failure that later steps were built on stays, unless it lies in
 * one of the `retried` items.
 */
export const listInheritedEntries = Effect.fnUntraced(function* (
  source: SourceRun,
  retried: ReadonlySet<string> = new Set(),
): Effect.fn.Return<Entry[]> {
  const { steps, run, reconciled } = source
  const { plan } = run.graph
  const agents = groupRounds(source.entries)

  const findOwnerPath = (key: string) => StepPath.listPrefixes(key).findLast((path) => steps.has(path))
  const lastSuccess = new Map<string | undefined, number>()
  yield* forEachInSlices(
    source.entries,
    (entry, index) => isFailure(entry) || lastSuccess.set(findOwnerPath(entry.key), index),
  )

  const { handled, rethrown } = yield* findSurvivedFailures(source)
  const lateFailures = yield* findLateFailures(source, handled)
  const hasCompletedDependents = (key: string) => {
    const paths = StepPath.listPrefixes(key)
    // The iterations around a late failure completed without depending on it.
    const lateDepth = paths.findLastIndex((path) => lateFailures.has(path))
    const own = findOwnerPath(key)
    return paths.some((path, i) => {
      if (i < lateDepth) return false
      const status = steps.get(path)?.status
      if (status !== "completed" && !handled.has(path)) return false
      // An item is tried again although its iteration went on without it.
      return path === own
        ? status === "completed" || !paths.some((path) => retried.has(path))
        : !paths.slice(i).some((path) => retried.has(path))
    })
  }

  const isKept = (entry: Entry, index: number): boolean => {
    const { key, error, value, subject } = entry
    if (lateFailures.has(key) && !steps.has(key)) return false
    if (StepPath.isWorkerKey(key) || hasCompletedDependents(key)) return true
    const own = findOwnerPath(key)
    const kind = own && findNode(plan, own)?.node.kind
    // A machine or a step has read messages and acted on them, so only the failure that ended it is dropped.
    if (kind === "machine" || kind === "step") return !isFailure(entry) || lastSuccess.get(own)! > index
    const rounds = subject && agents.get(subject.path)
    // The model has read the result of a call once it has taken another turn.
    if (subject?.type === "call") return rounds![subject.turn + 1] !== undefined || !(error ?? getChildFailure(value))
    const status = own && steps.get(own)!.status
    if (error) return false
    // The passes that a loop has finished are kept, so their delays and conditions are too.
    if (own && isLoop(plan, own) && !key.endsWith("/deadline")) return true
    if (subject?.type === "turn") return status !== "failed" || subject.turn < countKeptRounds(rounds!)
    return status !== "failed" && !getChildFailure(value, key)
  }

  const corrections = new Map<string, Entry>()
  const kept = yield* filterInSlices(source.entries, (entry, index) => {
    const correctedKey = StepPath.findCorrectedKey(entry.key)
    if (correctedKey !== undefined) corrections.set(correctedKey, entry)
    return correctedKey === undefined && isKept(entry, index)
  })
  const keys = new Set(reconciled.size > 0 ? kept.map(({ key }) => key) : [])
  for (const [key, call] of reconciled) {
    if (keys.has(key)) continue
    const at = source.row.finished_at ?? 0
    // A machine asks about a lost response in a step of its own, to which only the call's failure leads.
    const [, callKey, round] = /^(.*)\/reconcile:(\d+)$/.exec(key) ?? []
    if (callKey !== undefined) {
      const failedKey = round === "0" ? callKey : `${callKey}/again:${round}`
      kept.push(...source.entries.filter((entry) => entry.key === failedKey && !keys.has(failedKey)))
      kept.push({ key, at, attempts: 1, value: call.answer })
      continue
    }
    const { output } = call.answer as { output?: unknown }
    // The graph says whether the call is a whole node. One that was aborted at once has no row to say so.
    const isNode = findNode(plan, key) !== findNode(plan, StepPath.listPrefixes(key).at(-2) ?? "")
    const entry = describeAsEntry(agents, call) ?? { key, attempts: 1, value: isNode ? output : { output } }
    const corrected = corrections.get(key)?.value as Corrections | undefined
    const { value } = corrected && !isNode ? addCorrectionNote({ value: entry.value }, corrected) : entry
    kept.push({ ...entry, value, at })
  }
  // An approver's corrections stay with their call. A call that is made again needs a new approval.
  const inherited = yield* inheritDecisions(source, retried, rethrown, hasCompletedDependents)
  yield* forEachInSlices(kept, (entry) => {
    if (corrections.has(entry.key)) inherited.push(corrections.get(entry.key)!)
    inherited.push(withoutCharge(entry))
  })
  return inherited
})

/** A failed agent keeps its rounds up to the last one with calls, and the compactions that directly follow. */
function countKeptRounds(rounds: readonly Round[]): number {
  let count = rounds.findLastIndex((round) => round?.results.length) + 1
  while (rounds[count]?.turn.compaction) count++
  return count
}

/** The source run was charged for a turn's tokens, so its copy counts toward no total. */
function withoutCharge(entry: Entry): Entry {
  if (entry.subject?.type !== "turn" || entry.error) return entry
  const turn = entry.value as Turn
  const value: Turn = {
    ...turn,
    usage: NO_USAGE,
    costUsd: undefined,
    inheritedUsage: turn.inheritedUsage ?? turn.usage,
  }
  return { ...entry, value }
}

/** The decisions that a new run keeps: all that later steps were built on, unless a retried item can change them. */
const inheritDecisions = Effect.fnUntraced(function* (
  { run, steps, decisions }: SourceRun,
  retried: ReadonlySet<string>,
  rethrown: ReadonlySet<string>,
  hasCompletedDependents: (path: string) => boolean,
) {
  const { plan } = run.graph
  const retriedIterations = new Set([...retried].flatMap(StepPath.listPrefixes))
  const isRetriedFailure = (path: string) =>
    rethrown.has(path) ||
    (steps.get(path)!.status === "failed" && StepPath.listPrefixes(path).some((item) => retried.has(item)))
  const stalePaths = new Set<string>()
  yield* forEachInSlices(steps.keys(), (path) => {
    if (isRetriedFailure(path)) for (const stalePath of listDownstreamPaths(plan, path)) stalePaths.add(stalePath)
  })
  return decisions.toEntries(
    (path, { status }) =>
      (status === "completed" || hasCompletedDependents(path)) &&
      !retriedIterations.has(path) &&
      !StepPath.listPrefixes(path).some((enclosing) => stalePaths.has(enclosing)),
  )
})

const isFailure = ({ error, subject, value }: Entry) =>
  error !== undefined || (subject?.type === "turn" && (value as Turn).isIncomplete === true)

/** The failure in a child run's answer. */
const getChildFailure = (value: unknown, key = "/child") =>
  key.endsWith("/child") && (value as { error?: unknown } | undefined)?.error
