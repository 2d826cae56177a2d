import {
  iterateNodes,
  type CompiledGraph,
  compileStoredGraph,
  listSubschemas,
  type WorkflowGraph,
} from "#internal/core"

/**
 * A machine validates its events again on replay, so a run must keep the rules under which it accepted them.
 * This key marks the snapshot of a graph with a machine as written after release 0.1.0.
 */
const EVENT_RULES_KEY = "weft:eventRules"

export const encodeGraphSnapshot = ({ graph, dependents }: CompiledGraph): string =>
  JSON.stringify(dependents.some(({ kind }) => kind === "machine") ? { ...graph, [EVENT_RULES_KEY]: 2 } : graph)

export function decodeGraphSnapshot(text: string): CompiledGraph {
  const { [EVENT_RULES_KEY]: eventRules, ...graph } = JSON.parse(text) as WorkflowGraph & { [EVENT_RULES_KEY]?: number }
  for (const { kind, config } of eventRules === undefined ? iterateNodes(graph) : []) {
    const events: Record<string, string | null> = (kind === "machine" && config.definition.events) || {}
    for (const [name, schema] of Object.entries(events)) events[name] = schema && upgradeEventSchema(schema)
  }
  return compileStoredGraph(graph)
}

/** As in 0.1.0, which ignored `$schema` and `$dynamicRef`, let an event set undeclared keys, and never accepted null. */
function upgradeEventSchema(text: string): string {
  const root = JSON.parse(text) as Record<string, unknown>
  for (const subschema of listSubschemas(root)) {
    delete subschema.$schema
    delete subschema.$dynamicRef
  }
  // Under a recursive reference, this would also reject nested nulls.
  if (!text.includes('"#"')) root.allOf = [...((root.allOf as unknown[] | undefined) ?? []), { not: { type: "null" } }]
  // Unlike `additionalProperties: true`, this changes no other keyword's result.
  return JSON.stringify({ patternProperties: {}, ...root })
}
