import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import {
  compileWithinNodeLimit,
  buildManifest,
  checkAgainstHost,
  type CompiledGraph,
  listOverrideDelegates,
  findManifestEntry,
  Limits,
  type Manifest,
  newId,
  listAuthorizedBlobKeys,
} from "#internal/core"
import type { AgentConfigInput, ManifestEntry, RunContext } from "weft-sdk/engine"
import { AccessPolicy } from "../../store/AccessPolicy.ts"
import { Definitions } from "../../runtime/definitions/Definitions.ts"
import { rejectReservedTrigger } from "../../store/definitions/reserved-triggers.ts"
import { freezeConnectionTools } from "../../runtime/connections/freeze.ts"
import { findFrozen } from "../../runtime/definitions/lookup.ts"
import { InvalidRequestError, createNotFoundError } from "../../db/errors.ts"
import type { StoredRun } from "../../store/StoredRun.ts"
import { WorkerConfig } from "../../runtime/options/WorkerConfig.ts"
import { checkRunModels } from "../../store/model-overrides.ts"
import { Storage } from "../../store/Store.ts"
import { launchInternalRun } from "../../runtime/runs/launch.ts"
import { buildAgentGraph, buildCellContext, isParsedInput, getTargetId, buildTriggerInput } from "./cell.ts"
import { buildEvalGraph, type EvalPlan } from "./eval-graph.ts"
import type { EvalRow } from "./format.ts"
import type { Variant } from "./grade.ts"
import { rejectDisabledJudges, resolveDefaultJudge } from "./judge.ts"
import { openEvalRun } from "./results.ts"
import { type EvalSet, requireSet, readRows } from "./sets.ts"

/** Which form of a set's target to test. The default is the set's version, or else the latest. */
export interface TargetChoice {
  readonly draft?: boolean | undefined
  readonly version?: number | undefined
  /** A graph in the place of a workflow, which then need not be stored. */
  readonly graph?: object | undefined
}

export interface EvalRequest extends TargetChoice {
  /** Ids or slugs. */
  readonly setIds: readonly string[]
  /** Each row runs with each of these, in place of every agent's own model. */
  readonly models?: readonly string[] | undefined
  /** The same for system prompts. One without a body stands for the agents' own. */
  readonly prompts?: readonly { readonly label: string; readonly body?: string | undefined }[] | undefined
  readonly repeats?: number | undefined
  readonly concurrency?: number | undefined
  readonly judgeModelId?: string | undefined
  readonly label?: string | undefined
}

type Identity = Pick<RunContext, "subjectId" | "correlationId" | "actorId">

const MAX_CELLS = 50_000
const createRequestError = (message: string) => new InvalidRequestError({ message })

const getTargetBody = Effect.fnUntraced(function* (set: EvalSet, { draft, graph, version: asked }: TargetChoice) {
  if ([draft || undefined, asked, graph].filter((choice) => choice !== undefined).length > 1)
    return yield* createRequestError("Give only one of draft, version and graph.")
  if (graph) {
    if (set.targetKind === "agent")
      return yield* createRequestError(`"${set.name}" tests an agent, so it cannot take a graph.`)
    return yield* Effect.as(rejectReservedTrigger(graph), {
      body: graph as unknown,
      label: "unsaved graph",
      versionNumber: 0,
      versionId: undefined,
    })
  }
  const definitions = (yield* Definitions)[`${set.targetKind}s`]
  const target = yield* definitions.get(set.targetId)
  if (!target) return yield* createNotFoundError(set.targetKind, set.targetId)
  if (draft && !target.definedInCode) yield* rejectReservedTrigger(target.draft.body)
  if (draft) return { body: target.draft.body, label: "draft", versionNumber: 0, versionId: undefined }
  const versionNumber = asked ?? set.targetVersion ?? target.latest.versionNumber
  const version = (yield* definitions.listVersions(target.id)).find((other) => other.versionNumber === versionNumber)
  if (!version) return yield* createRequestError(`"${target.name}" has no version ${versionNumber}.`)
  const { body } = (yield* definitions.getVersion(version.id))!
  return { body, label: `version ${versionNumber}`, versionNumber, versionId: version.id }
})

/** A set's target as a graph and as manifest entries. An agent is put between a trigger and an Output. */
const resolveEvalTarget = Effect.fnUntraced(function* (set: EvalSet, choice: TargetChoice) {
  const { body, label, versionNumber, versionId } = yield* getTargetBody(set, choice)
  const id = getTargetId(set.id)
  const frozen = { id, versionId: id, versionNumber, name: set.name }
  const written = set.targetKind === "workflow" ? body : buildAgentGraph(id)
  const graph = yield* compileWithinNodeLimit(written, (yield* Limits).nodeBudget)
  const entries: ManifestEntry[] = [{ kind: "workflow", ...frozen, graph: graph.graph }]
  if (set.targetKind === "agent")
    entries.push({ kind: "agent", ...frozen, pinnedVersion: null, config: body as AgentConfigInput })
  const workflow = set.targetKind === "workflow" ? yield* (yield* Definitions).workflows.get(set.targetId) : undefined
  return { id, graph, entries, label, workflowId: workflow?.id, workflowVersionId: workflow && versionId }
})
type Target = Effect.Success<ReturnType<typeof resolveEvalTarget>>

