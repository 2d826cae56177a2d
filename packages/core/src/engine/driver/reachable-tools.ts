import * as Effect from "effect/Effect"
import type { CompiledGraph } from "../../graph/compile.ts"
import { iterateNodes } from "../../graph/plan.ts"
import type { GraphNode } from "../../graph/schema.ts"
import type { RunContext } from "../../services/config.ts"
import { getMachineToolRecovery } from "../../graph/machine/definition.ts"
import { findRegisteredTool } from "../../graph/machine/registered-tools.ts"
import { getHttpToolId, isHttpRead } from "../../graph/kinds/http-request.ts"
import { checkManifest, type Manifest } from "../../graph/manifest.ts"
import { collectDependencies } from "./preflight.ts"

/**
 * The ids of the tools that `graph`, or only its top-level `node`, may call at any depth.
 * HTTP requests and a machine's own tools are not in the registry, so those that are not read-only are listed by name.
 */
export function listReachableToolIds(
  graph: CompiledGraph,
  manifest: Manifest,
  context: Omit<RunContext, "triggerKind">,
  node?: GraphNode,
): string[] {
  const nodes = node && new Set(iterateNodes({ ...graph.graph, nodes: [node] }))
  const subgraph = nodes ? { ...graph, dependents: graph.dependents.filter((other) => nodes.has(other)) } : graph
  const reached = Effect.runSync(checkManifest(subgraph, manifest.entries))
  const graphs = [
    subgraph,
    ...[...reached.all()].flatMap((frozen) => (frozen.kind === "workflow" ? frozen.compiled : [])),
  ]
  const ownToolIds = graphs
    .flatMap(({ dependents }) => dependents)
    .flatMap(({ kind, config }) => {
      if (kind === "http") return isHttpRead(config) ? [] : [getHttpToolId(config)]
      if (kind !== "machine") return []
      const names = Object.keys(config.definition.tools ?? {}).filter(
        (name) => !findRegisteredTool(config.definition, name),
      )
      return names.filter((name) => getMachineToolRecovery(config.definition, name) !== "read-only")
    })
  return [...collectDependencies(subgraph, reached, context).tools.keys(), ...ownToolIds]
}
