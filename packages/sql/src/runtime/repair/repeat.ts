// What every way of making a run from an ended one shares: resume, item retry, fork and restart.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  type Entry,
  filterInSlices,
  findNode,
  getDecisionPath,
  isFinal,
  newId,
  PathTable,
  StepPath,
} from "#internal/core"
import { ConflictError, createNotFoundError, UnreconciledError } from "../../db/errors.ts"
import type { Attribution } from "../../store/audit-writes.ts"
import type { RunOrigin } from "../../store/rows.ts"
import { checkRunModels } from "../../store/model-overrides.ts"
import { RunStore } from "../../store/RunStore.ts"
import { Storage } from "../../store/Store.ts"
import type { SourceRun } from "../../store/source-runs.ts"
import type { StoredRun } from "../../store/StoredRun.ts"
import { addLaterPasses, listDownstreamPaths } from "../inheritance/redo.ts"
import { listInheritedWrites } from "../inheritance/retained-writes.ts"
import { ATTRIBUTION_OPTIONS } from "../runs/attribution.ts"
import { insertAndDispatchRun } from "../runs/launch.ts"
import { startRequestSchema } from "../runs/start.ts"
import { rejectRepeatedWrites, type Repeat } from "./repeated-writes.ts"
import { listUndonePaths } from "./undone-writes.ts"

export interface RepeatOptions extends Attribution {
  /** Allows the writes that an `UnconfirmedWritesError` listed to be made again. */
  readonly confirmWrites?: boolean | undefined
  /** The queue of the new run, if not that of the old one. */
  readonly queue?: string | undefined
}

export const repeatOptionsSchema = Schema.Struct({
  ...ATTRIBUTION_OPTIONS,
  confirmWrites: Schema.optional(Schema.Boolean),
  queue: startRequestSchema.fields.queue,
})

export const loadEndedRun = Effect.fnUntraced(function* (runId: string) {
  const sourceRun = yield* (yield* RunStore).loadSourceRun(runId)
  if (!sourceRun) return yield* createNotFoundError("run", runId)
  if (isFinal(sourceRun.row.status)) return sourceRun
  return yield* new ConflictError({ message: `The run ${runId} is still ${sourceRun.row.status}.` })
})

/** A new run with the same input, versions and keys, which has no parent even if `source` had one. */
export const createSuccessor = Effect.fnUntraced(function* (
  source: SourceRun,
  options: RepeatOptions,
  origin: RunOrigin,
) {
  const { run } = source
  const createdAt = yield* Clock.currentTimeMillis
  const id = newId(createdAt)
  const successor: StoredRun = {
    ...run,
    id,
    rootRunId: id,
    parentRunId: null,
    sourceRunId: run.id,
    createdAt,
    queue: options.queue ?? run.queue,
    settings: { ...run.settings, origin, isRepeat: true, relayAs: undefined, repeatedToolIds: undefined },
  }
  return successor
})

/** A repeat in which the steps at or under `paths` are new calls, and the nodes in `editedOutputs` do not run. */
export const planRedo = Effect.fnUntraced(function* (
  source: SourceRun,
  run: StoredRun,
  entries: readonly Entry[],
  nodePaths: readonly string[],
  editedOutputs: Readonly<Record<string, unknown>> = {},
): Effect.fn.Return<Repeat> {
  const paths = addLaterPasses(run.graph.plan, nodePaths)
  const redonePaths = new PathTable(paths.map((path) => [path, true]))
  const isRedone = (key: string) => redonePaths.find(key) === true
  const listUnaffected = <A>(byPath: Readonly<Record<string, A>> = {}) =>
    Object.entries(byPath).filter(([path]) => !isRedone(path))
  const { keyPrefixes, outputs, retainedKeys } = run.settings.redo ?? {}
  const redo = {
    keyPrefixes: Object.fromEntries([...listUnaffected(keyPrefixes), ...paths.map((path) => [path, run.id])]),
    outputs: { ...Object.fromEntries(listUnaffected(outputs)), ...editedOutputs },
    retainedKeys: retainedKeys?.filter((key) => !isRedone(key)),
  }
  // An iteration that contains a redone step has a new result to decide on.
  const affectedPaths = new Set<string | undefined>(paths.flatMap(StepPath.listPrefixes))
  const inherited = yield* filterInSlices(
    entries,
    (entry) => !isRedone(entry.key) && !affectedPaths.has(getDecisionPath(entry)),
  )
  return { source, run: { ...run, settings: { ...run.settings, redo } }, inherited, isRedone }
})

