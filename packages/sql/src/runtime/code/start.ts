import * as Effect from "effect/Effect"
import { buildCodeManifest } from "#internal/core"
import type { CodeDefinition, Triggerable } from "weft-sdk/engine"
import { findArgumentError } from "../options/request.ts"
import { START_OPTIONS } from "../runs/parameters.ts"
import { type StartOptions, startRun } from "../runs/start.ts"
import { clearPublishedVersions, publishDefinitions } from "../definitions/publish.ts"
import { Storage } from "../../store/Store.ts"

/** A definition, with its types if it has them. */
export type Startable<Input, Output = unknown> = CodeDefinition &
  Partial<Pick<Triggerable<Input, Output>, "triggerAndWait">>

/**
 * Stores a run of a definition, and returns its id. The run has the versions that this process has the code for,
 * even if another process has published later ones.
 */
export const startDefinition = Effect.fnUntraced(function* <Input>(
  definition: Startable<Input>,
  triggerInput: NoInfer<Input>,
  options: Omit<StartOptions, "triggerInput"> = {},
) {
  const error = findArgumentError("trigger", { options: START_OPTIONS }, [options])
  if (error) return yield* error
  const start = Effect.flatMap(publishDefinitions([definition]), (versions) => {
    const manifest = [
      ...buildCodeManifest([...versions.keys()], (used) => versions.get(used)!),
      ...(options.manifest ?? []),
    ]
    return startRun({ ...options, triggerInput, manifest, workflowVersionId: versions.get(definition)!.versionId })
  })
  return yield* Effect.catchTag(start, "NotFoundError", () =>
    Effect.andThen(Storage.useSync(clearPublishedVersions), start),
  )
})
