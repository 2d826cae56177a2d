import * as Effect from "effect/Effect"
import {
  type CompiledGraph,
  compileGraph,
  type DefinitionRef,
  listOverrideDelegates,
  GraphInvalidError,
  isCodeTrigger,
  listReferences,
  collectDependencies,
} from "#internal/core"
import type { Registrable } from "weft-sdk/engine"
import { type AccessPolicy, describeProposedRun, type ProposedRun } from "#internal/sql"
import { findFrozen } from "#internal/sql/features"
import type { Caller } from "./Caller.ts"
import { UnauthorizedError } from "./errors.ts"
import { rejectPrivilegedMessages } from "./messages.ts"

const getTriggerKind = ({ plan }: CompiledGraph) => plan.trigger.node.config.triggerKind
const isWrittenInCode = (graph: CompiledGraph) => isCodeTrigger(getTriggerKind(graph))

/** The workflows that a run's graph calls itself, or through its stored agents and their sub-agents. */
function listDirectCallees({ graph, manifest, settings }: ProposedRun) {
  const references = new Set<DefinitionRef>([...listReferences(graph), ...listOverrideDelegates(settings.context)])
  for (const reference of references) {
    const callee = manifest.get(reference)
    if (callee?.kind === "agent") for (const target of callee.config.subAgents.targets) references.add(target)
  }
  return [...new Set([...references].map((ref) => manifest.get(ref)))].filter((callee) => callee?.kind === "workflow")
}

/** The graphs of all workflows that a run calls from outside the host's code. */
function listAuthoredCalls({ graph, manifest, settings }: ProposedRun): CompiledGraph[] {
  const listAuthored = (caller: CompiledGraph) => (isWrittenInCode(caller) ? [] : listReferences(caller))
  const references = [
    ...listAuthored(graph),
    ...listOverrideDelegates(settings.context),
    ...manifest.all().flatMap((it) => (it.kind === "agent" ? it.config.subAgents.targets : listAuthored(it.compiled))),
  ]
  return references.flatMap((reference) => {
    const callee = manifest.get(reference)
    return callee?.kind === "workflow" ? [callee.compiled] : []
  })
}

type HostDefinitions = readonly Registrable<unknown>[]

/** A definition that is registered only because another uses it depends on that one's approvals and checks. */
function rejectUnlisted(definitions: HostDefinitions, graphs: readonly CompiledGraph[]) {
  const listed = new Set(definitions.flatMap((it) => ("parts" in it ? getTriggerKind(it.parts.compiled) : [])))
  const unlisted = graphs.map(getTriggerKind).find((kind) => isCodeTrigger(kind) && !listed.has(kind))
  if (unlisted === undefined) return Effect.void
  const id = unlisted.slice(unlisted.indexOf(":") + 1)
  return Effect.fail(
    new UnauthorizedError(`"${id}" is not listed in definitions, so only the code that uses it can start it.`),
  )
}

/** A graph that no one has published could wrap a workflow that `authorize` rejects, so its callees count as starts. */
function listStarts(run: ProposedRun): ProposedRun[] {
  if (run.workflowVersionId || isWrittenInCode(run.graph)) return [run]
  const callees = listDirectCallees(run).map(({ compiled, workflowId, versionId }) => ({
    ...run,
    graph: compiled,
    workflowId,
    workflowVersionId: versionId,
  }))
  return [run, ...callees]
}

const checkStart = Effect.fnUntraced(function* (
  caller: Caller,
  definitions: HostDefinitions,
  params: unknown,
  run: ProposedRun,
) {
  yield* rejectUnlisted(definitions, [run.graph, ...listAuthoredCalls(run)])
  const graphs = [run.graph, ...run.manifest.all().flatMap((it) => (it.kind === "workflow" ? it.compiled : []))]
  yield* rejectPrivilegedMessages(caller, params, Effect.succeed(graphs.map(({ plan }) => plan.graph)))
  // A fork onto another version does not pass the checks of a start.
  const foreignCodeUses = run.sourceRunId
    ? collectDependencies(run.graph, run.manifest, run.settings.context).foreignCodeUses
    : []
  if (foreignCodeUses.length > 0) return yield* GraphInvalidError.of(foreignCodeUses)
  for (const start of caller.hasAuthorize ? listStarts(run) : []) {
    const summary = yield* describeProposedRun(start)
    if (yield* caller.isAuthorized("start", summary)) continue
    const target = summary.workflowSlug ? `the workflow "${summary.workflowSlug}"` : "an unsaved graph"
    return yield* Effect.fail(new UnauthorizedError(`"start" is not allowed on ${target}.`))
  }
  // An operator who repeats someone else's run acts for that run's actor, in the thread that it is already in.
  const isRepairedByOther = !!run.sourceRunId && run.actorId !== caller.userId
  return { requiresThreadOwner: !!run.threadId && !isRepairedByOther }
})

/** Creates the policy for the starts and publications of one call. `definitions` are the host's code definitions. */
export const createAccessPolicy = (caller: Caller, definitions: HostDefinitions, params: unknown): AccessPolicy => ({
  checkStart: (run) => checkStart(caller, definitions, params, run),
  checkReferences: (references) =>
    Effect.flatMap(Effect.forEach(references, findFrozen), (callees) =>
      rejectUnlisted(
        definitions,
        callees.flatMap((it) => (it?.kind === "workflow" ? [compileGraph(it.graph)] : [])),
      ),
    ),
})
