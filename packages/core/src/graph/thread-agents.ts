import { listBindings } from "./bindings.ts"
import type { GraphNode } from "./schema.ts"
import type { Topology, Vertex } from "./topology.ts"

type GraphVertex = Vertex<GraphNode>

/** The ids of the nodes whose values the node of `vertex` reads. */
function listSourceIds({ node, incoming }: GraphVertex): string[] {
  const bindings = listBindings(node)
  const boundIds = bindings.flatMap(([, binding]) => (binding.kind === "ref" ? binding.nodeId : []))
  const ignoresInput = bindings.some(([field]) => field === "config.source")
  return ignoresInput ? boundIds : [...boundIds, ...incoming.map(({ edge }) => edge.source)]
}

const isYesOrNoAgent = ({ node, outgoing }: GraphVertex) =>
  node.kind === "agent" && (node.config.output?.kind === "boolean" || outgoing.some(({ edge }) => edge.condition))

/**
 * The ids of the agents among `answerIds`, which an Output reads, and of those whose replies reach one through nodes of
 * other kinds. An agent that only decides, or that precedes another such agent, routes the conversation and takes no
 * part in it. One that does both is a guard, and stays out even if an Output reads it: it sees the messages that it rejects.
 */
export function findReplyingAgentIds({ byId, sorted }: Topology<GraphNode>, answerIds: Set<string>): Set<string> {
  if (!sorted.some(({ node }) => node.kind === "agent")) return new Set()
  const agents = new Set<GraphVertex>()
  const visited = new Set(sorted.filter(({ node }) => node.kind === "output"))
  for (const vertex of visited) {
    if (vertex.node.kind === "agent" && !isYesOrNoAgent(vertex)) agents.add(vertex)
    else for (const id of listSourceIds(vertex)) if (byId.has(id)) visited.add(byId.get(id)!)
  }
  const ancestors = new Set([...agents].flatMap(({ incoming }) => incoming.map(({ from }) => from)))
  for (const { incoming } of ancestors) for (const { from } of incoming) ancestors.add(from)
  const toIds = (vertices: Iterable<GraphVertex>) => new Set(Iterator.from(vertices).map(({ node }) => node.id))
  const guardIds = toIds(ancestors.values().filter(isYesOrNoAgent))
  return toIds(agents.difference(ancestors)).union(answerIds).difference(guardIds)
}
