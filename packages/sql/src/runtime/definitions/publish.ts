import * as Effect from "effect/Effect"
import { collectDefinitions, compileGraph, compileGraphInSlices, isScheduled } from "#internal/core"
import { type CodeDefinition, DefinitionError, type Registrable } from "weft-sdk/engine"
import { toStorageError } from "../../db/errors.ts"
import { HostTransaction } from "../../db/HostTransaction.ts"
import { WORKFLOW } from "../../store/definitions/kinds.ts"
import { type Kind, createLifecycle } from "../../store/definitions/lifecycle.ts"
import { buildScheduleWrites } from "../../store/definitions/schedule.ts"
import { findWorkflowVersionById } from "../../store/definitions/versions.ts"
import { Storage, type Store } from "../../store/Store.ts"

/** The stored version that is a definition as this process has it. */
export interface PublishedVersion {
  readonly workflowId: string
  readonly versionId: string
  readonly versionNumber: number
}

/** A schedule in code fires in the default workspace only, and not once for each tenant that has used the workflow. */
const getCodeKind = ({ partition }: Store): Kind => ({
  ...WORKFLOW,
  compile: compileGraphInSlices,
  buildPublicationWrites(graph, id, now) {
    const { config } = compileGraph(graph).plan.trigger.node
    if (partition !== "") return []
    return buildScheduleWrites(id, isScheduled(config) ? { ...config, triggerKind: "periodic" } : config, now)
  },
})

const publish = (
  store: Store,
  { kind, id: slug, description = "", graph: body }: CodeDefinition,
  transaction?: object,
) =>
  Effect.mapBoth(
    createLifecycle(store, getCodeKind(store), transaction && store.createTransactionDb(transaction)).operations.ensure(
      {
        slug,
        name: slug,
        description,
        definedInCode: true,
        body,
      },
    ),
    {
      onSuccess: ({ id: workflowId, ...version }): PublishedVersion => ({ workflowId, ...version }),
      onFailure: (error) =>
        error._tag === "InvalidRequestError"
          ? DefinitionError.of(kind, slug, `cannot be stored. ${error.message} Change its id, or that slug.`)
          : toStorageError(error),
    },
  )

const MAX_CACHED_WORKSPACES = 1000
const versionsByConnection = new WeakMap<object, Map<string, WeakMap<CodeDefinition, PublishedVersion>>>()

const getCachesByWorkspace = (store: Store) =>
  versionsByConnection.getOrInsertComputed(store.connectionId, () => new Map())

/** The definitions that this process has published in the workspace of `store`. */
export function getPublishedVersions(store: Store) {
  const caches = getCachesByWorkspace(store)
  if (caches.size > MAX_CACHED_WORKSPACES) caches.clear()
  return caches.getOrInsertComputed(store.partition, () => new WeakMap())
}

/** Call it when a published version is missing: the workspace was deleted, perhaps by another process. */
export const clearPublishedVersions = (store: Store) => getCachesByWorkspace(store).delete(store.partition)

/** Stores each definition as a workflow whose slug is its id, with a new version if its graph is new. */
export const publishDefinitions = Effect.fnUntraced(function* (given: readonly Registrable<unknown>[]) {
  const store = yield* Storage
  const transaction = yield* HostTransaction
  const known = getPublishedVersions(store)
  const definitions = yield* Effect.try({
    try: () => collectDefinitions(given),
    catch: (thrown) => thrown as DefinitionError,
  })
  const versions = new Map<CodeDefinition, PublishedVersion>()
  // Callees first: a schedule may start its workflow as soon as that is stored.
  for (const definition of definitions.toReversed()) {
    const version = known.get(definition) ?? (yield* publish(store, definition, transaction))
    // The host may still roll back.
    if (!transaction) known.set(definition, version)
    versions.set(definition, version)
  }
  return versions
})

/** Ensures that the current workspace has `definitions`. They are published on first use, so an idle workspace costs nothing. */
export const ensureDefinitions = Effect.fnUntraced(function* (definitions: readonly Registrable<unknown>[]) {
  const store = yield* Storage
  const [first] = (yield* publishDefinitions(definitions)).values()
  // The default workspace is never deleted.
  if (!first || store.workspace === undefined || (yield* findWorkflowVersionById(first.versionId)).length > 0) return
  clearPublishedVersions(store)
  yield* publishDefinitions(definitions)
})
