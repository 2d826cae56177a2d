import { assertOptions, option, type OptionFields } from "../values/check-options.ts"
import { suggestName } from "../values/suggest.ts"
import { isCodeTrigger } from "../values/code-id.ts"
import { inspectGraph } from "./compile.ts"
import { type GraphIssue, listDataIssues } from "./data-issues.ts"
import { listDecisions, getEdgeCondition, isErrorEdge } from "./decisions.ts"
import { type DraftGraph, EDITED_NODES } from "./decode.ts"
import { findExpressionProblem } from "./expressions/check.ts"
import { formatNodeName, createProblem } from "./problem.ts"
import type { Advisor } from "./kinds/descriptor.ts"
import { getCompensation, getDescriptor, getSubgraph, type GraphNode } from "./schema.ts"
import type { DataCatalog } from "./shapes/catalog.ts"
import { listMisplacedSettings } from "./stray-keys.ts"
import { findOutputAncestors, buildTopology, type Vertex } from "./topology.ts"

/** What the host has. Tools, models and triggers are checked only when their list is given. */
export interface GraphCatalog extends DataCatalog {
  readonly toolIds?: readonly string[]
  readonly modelIds?: readonly string[]
  readonly triggerKinds?: readonly string[]
  readonly credentialNames?: readonly string[]
}

export const CATALOG_OPTIONS: OptionFields<GraphCatalog> = {
  toolIds: option.strings,
  modelIds: option.strings,
  triggerKinds: option.strings,
  credentialNames: option.strings,
  tools: option.array,
  triggers: option.array,
  agents: option.array,
  workflows: option.array,
}

type Note = (severity: GraphIssue["severity"], message: string, field?: string) => void

/** Everything an author should look at, subgraphs included: what blocks a run, and what is probably a mistake. */
export function collectGraphIssues(graph: unknown, catalog: GraphCatalog = {}): GraphIssue[] {
  assertOptions("collectGraphIssues", CATALOG_OPTIONS, catalog)
  const { draft, problems } = inspectGraph(graph, EDITED_NODES)
  const issues = problems.map((problem): GraphIssue => ({ ...problem, severity: "error" }))
  if (!draft) return issues
  advise(draft, "", catalog, issues)
  return issues.concat(listDataIssues(draft, catalog))
}

function advise(graph: DraftGraph, within: string, catalog: GraphCatalog, issues: GraphIssue[]): void {
  const topology = buildTopology(graph)
  const outputAncestors = findOutputAncestors(topology)
  for (const vertex of topology.byId.values()) {
    const { node } = vertex
    if (node.kind === "broken" || node.kind === "note") continue
    const note: Note = (severity, message, field) =>
      issues.push({ ...createProblem(node, within, message, field), severity })
    adviseOnEdges(node, vertex, outputAncestors, note)
    const advisor = createAdvisor(catalog, note)
    getDescriptor(node.kind).advise?.(node.config, advisor)
    const compensation = getCompensation(node)
    if (compensation?.toolId) advisor.checkTool(compensation.toolId, "config.compensation.toolId")
    const undoCredential = compensation?.http?.credential
    if (node.kind !== "http" || undoCredential !== node.config.credential)
      advisor.checkCredential(undoCredential, "config.compensation.http.credential")
    for (const message of listMisplacedSettings(node)) note("warning", message)
    const subgraph = getSubgraph(node)
    if (subgraph) advise(subgraph, ` inside ${formatNodeName(node)}`, catalog, issues)
  }
}

function adviseOnEdges<N>(
  node: GraphNode,
  vertex: Vertex<N>,
  outputAncestors: ReadonlySet<Vertex<N>>,
  note: Note,
): void {
  const { incoming } = vertex
  const { errorEdges = [], outgoing = [] } = Object.groupBy(vertex.outgoing, ({ edge }) =>
    isErrorEdge(edge) ? "errorEdges" : "outgoing",
  )
  const { getJoin, requiresOutput } = getDescriptor(node.kind)
  const conditions = new Set(outgoing.map(({ edge }) => edge.condition))
  if (incoming.length === 0 && node.kind !== "trigger" && node.kind !== "output") {
    note("error", "no edge leads to it, so it never runs.")
  }
  if (outgoing.length === 0 && node.kind !== "output") note("warning", "no edge leaves it.")
  if (errorEdges.length > 0 && outputAncestors.has(vertex) && !errorEdges.some(({ to }) => outputAncestors.has(to)))
    note("warning", "its error route reaches no Output, so the run still fails after that route.")
  if (incoming.length === 1 && getJoin && node.kind !== "output") {
    note("warning", `this ${node.kind} has only one input.`)
  }
  const isRouted = node.kind === "branch" || outgoing.some(({ edge }) => edge.condition !== null)
  const reaching = new Set(
    outgoing.filter(({ to }) => outputAncestors.has(to)).map(({ edge }) => getEdgeCondition(node, edge)),
  )
  for (const decision of isRouted && !reaching.has(null) ? listDecisions(node) : []) {
    if (!reaching.has(decision) && (requiresOutput?.(node.config, decision, conditions.has(decision)) ?? true))
      note("error", `the "${decision}" branch reaches no Output.`)
  }
}

function createAdvisor({ toolIds, modelIds, triggerKinds, credentialNames }: GraphCatalog, note: Note): Advisor {
  return {
    error: (message, field) => note("error", message, field),
    warning: (message, field) => note("warning", message, field),
    checkTool(id, field) {
      if (toolIds && !toolIds.includes(id)) note("error", `there is no tool "${id}".${suggestName(id, toolIds)}`, field)
    },
    // The host's vault may have it.
    checkCredential(name, field) {
      // No other name is suggested: it may be of another type, or for another host.
      if (name && credentialNames && !credentialNames.includes(name))
        note("warning", `no credential "${name}" is stored. Create it, or choose another.`, field)
    },
    checkModel(id) {
      if (!id || isCodeTrigger(id) || modelIds?.includes(id) !== false) return
      note("warning", `the model "${id}" is not listed.`, "config.modelId")
    },
    checkTrigger(kind) {
      const known = ["manual", "periodic", "webhook", ...(triggerKinds ?? [])]
      if (!triggerKinds || kind === "iteration_item" || isCodeTrigger(kind) || known.includes(kind)) return
      note("error", `there is no trigger "${kind}".${suggestName(kind, known)}`, "config.triggerKind")
    },
    checkExpression(expression) {
      if (!expression.trim()) return note("error", "config.expression is blank.", "config.expression")
      const problem = findExpressionProblem(expression, "config.expression")
      if (problem) note("error", problem, "config.expression")
    },
    checkCondition(expression, field) {
      const problem = findExpressionProblem(expression, field, { isCondition: true })
      if (problem) note("error", problem, field)
    },
  }
}
