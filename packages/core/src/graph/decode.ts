import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import type { Problem } from "../values/errors.ts"
import { MAX_NESTING, MAX_PROBLEMS } from "../values/limits.ts"
import { isRecord } from "../values/json.ts"
import { runToCompletion, type Sliceable } from "../values/slices.ts"
import { suggestName } from "../values/suggest.ts"
import { type ValidationIssue, decodeWithIssues } from "../values/schema-issues.ts"
import { formatNodeName, createProblem } from "./problem.ts"
import {
  Edge,
  ExecutionPolicy,
  GraphEnvelope,
  type GraphEdge,
  type GraphNode,
  NODE_KINDS,
  NodeEnvelope,
  getDescriptor,
  type NodeKind,
  type WorkflowGraph,
} from "./schema.ts"

/** A node whose settings could not be read. It stays in the graph, so the rest of the graph is still checked. */
export interface BrokenNode {
  readonly id: string
  readonly label: string
  readonly kind: "broken"
  readonly intended: unknown
  readonly subgraph?: DraftGraph
}

export interface DraftGraph {
  readonly nodes: readonly (GraphNode | BrokenNode)[]
  readonly edges: readonly GraphEdge[]
}

export type ShapeProblem = Problem & { readonly wrongType: boolean }

/** By the JSON of a valid node. Its text is kept too, because a caller may change that object. */
export type NodeCache = WeakMap<object, { readonly text: string; readonly node: GraphNode }>

/** For the checks of an editor, whose edits leave most nodes as they were. */
export const EDITED_NODES: NodeCache = new WeakMap()

/** The slice weight of decoding one node. */
const NODE_WEIGHT = 6

export const decodeGraph = (json: unknown, problems: ShapeProblem[], cache?: NodeCache): DraftGraph | undefined =>
  runToCompletion(decodeGraphInSteps(json, problems, cache))

/** Reads as much of a graph as it can and fills in defaults. With no problems, the draft is a `WorkflowGraph`. */
export function* decodeGraphInSteps(
  json: unknown,
  problems: ShapeProblem[],
  cache?: NodeCache,
  within = "",
  depth = 0,
): Sliceable<DraftGraph | undefined> {
  const report = (subject: string) => (issue: ValidationIssue) =>
    problems.push({ ...issue, message: `${subject}${within}: ${issue.message}` })

  decode(GraphEnvelope, json, { closed: false }, report("The graph"))
  if (!isRecord(json) || !Array.isArray(json.nodes)) return undefined

  const nodes: (GraphNode | BrokenNode)[] = []
  for (const [i, node] of (json.nodes as unknown[]).entries()) {
    if (problems.length > MAX_PROBLEMS) return undefined
    if (isRecord(node) && typeof node.id === "string" && node.id)
      nodes.push(yield* (cache ? decodeCachedNode : decodeNode)(node, problems, cache, within, depth))
    else decode(NodeEnvelope, node, { closed: false }, report(`nodes[${i}]`))
    yield NODE_WEIGHT
  }
  const edges = (Array.isArray(json.edges) ? json.edges : []).flatMap((edge: unknown, i) => {
    if (problems.length > MAX_PROBLEMS) return []
    if (isValidEdge(edge)) return [{ ...edge, condition: edge.condition ?? null }]
    const name = isRecord(edge) && typeof edge.id === "string" && edge.id ? `Edge "${edge.id}"` : `edges[${i}]`
    const decoded = decode(Edge, edge, { closed: false }, report(name))
    return decoded ? [{ ...(edge as object), ...decoded }] : []
  })
  yield edges.length
  return problems.length > MAX_PROBLEMS ? undefined : { ...json, nodes, edges }
}

const isName = (value: unknown) => typeof value === "string" && value !== ""

/** What `Edge` accepts. Decoding each edge with the schema would be a sixth of a graph's check. */
const isValidEdge = (edge: unknown): edge is GraphEdge =>
  isRecord(edge) && [edge.id, edge.source, edge.target, edge.condition ?? "-"].every(isName)

const decodeCachedNode: typeof decodeNode = function* (json, problems, cache, ...location) {
  // The nodes of a subgraph have their own entries.
  const hasSubgraph = isRecord(json.config) && "subgraph" in json.config
  const text = hasSubgraph ? undefined : Result.getOrUndefined(Result.try(() => JSON.stringify(json)))
  const cached = cache?.get(json)
  if (cached && cached.text === text) return cached.node
  const problemCount = problems.length
  const node = yield* decodeNode(json, problems, cache, ...location)
  if (text && node.kind !== "broken" && problems.length === problemCount) cache?.set(json, { text, node })
  return node
}

function* decodeNode(
  json: Record<string, unknown>,
  problems: ShapeProblem[],
  cache: NodeCache | undefined,
  within: string,
  depth: number,
): Sliceable<GraphNode | BrokenNode> {
  const id = json.id as string
  const named = { id, label: typeof json.label === "string" && json.label ? json.label : id }
  const report = ({ field, message, wrongType }: ValidationIssue) =>
    problems.push({ ...createProblem(named, within, message, field), wrongType })
  const broken: BrokenNode = { ...named, kind: "broken", intended: json.kind }

  if (typeof json.kind === "string" && !NODE_KINDS.includes(json.kind as NodeKind)) {
    const message = `"${json.kind}" is not a kind of node.${suggestName(json.kind, NODE_KINDS)}`
    report({ field: "kind", message, wrongType: true })
    return broken
  }
  const envelope = decode(NodeEnvelope, json, { closed: false }, report)
  if (typeof json.kind !== "string") return broken

  const { config: configSchema, isConfigOptional, hasSubgraph } = getDescriptor(json.kind as NodeKind)
  const given = json.config === undefined && isConfigOptional ? {} : json.config
  const config = decode(configSchema, given, { prefix: "config", closed: true }, report)
  // An empty struct accepts any value, so a race's config is closed by hand.
  if (json.kind === "race" && config) {
    if (!isRecord(given)) report({ field: "config", message: "config must be an object.", wrongType: true })
    for (const key of isRecord(given) ? Object.keys(given) : []) {
      report({ field: `config.${key}`, message: `config.${key} is not a setting. A race has none.`, wrongType: false })
    }
  }
  const execution =
    json.execution === undefined
      ? undefined
      : decode(ExecutionPolicy, json.execution, { prefix: "execution", closed: true }, report)

  let subgraph: DraftGraph | undefined
  if (hasSubgraph && isRecord(given) && given.subgraph !== undefined) {
    if (depth < MAX_NESTING)
      subgraph = yield* decodeGraphInSteps(
        given.subgraph,
        problems,
        cache,
        ` inside ${formatNodeName(named)}`,
        depth + 1,
      )
    else
      report({
        field: "config.subgraph",
        message: `iterations and loops nest more than ${MAX_NESTING} deep.`,
        wrongType: true,
      })
  }
  if (!envelope || !config || (hasSubgraph && !subgraph)) return { ...broken, subgraph }
  return {
    ...json,
    ...envelope,
    ...named,
    ...(execution && { execution }),
    config: subgraph ? { ...config, subgraph: subgraph as WorkflowGraph } : config,
  } as GraphNode
}

function decode<A>(
  schema: Schema.Codec<A, unknown>,
  input: unknown,
  options: Parameters<typeof decodeWithIssues>[2],
  report: (issue: ValidationIssue) => void,
): A | undefined {
  const result = decodeWithIssues(schema, input, options)
  if (Result.isSuccess(result)) return result.success
  result.failure.forEach(report)
  return undefined
}
