// Pins are never part of a graph: this browser keeps them, and sends them with each test run.
import { canPinKind, getNodeFingerprint, type GraphSchemas } from "weft-sdk/graph"
import { MAX_PINNED_BYTES, toSegment } from "#internal/core/values"
import { type Graph, getSubgraph, type Node } from "../../graph/model.ts"

export interface Pin {
  readonly output: unknown
  /** That of the node when it gave `output`. */
  readonly fingerprint: string
}

/** By node path. The trigger's pin is the input of a test run. */
export type Pins = ReadonlyMap<string, Pin>

export interface LocatedNode {
  readonly node: Node
  /** The ids of the enclosing iterations and loops, then the node's. */
  readonly nodeIds: readonly string[]
}

export const formatNodePath = (nodeIds: readonly string[]) => nodeIds.map(toSegment).join("/")

/** Every node at any depth, by node path. */
export const indexNodes = (graph: Graph, parentIds: readonly string[] = []): Map<string, LocatedNode> =>
  new Map(
    graph.nodes.flatMap((node) => {
      const nodeIds = [...parentIds, node.id]
      const inner = "subgraph" in node.config ? indexNodes(getSubgraph(node), nodeIds) : []
      return [[formatNodePath(nodeIds), { node, nodeIds }] as const, ...inner]
    }),
  )

export const canPin = ({ node, nodeIds }: LocatedNode) =>
  node.kind === "trigger" ? nodeIds.length === 1 : canPinKind(node.kind)

/** An approval passes its input on, so its pin has no value. */
export const createPin = (node: Node, output: unknown): Pin => ({
  output: node.kind === "approval" ? null : (output ?? null),
  fingerprint: getNodeFingerprint(node),
})

export const toOutputs = (pins: Iterable<readonly [string, Pin]>) =>
  Object.fromEntries([...pins].map(([path, { output }]) => [path, output]))

export const fitsSizeLimit = (pins: Pins) => new Blob([JSON.stringify(toOutputs(pins))]).size <= MAX_PINNED_BYTES

export const SIZE_LIMIT_TEXT = `${MAX_PINNED_BYTES / 1024} KB`

const MAX_NAMED_FIELDS = 3

/** Why a pin may no longer be what its node would give. */
export function findPinProblem(pin: Pin, { node, nodeIds }: LocatedNode, schemas: GraphSchemas): string | undefined {
  const paths = node.kind === "approval" ? [] : schemas.listOutputMismatches(nodeIds, pin.output)
  const names = paths
    .filter(Boolean)
    .slice(0, MAX_NAMED_FIELDS)
    .map((path) => `“${path}”`)
  if (names.length > 0) return `The pinned data does not fit what this node gives: check ${names.join(", ")}.`
  if (paths.length > 0) return "The pinned data is not the type of value that this node gives."
  return pin.fingerprint === getNodeFingerprint(node) ? undefined : "This node has changed since its data was pinned."
}
