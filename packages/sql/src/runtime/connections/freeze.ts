import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { collectDependencies, type CompiledGraph, isConnectionToolId, type Manifest } from "#internal/core"
import type { RunContext } from "weft-sdk/engine"
import { findConnectionTools } from "../../store/connections.ts"
import { Storage } from "../../store/Store.ts"

type Overrides = Pick<RunContext, "agentOverride">

/** A graph that is not valid names nothing here, and is rejected by the checks of its start. */
const listNamedToolIds = (graph: CompiledGraph, manifest: Manifest, { agentOverride }: Overrides) =>
  Result.match(
    Result.try(() => collectDependencies(graph, manifest, { agentOverride })),
    { onSuccess: ({ tools }) => [...tools.keys()].filter(isConnectionToolId), onFailure: () => [] },
  )

const idsByGraph = new WeakMap<CompiledGraph, string[]>()

/** `manifest` with the connections' tools that a run of `graph` may call under any of `contexts`, as they are now. */
export function freezeConnectionTools(graph: CompiledGraph, manifest: Manifest, contexts: readonly Overrides[]) {
  const listIds = () => contexts.flatMap((context) => listNamedToolIds(graph, manifest, context))
  const dependsOnlyOnGraph = manifest.entries.length === 0 && contexts.every(({ agentOverride }) => !agentOverride)
  const ids = dependsOnlyOnGraph ? idsByGraph.getOrInsertComputed(graph, listIds) : listIds()
  if (ids.length === 0) return Effect.succeed(manifest)
  return Effect.map(
    Storage.use((store) => findConnectionTools(store, ids)),
    (tools) => manifest.withTools(tools),
  )
}
