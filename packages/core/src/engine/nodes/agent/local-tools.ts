import { resolveAgentSpec } from "../../../graph/agent-config.ts"
import type { CompiledGraph } from "../../../graph/compile.ts"
import { findRegisteredTool } from "../../../graph/machine/registered-tools.ts"
import type { MachineDefinition } from "../../../graph/machine/format.ts"
import type { Manifest } from "../../../graph/manifest.ts"
import { iterateNodes } from "../../../graph/plan.ts"
import { getTargetToolName } from "./delegates.ts"

/** The tools that only a run's own definitions declare: delegates, handoffs and the inline tools of machines. */
export function listLocalToolNames(graph: CompiledGraph, manifest: Manifest): string[] {
  const frozen = manifest.all()
  const graphs = [graph, ...frozen.flatMap((entry) => (entry.kind === "workflow" ? [entry.compiled] : []))]
  const nodes = graphs.flatMap((compiled) => [...iterateNodes(compiled.graph)])
  const agents = [
    ...frozen.flatMap((entry) => (entry.kind === "agent" ? [entry.config] : [])),
    ...nodes.flatMap((node) =>
      node.kind === "agent" && node.config.modelId ? [resolveAgentSpec(node, manifest, {})] : [],
    ),
  ]
  const targetNames = agents
    .flatMap(({ subAgents }) => subAgents.targets)
    .flatMap((target) =>
      frozen.flatMap(({ kind, id, name }) =>
        kind === target.kind && id === target.id ? [getTargetToolName(target, name)] : [],
      ),
    )
  const machineToolNames = nodes.flatMap((node) => {
    const definition = node.kind === "machine" ? (node.config.definition as MachineDefinition) : undefined
    return Object.keys(definition?.tools ?? {}).filter((name) => !findRegisteredTool(definition!, name))
  })
  return [...targetNames, ...machineToolNames]
}
