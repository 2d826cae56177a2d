import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import {
  type CatalogAgent,
  type CatalogWorkflow,
  compileGraph,
  type DefinitionRef,
  getEnforcedToolSchemas,
  getEnforcedTriggerSchemas,
  GraphInvalidError,
  listDataIssuesInSteps,
  listReferences,
  runInSlices,
} from "#internal/core"
import { Host, ToolRegistry } from "weft-sdk/engine"
import type { StorageError } from "../../db/errors.ts"
import { findVersion } from "../../store/definitions/versions.ts"
import type { Storage } from "../../store/Store.ts"

export interface Callee {
  readonly name: string
  readonly body: unknown
  readonly versionNumber?: number
}

/** Finds the latest version of an agent or a workflow. */
export type FindCallee = (ref: DefinitionRef) => Effect.Effect<Callee | undefined, StorageError, Storage>

export const findStoredCallee: FindCallee = (ref) =>
  Effect.map(
    findVersion({ ...ref, version: null }),
    ([row]) => row && { name: row.name, body: JSON.parse(row.body), versionNumber: row.version_number },
  )

/** Rejects a valid graph if one of its bindings is certainly wrong. A client without a config knows no tool. */
export const checkBindings = Effect.fnUntraced(function* (graph: unknown, findCallee: FindCallee) {
  const compiled = compileGraph(graph)
  const [agents, workflows]: [CatalogAgent[], CatalogWorkflow[]] = [[], []]
  for (const ref of new Map(listReferences(compiled).map((it) => [`${it.kind} ${it.id}`, it])).values()) {
    const callee = yield* findCallee(ref)
    if (!callee) continue
    const { name, body, versionNumber: latestVersionNumber } = callee
    if (ref.kind === "workflow") workflows.push({ id: ref.id, name, graph: body })
    else agents.push({ id: ref.id, name, latestVersionNumber, config: body as CatalogAgent["config"] })
  }
  const registry = Option.getOrUndefined(yield* Effect.serviceOption(ToolRegistry))
  const host = Option.getOrUndefined(yield* Effect.serviceOption(Host))
  // Getters, so that only the schemas that the graph uses are converted.
  const tools = [...(registry ?? [])].map(([id, entry]) => ({
    id,
    get enforced() {
      return getEnforcedToolSchemas(entry)
    },
  }))
  const triggers = [...(host?.triggers ?? [])].map(([kind, entry]) => ({
    kind,
    get enforced() {
      return getEnforcedTriggerSchemas(entry)
    },
  }))
  const issues = yield* runInSlices(() => listDataIssuesInSteps(compiled.graph, { tools, triggers, agents, workflows }))
  const problems = issues.flatMap(({ severity, ...problem }) => (severity === "error" ? [problem] : []))
  if (problems.length > 0) yield* GraphInvalidError.of(problems)
})
