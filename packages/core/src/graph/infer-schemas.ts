import { assertOptions } from "../values/check-options.ts"
import type { JsonSchema } from "../values/host-schema.ts"
import { formatPath, parsePath } from "../values/path.ts"
import { decodeGraph, EDITED_NODES } from "./decode.ts"
import { createHostShapes } from "./host-shapes.ts"
import { formatOrigin, GraphShapes, type NodeShapes } from "./inference.ts"
import { CATALOG_OPTIONS, type GraphCatalog } from "./issues.ts"
import { parseJsonSchema, toJsonSchema } from "./shapes/json-schema.ts"
import { listMismatches } from "./shapes/mismatch.ts"
import { readShapePath } from "./shapes/read.ts"
import { getLiteralShape, UNKNOWN } from "./shapes/shape.ts"

/** The ids of the iterations and loops around a node, outermost first, and then its own. */
type NodePath = readonly string[]
type RefLocation = { readonly nodeId: string; readonly path?: string | undefined }

/** The inferred schemas of a graph. What a ref gives depends on its reader: after an error edge, it is the failure. */
export interface GraphSchemas {
  /** What `ref` gives in the node at `readerPath` or, without a ref, that node's input. `{}` means unknown. */
  getSchema(readerPath: NodePath, ref?: RefLocation): JsonSchema
  /**
   * The index of the key in `ref.path` that reads a field which a node names, also through the nodes that pass it on,
   * or -1. `field.keys` is that field's path in the node's output, with "0" for an element.
   */
  findFieldIndex(readerPath: NodePath, ref: RefLocation, field: { nodePath: NodePath; keys: readonly string[] }): number
  /** The paths at which `value` does not have the shape of the node's output. `""` is the whole value. */
  listOutputMismatches(nodePath: NodePath, value: unknown): string[]
}

/**
 * Infers the schema of each node's output. `graph` may be an unfinished draft. `sampleSchemas` describe, by node id,
 * the outputs of a run, and fill in only what is unknown.
 */
export function inferGraphSchemas(
  graph: unknown,
  catalog: GraphCatalog = {},
  sampleSchemas: ReadonlyMap<string, object> = new Map(),
): GraphSchemas {
  assertOptions("inferGraphSchemas", CATALOG_OPTIONS, catalog)
  const findSample = (nodeId: string) =>
    sampleSchemas.has(nodeId) ? parseJsonSchema(sampleSchemas.get(nodeId)) : undefined
  const root = GraphShapes.infer(decodeGraph(graph, [], EDITED_NODES) ?? { nodes: [], edges: [] }, {
    ...createHostShapes(catalog),
    findSample,
  })
  const findNode = ([id = "", ...rest]: NodePath, shapes: GraphShapes | undefined): NodeShapes | undefined =>
    rest.length === 0 ? shapes?.nodes.get(id) : findNode(rest, shapes?.nodes.get(id)?.subgraph)
  return {
    getSchema(readerPath, ref) {
      const reader = findNode(readerPath, root)
      const shape = ref ? reader?.readRef({ nodeId: ref.nodeId, path: ref.path ?? "" }).shape : reader?.getShape()
      return toJsonSchema(shape ?? UNKNOWN)
    },
    listOutputMismatches: (nodePath, value) =>
      listMismatches(getLiteralShape(value), findNode(nodePath, root)?.output ?? UNKNOWN).map(({ keys }) =>
        formatPath(keys),
      ),
    findFieldIndex(readerPath, { nodeId, path = "" }, field) {
      const output = findNode(readerPath, root)?.findRefTarget(nodeId)?.shape ?? UNKNOWN
      const origin = formatOrigin([formatOrigin(field.nodePath), ...field.keys.slice(0, -1)])
      const keys = parsePath(path)
      return keys.findIndex((key, index) => {
        if (key !== field.keys.at(-1)) return false
        const objects = readShapePath(output, keys.slice(0, index)).shape.filter((variant) => variant.type === "object")
        const owners = objects.filter(({ fields }) => fields.has(key))
        // After a merge, another node may give a field of the same name.
        return owners.length > 0 && owners.every((owner) => formatOrigin(owner.origin ?? []) === origin)
      })
    },
  }
}
