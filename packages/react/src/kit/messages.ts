// The server and the validator write for programmers. This rewrites their ids, config paths and method names as labels.
import { createContext } from "react"
import { parsePath } from "#internal/core/values"
import { rewriteOperatorMessage } from "./operator-messages.ts"
import { getSettingLabel, isSettingKey } from "./setting-labels.ts"

interface NamedNode {
  readonly id: string
  readonly kind: string
  readonly label?: string | undefined
  readonly config?: object | undefined
}

/** What a message needs of a graph. */
export interface NamedGraph {
  readonly nodes?: readonly NamedNode[]
  readonly edges?: readonly { readonly id: string; readonly source: string; readonly target: string }[]
}

/** The graph that the errors below it refer to. */
export const MessageGraph = createContext<NamedGraph | undefined>(undefined)

const listLevels = (graph: NamedGraph | undefined): NamedGraph[] =>
  graph
    ? [
        graph,
        ...(graph.nodes ?? []).flatMap(({ config }) => listLevels((config as { subgraph?: NamedGraph })?.subgraph)),
      ]
    : []

const nodeIndexes = new WeakMap<NamedGraph, Map<string, NamedNode>>()

function findNode(graph: NamedGraph | undefined, id: string | undefined) {
  if (!graph || id === undefined) return undefined
  if (!nodeIndexes.has(graph))
    nodeIndexes.set(graph, new Map(listLevels(graph).flatMap(({ nodes = [] }) => nodes.map((node) => [node.id, node]))))
  return nodeIndexes.get(graph)!.get(id)
}

const SUGGESTION = String.raw`(?: Did you mean ".*?"\?| Choose from: .*?\.$)?`
const REPLACEMENTS: readonly (readonly [RegExp, string])[] = [
  [
    new RegExp(String.raw`reads ".*?", but there is no such node\.${SUGGESTION}`, "gm"),
    "reads a node that is not in this workflow. Choose its source again.",
  ],
  [/\b([Tt])here is no (?:published |stored )?(agent|workflow) "[^"]*"\./g, "$1he chosen $2 does not exist."],
  [/Set execution\.join to "any"\./g, "Change execution.join."],
  [/Set config\.partial\./g, "Check config.partial."],
  // A child run's node, which is not in the graph.
  [/(?<= failed: Node "[^"]*") \([^\s()]+\)(?= failed| at )/g, ""],
  [/Bind it to an array\./g, "Choose a list."],
  [/a passthrough \(Set fields\)/g, "a Set fields node"],
  [/getModel\("([^"]*)"\)/g, 'the model "$1"'],
  [/\bA periodic trigger\b/g, "A scheduled trigger"],
]

const NODE_NAME = /\bNode "(.*?)"(?: \((.+?)\))?(?=:| inside | in the | at | failed)/
/** Quoted text is the author's own, and is matched so that it is skipped. */
const QUOTE_OR_PATH = /"[^"]*"|\b(?:config|execution)\.(\w+(?:\.\w+|\[\d+\]|\["(?:[^"\\]|\\.)*"\])*)/g

function formatLine(line: string, graph: NamedGraph | undefined, nodeId: string | undefined): string {
  const [, ownLabel, ownId = ownLabel ?? nodeId] = NODE_NAME.exec(line) ?? []
  const quoteLabel = (id: string) => `"${findNode(graph, id)?.label ?? id}"`
  const describeEdge = (edgeId: string) => {
    const edges = listLevels(graph).flatMap((level) => level.edges?.filter(({ id }) => id === edgeId) ?? [])
    const edge = edges.find(({ source }) => source === ownId) ?? edges[0]
    return edge && findNode(graph, edge.target) ? `connection to ${quoteLabel(edge.target)}` : "connection"
  }
  const formatPath = (path: string) => `“${getSettingLabel(parsePath(path), findNode(graph, ownId)?.kind)}”`
  return REPLACEMENTS.reduce(
    (text, [pattern, replacement]) => text.replace(pattern, replacement),
    rewriteOperatorMessage(line),
  )
    .replaceAll(/(?<=") \(([^\s()]+)\)/g, (match, id: string) =>
      id === ownId || (graph ? findNode(graph, id) : ownLabel) ? "" : match,
    )
    .replaceAll(/(?<=") at (\S+)(?= failed: )/g, (_, path: string) => {
      const numbers = path.split("/").flatMap((segment) => (/^\d+$/.test(segment) ? [Number(segment) + 1] : []))
      const unit = findNode(graph, path.split("/")[0])?.kind === "loop" ? "pass" : "item"
      return numbers.length > 0 ? ` (${unit} ${numbers.join(" › ")})` : ""
    })
    .replaceAll(/ reads "([^"]*)", but no path/g, (_, id: string) => ` reads ${quoteLabel(id)}, but no path`)
    .replaceAll(/\bthe edge "([^"]*)"/g, (_, id: string) => `the ${describeEdge(id)}`)
    .replace(/^Edge "([^"]*)"/, (_, id: string) => `The ${describeEdge(id)}`)
    .replace(/(?<=^Agent ".*?": )[\w.[\]]*\w(?= must | is |:)/, (path) =>
      isSettingKey(parsePath(path)[0]!) ? formatPath(path) : path,
    )
    .replaceAll(QUOTE_OR_PATH, (match, path?: string) =>
      path && isSettingKey(parsePath(path)[0]!) ? formatPath(path) : match,
    )
}

/** `message` in an author's words. `nodeId` is the node that it is about, if it does not name one. */
export const formatMessage = (message: string, graph?: NamedGraph, nodeId?: string) =>
  message
    .split("\n")
    .map((line) => formatLine(line, graph, nodeId))
    .join("\n")
