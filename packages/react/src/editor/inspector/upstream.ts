// The data picker's sources: the upstream nodes, and the known output fields of each.
import { useMemo } from "react"
import { type GraphCatalog, type GraphSchemas, inferGraphSchemas } from "weft-sdk/graph"
import { inferSchema, listSchemaPaths } from "../../forms/schema.ts"
import { type Graph, type Node, findNode } from "../../graph/model.ts"
import { findAncestors, getGraphAtPath } from "../state/edits.ts"
import type { Samples, Source } from "../../kinds/form.ts"

/** The draft's inferred schemas. Samples fill in what is unknown, and the check of the draft never sees them. */
export function useSchemas(root: Graph, catalog: GraphCatalog, samples: Samples): GraphSchemas {
  const sampleSchemas = useMemo(
    () =>
      new Map(
        [...samples].flatMap(([id, { status, output }]) => (status === "failed" ? [] : [[id, inferSchema(output)]])),
      ),
    [samples],
  )
  return useMemo(() => inferGraphSchemas(root, catalog, sampleSchemas), [root, catalog, sampleSchemas])
}

/** The nodes that `reader` may read, and `reader` itself, which only its compensation may. */
export function listSources(
  root: Graph,
  iterationIds: readonly string[],
  reader: Node,
  schemas: GraphSchemas,
): { sources: Source[]; self: Source } {
  const readerPath = [...iterationIds, reader.id]
  const toSource = (node: Node): Source => ({
    node,
    fields: listSchemaPaths(schemas.getSchema(readerPath, { nodeId: node.id })),
  })
  const levels = readerPath.map((id, depth) => {
    const graph = getGraphAtPath(root, iterationIds.slice(0, depth))
    return [...findAncestors(graph, id)].flatMap((ancestorId) => findNode(graph, ancestorId) ?? [])
  })
  // An id in a subgraph hides the same id outside it.
  const nodesById = Map.groupBy(levels.toReversed().flat(), ({ id }) => id)
  return { sources: [...nodesById.values()].map(([node]) => toSource(node!)), self: toSource(reader) }
}
