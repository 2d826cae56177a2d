import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { addMissingKeys, type CompiledGraph, getTriggerKey, Host, parseTriggerInput, toStored } from "#internal/core"
import { ConflictError, createNotFoundError, InvalidRequestError } from "../../db/errors.ts"
import type { SourceRun } from "../../store/source-runs.ts"
import type { StoredRun } from "../../store/StoredRun.ts"
import { checkRequiredTools, resolveManifest, resolveTarget } from "../runs/start.ts"

/** `run` with the input of `source` as its trigger returned it, if it got that far, so that no schema parses it twice. */
export function withParsedInput(run: StoredRun, source: Pick<SourceRun, "run" | "entries">): StoredRun {
  const checked = source.entries.find(({ key, error }) => key === getTriggerKey(source.run.graph) && !error)
  return checked ? { ...run, input: checked.value, settings: { ...run.settings, isChecked: true } } : run
}

/** The parsed input of `run` with the defaults that the trigger's schema has gained since. No transform applies twice. */
const applyDeployedSchema = Effect.fnUntraced(function* (
  graph: CompiledGraph,
  { input, settings, createdAt }: StoredRun,
) {
  const host = yield* Effect.serviceOption(Host)
  if (Option.isNone(host)) return input
  const reparse = Effect.provideService(parseTriggerInput(graph, toStored(input, "input"), createdAt), Host, host.value)
  // The output of a transform need not be a valid input, so its rejection proves nothing.
  return addMissingKeys(input, yield* settings.isInputReparsable ? reparse : Effect.orElseSucceed(reparse, () => input))
})

/** `run` on another version of its workflow: `latest`, or the id of one. */
export const moveToVersion = Effect.fnUntraced(function* (run: StoredRun, version: string) {
  if (!run.workflowId)
    return yield* new InvalidRequestError({ message: "The run was started from a graph, which has no versions." })
  const { graph, workflowId, workflowVersionId } = yield* resolveTarget(
    version === "latest" ? { workflow: run.workflowId } : { workflowVersionId: version },
  )
  if (workflowId !== run.workflowId)
    return yield* createNotFoundError("version of the run's workflow with the id", version)

  const [previousKind, nextKind] = [run.graph, graph].map(({ plan }) => plan.trigger.node.config.triggerKind)
  // Only a manual trigger leaves the input as it was given, for another trigger to parse.
  const isChecked = run.settings.isChecked && (previousKind === nextKind || previousKind !== "manual")
  if (isChecked && previousKind !== nextKind && nextKind !== "manual") {
    const message = `The input of run ${run.sourceRunId} was parsed for the trigger "${previousKind}", and version ${workflowVersionId} has the trigger "${nextKind}". Start a new run.`
    return yield* new ConflictError({ message })
  }
  const manifest = yield* resolveManifest(graph, run.settings.context)
  const moved: StoredRun = {
    ...run,
    graph,
    manifest,
    workflowVersionId,
    input: isChecked ? yield* applyDeployedSchema(graph, run) : run.input,
    settings: { ...run.settings, isChecked },
  }
  return { ...moved, requiredToolIds: yield* checkRequiredTools(moved) }
})