/** Freezes `targets` with all that they call. Fails for an unknown tool or model, or a target that may not be started. */
const prepareEval = Effect.fnUntraced(function* (
  targets: readonly Target[],
  overrides: RunContext["agentOverride"][],
  identity: Identity,
) {
  const { graph } = targets[0]!
  const given = targets.flatMap(({ entries }) => entries)
  const roots = [
    ...targets.map(({ id }) => ({ kind: "workflow", id, version: null }) as const),
    ...overrides.flatMap((agentOverride) => listOverrideDelegates({ agentOverride })),
  ]
  const manifest: Manifest = yield* buildManifest(
    graph,
    (ref) => (findManifestEntry(given, ref) ? Effect.succeed(findManifestEntry(given, ref)) : findFrozen(ref)),
    roots,
  ).pipe(
    Effect.flatMap((built) =>
      freezeConnectionTools(
        graph,
        built,
        overrides.map((agentOverride) => ({ agentOverride })),
      ),
    ),
  )
  const { env, queue } = yield* WorkerConfig
  const [policy, createdAt] = [yield* AccessPolicy, yield* Clock.currentTimeMillis]
  const settings = { context: { agentOverride: overrides[0] } }
  for (const target of targets) {
    const id = newId()
    yield* policy.checkStart({ ...target, ...identity, id, rootRunId: id, manifest, settings, queue, createdAt })
  }
  const { triggerKind } = graph.plan.trigger.node.config
  const store = yield* Storage
  const { workspace } = store
  for (const agentOverride of overrides) yield* checkRunModels(store, graph, manifest, { agentOverride })
  const needs = yield* Effect.forEach(overrides, (agentOverride) =>
    checkAgainstHost(graph, manifest, { triggerKind, isEval: true, env, workspace, agentOverride }),
  )
  return { manifest, requiredToolIds: JSON.stringify(Arr.dedupe(needs.flat())) }
})

const launchEval = Effect.fnUntraced(function* (
  id: string,
  run: Pick<StoredRun, "manifest" | "requiredToolIds" | "input" | "label"> & Identity & { graph: CompiledGraph },
  settings: Omit<StoredRun["settings"], "vouched">,
) {
  yield* launchInternalRun({
    ...run,
    id,
    workspace: (yield* Storage).workspace,
    keyPrefix: id,
    rootRunId: id,
    traceId: id,
    isEval: true,
    queue: (yield* WorkerConfig).queue,
    createdAt: yield* Clock.currentTimeMillis,
    settings: { ...settings, vouched: listAuthorizedBlobKeys(run.input) },
  })
  return id
})

/** Starts the durable run that runs and grades every row of some sets. Its id is the eval run's. */
export const runEvals = Effect.fnUntraced(function* (request: EvalRequest, identity: Identity = {}) {
  const { models = [], prompts = [], repeats = 1, concurrency = 8 } = request
  const sets = Arr.dedupeWith(yield* Effect.forEach(request.setIds, requireSet), (a, b) => a.id === b.id)
  const rows = (yield* Effect.forEach(sets, ({ id }) => readRows(id))).flat()
  if (rows.length === 0) return yield* createRequestError("There is nothing to run: the sets have no rows.")
  if (new Set(prompts.map(({ label }) => label)).size < prompts.length)
    return yield* createRequestError("Each prompt needs a label of its own.")
  const variants: Variant[] = (models.length > 0 ? Arr.dedupe(models) : [undefined]).flatMap((modelId) =>
    prompts.length > 0
      ? prompts.map(({ label, body }) => ({ modelId, promptLabel: label, promptBody: body }))
      : [{ modelId }],
  )
  const total = rows.length * variants.length * repeats
  if (total > MAX_CELLS)
    return yield* createRequestError(`That would make ${total} runs, and an eval may make ${MAX_CELLS}.`)

  const targets = yield* Effect.forEach(sets, (set) => resolveEvalTarget(set, request))
  const prepared = yield* prepareEval(
    targets,
    variants.map(({ modelId }) => ({ modelId })),
    identity,
  )
  const judgeModelId = yield* resolveDefaultJudge(request.judgeModelId)
  yield* rejectDisabledJudges(rows, judgeModelId)
  const label = request.label ?? Arr.dedupe(targets.map((target) => target.label)).join(", ")
  const evalRunId = yield* openEvalRun({ sets, total, label, isManual: false, by: identity.actorId })
  const input: EvalPlan = {
    evalRunId,
    rows,
    variants,
    judgeModelId,
    cells: rows.flatMap((_, row) =>
      variants.flatMap((_, variant) => Arr.makeBy(repeats, (attempt) => ({ row, variant, attempt }))),
    ),
  }
  const run = { ...prepared, ...identity, graph: buildEvalGraph(concurrency), input, label: `Eval of ${label}` }
  yield* launchEval(evalRunId, run, { context: {}, isChecked: true })
  return { evalRunId, total }
})

/** Starts one row's run, for a caller that grades it itself. */
export const startRow = Effect.fnUntraced(function* (
  row: EvalRow,
  variant: Variant & { readonly config?: AgentConfigInput | undefined },
  identity: Identity = {},
) {
  const target = yield* resolveEvalTarget(yield* requireSet(row.setId), {})
  const context = buildCellContext(row, variant, variant.config)
  const prepared = yield* prepareEval([target], [context.agentOverride], identity)
  const run = { ...prepared, ...identity, graph: target.graph, input: buildTriggerInput(row.input), label: row.name }
  return yield* launchEval(newId(), run, { context, isChecked: isParsedInput(row.input) })
})