/** `repeat`, with the undone writes at `undonePaths` and all that follows them as new calls. */
const redoUndoneWrites = Effect.fnUntraced(function* (
  repeat: Repeat,
  undonePaths: readonly string[],
): Effect.fn.Return<Repeat> {
  const { source, run, inherited } = repeat
  const { plan } = run.graph
  const paths = undonePaths.flatMap((path) => (findNode(plan, path) ? [path, ...listDownstreamPaths(plan, path)] : []))
  if (paths.length === 0) return repeat
  const redone = yield* planRedo(source, run, inherited, [...new Set(paths)], run.settings.redo?.outputs)
  const followsUndoneWrite = redone.isRedone
  return { ...redone, followsUndoneWrite, isRedone: (key) => repeat.isRedone(key) || followsUndoneWrite(key) }
})

/** Only the continuation of a failed or cancelled run undoes the writes that it inherits. Others leave them to `source`. */
function retainInheritedWrites({ source, run, inherited, isRedone }: Repeat): StoredRun {
  if (!source.row.cancels_gracefully || inherited.length === 0) return run
  if (run.idempotencyKey && source.row.status !== "completed") return run
  const retainedKeys = listInheritedWrites(source, inherited, isRedone)
  return {
    ...run,
    settings: { ...run.settings, redo: { keyPrefixes: {}, outputs: {}, ...run.settings.redo, retainedKeys } },
  }
}

/**
 * Stores the run of `repeat` and returns its id, unless a call of its family has an unknown outcome or it would repeat
 * an unconfirmed write. A run with an idempotency key continues its source, and there is only one such run.
 */
export const launchRepeat = Effect.fnUntraced(function* (
  planned: Repeat,
  { confirmWrites, requestedBy, reason }: RepeatOptions,
) {
  const { source, run } = planned
  const continues = run.idempotencyKey ? source.run.id : undefined
  // Another repeat may be stored between the checks and the insert. The checks are then made again.
  for (;;) {
    const { relatives, unknownCallIds } = yield* (yield* RunStore).loadFamily(source.run.id)
    if (relatives.length === 0) return yield* createNotFoundError("run", source.run.id)
    const existing = continues && relatives.find(({ idempotencyKey }) => idempotencyKey === run.idempotencyKey)
    if (existing) return existing.id
    yield* checkRunModels(yield* Storage, run.graph, run.manifest, run.settings.context)
    if (unknownCallIds.length > 0) {
      const message = `Run ${source.run.id}, or a run related to it, has ${unknownCallIds.length} call(s) with an unknown outcome. Reconcile first: ${unknownCallIds.join(", ")}.`
      return yield* new UnreconciledError({ waitIds: unknownCallIds, message })
    }
    const repeat = yield* redoUndoneWrites(planned, yield* listUndonePaths(planned, relatives))
    if (!confirmWrites) yield* rejectRepeatedWrites(repeat, relatives)
    const audit = { action: run.settings.origin!.mode, requestedBy, reason, details: { confirmWrites } }
    const options = { inherited: repeat.inherited, continues, audit, expectedFamilySize: relatives.length }
    if (yield* insertAndDispatchRun(retainInheritedWrites(repeat), options)) return run.id
  }
})
