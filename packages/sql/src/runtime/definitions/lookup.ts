import * as Effect from "effect/Effect"
import { collectDefinitions, compileTextInSlices, type DefinitionRef, type ManifestEntry } from "#internal/core"
import { ModelProvider } from "weft-sdk/engine"
import { ConflictError, createNotFoundError, toStorageError } from "../../db/errors.ts"
import { findVersion, findWorkflowVersionById } from "../../store/definitions/versions.ts"
import { Storage } from "../../store/Store.ts"
import { WorkerConfig } from "../options/WorkerConfig.ts"
import { ListedDefinitions } from "./ListedDefinitions.ts"
import { clearPublishedVersions, getPublishedVersions, publishDefinitions } from "./publish.ts"

/** `findVersion`, after publishing the workflow in this workspace if it is defined in this process's code. */
const findCurrentVersion = Effect.fnUntraced(function* (ref: DefinitionRef) {
  const rows = yield* findVersion(ref)
  const [row] = rows
  if (ref.kind !== "workflow" || row?.defined_in_code === 0) return rows
  const store = yield* Storage
  const definition = collectDefinitions(yield* ListedDefinitions).find(({ id }) => id === (row?.slug ?? ref.id))
  if (!definition || (row && getPublishedVersions(store).has(definition))) return rows
  if (!row) clearPublishedVersions(store)
  yield* Effect.mapError(publishDefinitions([definition]), toStorageError)
  return yield* findVersion(ref)
})

/** The version that a start names, directly or as the latest of a workflow. */
export const findWorkflowVersion = Effect.fnUntraced(function* (target: {
  workflow?: string | undefined
  workflowVersionId?: string | undefined
}) {
  const { workflow, workflowVersionId = "" } = target
  const [row] = yield* workflow === undefined
    ? findWorkflowVersionById(workflowVersionId)
    : findCurrentVersion({ kind: "workflow", id: workflow, version: null })
  if (!row)
    return yield* workflow === undefined
      ? createNotFoundError("workflow version", workflowVersionId)
      : createNotFoundError("workflow", workflow)
  if (row.archived && workflow !== undefined)
    return yield* new ConflictError({ message: `The workflow "${row.name}" is archived.` })
  const graph = yield* compileTextInSlices(row.body)
  return { id: row.id, workflowId: row.owner_id, slug: row.slug, name: row.name, description: row.description, graph }
})

/** The manifest entry for a stored agent or workflow, by id or by slug. */
export const findFrozen = Effect.fnUntraced(function* (ref: DefinitionRef) {
  const [row] = yield* findCurrentVersion(ref)
  if (!row) return undefined
  const version = { id: ref.id, versionId: row.id, versionNumber: row.version_number, name: row.name }
  const body = JSON.parse(row.body)
  if (ref.kind === "workflow")
    return { kind: "workflow", ...version, workflowId: row.owner_id, graph: body } satisfies ManifestEntry

  const provider = yield* Effect.serviceOption(ModelProvider)
  // The context length only sharpens a limit, so a catalogue that is down must not stop a start.
  const models =
    provider._tag === "None"
      ? []
      : yield* Effect.orElseSucceed(
          provider.value.list((yield* WorkerConfig).env, (yield* Storage).workspace),
          () => [],
        )
  const contextLength = models.find(({ id }) => id === body.modelId)?.contextLength
  return { kind: "agent", ...version, pinnedVersion: ref.version, config: body, contextLength } satisfies ManifestEntry
})
