// A node or an edge may carry keys of the host's own. These are the ones that its author probably meant as settings.
import { distance } from "fastest-levenshtein"
import { Edge, ExecutionPolicy, type GraphEdge, type GraphNode, NodeEnvelope } from "./schema.ts"

const isMisspelling = (key: string, name: string) =>
  key !== name && Math.abs(key.length - name.length) <= 2 && distance(key.toLowerCase(), name) <= 2

/** The keys of a node and of its outgoing edges without which a write would skip the guard that they were meant to be. */
export function* listIgnoredGuards(node: object, edges: readonly GraphEdge[]): Generator<string> {
  for (const [key, value] of Object.entries(node)) {
    if (Object.hasOwn(NodeEnvelope.fields, key)) continue
    if (value && /^(needs|requires?)_?approval$/i.test(key))
      yield `${key} has no effect on a node. Set needsApproval on the tool, or add an approval node.`
    if (value && /^compensat(e|ion)$/.test(key)) yield `${key} has no effect here. Move it to config.compensation.`
    if (value && key === "onError") yield `onError has no effect on a node. Add an edge with on: "error".`
  }
  for (const edge of edges) {
    if (Object.keys(edge).every((name) => Object.hasOwn(Edge.fields, name))) continue
    const key = edge.condition === null && Object.keys(edge).find((name) => isMisspelling(name, "condition"))
    if (key) yield `the edge "${edge.id}" has the key ${key}, which has no effect. Did you mean "condition"?`
    const errorKey = Object.entries(edge).find(
      ([name, value]) => value && name !== "on" && /^on_?(error)?$/i.test(name),
    )?.[0]
    if (errorKey) yield `the edge "${edge.id}" has the key ${errorKey}, which has no effect. Did you mean on: "error"?`
  }
}

export function* listMisplacedSettings(node: GraphNode): Generator<string> {
  for (const key of Object.keys(node)) {
    if (Object.hasOwn(NodeEnvelope.fields, key)) continue
    if (Object.hasOwn(ExecutionPolicy.fields, key)) yield `${key} has no effect here. Move it to execution.${key}.`
    else if (isMisspelling(key, "execution")) yield `${key} has no effect. Did you mean "execution"?`
  }
}
