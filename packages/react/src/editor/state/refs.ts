// Finds and rewrites the refs of a draft, whose nodes may be incomplete.
import type { Binding, GraphSchemas } from "weft-sdk/graph"
import { formatPath, parsePath } from "#internal/core/values"
import { type Graph, type Node, getSubgraph } from "../../graph/model.ts"
import { isRecord } from "../../kit/format.ts"

type Ref = Omit<Extract<Binding, { kind: "ref" }>, "path"> & { readonly path?: string }

/** A copy of `graph` with each ref replaced. `readerPath` has the ids of the reader's enclosing nodes, then its own. */
export function mapRefs(
  graph: Graph,
  replace: (ref: Ref, readerPath: readonly string[]) => Ref,
  iterationIds: readonly string[] = [],
): Graph {
  const mapNode = (node: Node) => {
    const readerPath = [...iterationIds, node.id]
    const mapValue = (value: unknown): unknown => {
      if (Array.isArray(value)) return value.map(mapValue)
      if (!isRecord(value) || value.kind === "literal") return value
      if (value.kind === "ref" && typeof value.nodeId === "string") return replace(value as Ref, readerPath)
      return Object.fromEntries(Object.entries(value).map(([name, property]) => [name, mapValue(property)]))
    }
    const settings = Object.entries(node.config).map(([name, value]) => {
      if (name === "subgraph") return [name, mapRefs(getSubgraph(node), replace, readerPath)]
      // The value that a Branch compares with is data.
      return [name, node.kind === "branch" && name === "value" ? value : mapValue(value)]
    })
    return { ...node, config: Object.fromEntries(settings) } as Node
  }
  return { ...graph, nodes: graph.nodes.map(mapNode) }
}

export function listRefs(graph: Graph): { ref: Ref; readerPath: readonly string[] }[] {
  const refs: ReturnType<typeof listRefs> = []
  mapRefs(graph, (ref, readerPath) => {
    refs.push({ ref, readerPath })
    return ref
  })
  return refs
}

export interface FieldRename {
  /** The path of the field's object in the node's output. */
  readonly parentKeys: readonly string[]
  readonly from: string
  readonly to: string
}

/** The rename that changes `before` into `after`: one key differs, at the same index and with the same value. */
function findRenamedKey(before: unknown, after: unknown, parentKeys: readonly string[]): FieldRename | undefined {
  if (!isRecord(before) || !isRecord(after)) return undefined
  const [oldKeys, newKeys] = [Object.keys(before), Object.keys(after)]
  const index = oldKeys.findIndex((key) => !Object.hasOwn(after, key))
  const [from, to] = [oldKeys[index], newKeys[index]]
  const isRename = from !== undefined && to !== undefined && !Object.hasOwn(before, to) && before[from] === after[to]
  return isRename ? { parentKeys, from, to } : undefined
}

function findRenamedProperty(before: unknown, after: unknown, keys: readonly string[]): FieldRename | undefined {
  if (before === after || !isRecord(before) || !isRecord(after)) return undefined
  const [oldProperties, newProperties] = [before.properties, after.properties]
  if (!isRecord(oldProperties) || !isRecord(newProperties))
    return findRenamedProperty(before.items, after.items, [...keys, "0"])
  return (
    findRenamedKey(oldProperties, newProperties, keys) ??
    Object.keys(oldProperties)
      .map((key) => findRenamedProperty(oldProperties[key], newProperties[key], [...keys, key]))
      .find(Boolean)
  )
}

const getAnswerSchema = ({ config: { output, schema } }: Node<"agent">) =>
  output?.kind === "object" ? output.schema : schema

/** The field of its output that an edit of a node has renamed. */
export function findRenamedField(before: Node, after: Node): FieldRename | undefined {
  if (before.kind === "passthrough" && after.kind === "passthrough")
    return findRenamedKey(before.config.fields, after.config.fields, [])
  if (before.kind === "agent" && after.kind === "agent")
    return findRenamedProperty(getAnswerSchema(before), getAnswerSchema(after), [])
  if (before.kind !== "trigger" || after.kind !== "trigger") return undefined
  const keys = before.config.triggerKind === "webhook" ? ["body"] : []
  return findRenamedProperty(before.config.inputSchema, after.config.inputSchema, keys)
}

/** For each ref of `root` in order, the index in its path of the field that is being renamed, or -1. */
export const findFieldReaders = (
  root: Graph,
  schemas: GraphSchemas,
  nodePath: readonly string[],
  { parentKeys, from }: FieldRename,
): number[] =>
  listRefs(root).map(({ ref, readerPath }) =>
    schemas.findFieldIndex(readerPath, ref, { nodePath, keys: [...parentKeys, from] }),
  )

/** Makes the readers that `findFieldReaders` found read `name`. */
export function renameInReaders(root: Graph, keyIndexes: readonly number[], name: string): Graph {
  if (keyIndexes.every((index) => index < 0)) return root
  let refIndex = 0
  return mapRefs(root, (ref) => {
    const index = keyIndexes[refIndex++] ?? -1
    return index < 0 ? ref : { ...ref, path: formatPath(parsePath(ref.path ?? "").with(index, name)) }
  })
}
