import type { Problem } from "../values/errors.ts"
import { formatPreview } from "../values/json.ts"
import { MAX_TRACKED } from "../values/limits.ts"
import type { Sliceable } from "../values/slices.ts"
import { suggestName } from "../values/suggest.ts"
import { listBindings, listCompensationBindings } from "./bindings.ts"
import { listDecisions, isErrorEdge } from "./decisions.ts"
import type { BrokenNode, DraftGraph } from "./decode.ts"
import type { Template } from "./kinds/fields.ts"
import { checkHttpRequest } from "./kinds/http-request.ts"
import { listTemplateVariables } from "../values/template.ts"
import { checkJoins } from "./joins.ts"
import { truncateText, formatNodeName, createProblem } from "./problem.ts"
import { getCompensation, getDescriptor, getSubgraph, type GraphEdge, type GraphNode } from "./schema.ts"
import { listIgnoredGuards } from "./stray-keys.ts"
import { createAncestryIndex, findCycle, type Topology, buildTopology, type Vertex } from "./topology.ts"

type AnyNode = GraphNode | BrokenNode

/** One graph or subgraph under inspection. */
interface Level {
  readonly graph: DraftGraph
  readonly topology: Topology<AnyNode>
  readonly within: string
  readonly problems: Problem[]
  readonly report: (node: AnyNode, message: string, field?: string) => void
}

/** A ref that its own graph cannot resolve, and that the enclosing graph must. */
interface UnresolvedRef {
  readonly nodeId: string
  readonly reject: (reason: string) => void
}

/** Everything about a graph's structure that stops it from running. */
export function* listStructureProblems(graph: DraftGraph): Sliceable<Problem[]> {
  const problems: Problem[] = []
  const unresolved = yield* checkLevel(graph, "", problems)
  const ids = graph.nodes.map(({ id }) => id)
  for (const [i, { nodeId, reject }] of unresolved.entries()) {
    reject(`there is no such node.${i < MAX_SUGGESTIONS ? suggestName(nodeId, ids) : ""}`)
  }
  return problems
}

/** Each suggestion scans every node id, so a huge broken graph gets only a few. */
const MAX_SUGGESTIONS = 20

function* checkLevel(graph: DraftGraph, within: string, problems: Problem[]): Sliceable<UnresolvedRef[]> {
  const level: Level = {
    graph,
    within,
    problems,
    topology: buildTopology(graph),
    report: (node, message, field) => problems.push(createProblem(node, within, message, field)),
  }
  const trigger = checkTriggerAndOutput(level)
  yield graph.nodes.length
  checkIdentities(level)
  yield graph.nodes.length
  for (const vertex of level.topology.byId.values()) {
    const { node } = vertex
    if (node.kind === "broken") continue
    // A schedule is slow to check, and only one trigger can have one.
    if (node.kind !== "trigger" || (node === trigger && !within)) checkConfig(node, level)
    checkCompensation(node, level)
    checkNodeEdges(node, vertex, level)
    yield 2
  }
  checkOutputs(level)
  checkJoins(level.topology, level.report)
  yield graph.nodes.length
  return yield* checkRefs(level)
}

/** Decoded nodes never change, and an editor checks the same ones after each edit. */
const validNodes = new WeakSet<GraphNode>()

function checkConfig(node: GraphNode, { problems, report }: Level): void {
  const descriptor = getDescriptor(node.kind)
  if (!descriptor.check || validNodes.has(node)) return
  const problemCount = problems.length
  descriptor.check(node.config, (message, field) => report(node, message, field))
  if (problems.length === problemCount) validNodes.add(node)
}

const getKind = (node: AnyNode) => (node.kind === "broken" ? node.intended : node.kind)

/** Returns the trigger. */
function checkTriggerAndOutput(level: Level): AnyNode | undefined {
  const { graph, within, problems } = level
  const [trigger, ...extra] = graph.nodes.filter((node) => getKind(node) === "trigger")
  if (!trigger) problems.push({ message: `The graph${within} has no trigger. Add one to start it.` })
  for (const node of extra)
    level.report(node, `this node is a second trigger. A graph has one: ${formatNodeName(trigger!)}.`)
  if (within && trigger?.kind === "trigger" && trigger.config.triggerKind !== "iteration_item") {
    level.report(trigger, `config.triggerKind must be "iteration_item" in a subgraph.`, "config.triggerKind")
  }
  if (!graph.nodes.some((node) => getKind(node) === "output")) {
    problems.push({ message: `The graph${within} has no Output. Add one to produce a result.` })
  }
  return trigger
}

function checkIdentities(level: Level): void {
  const { graph, topology, within, problems } = level
  for (const node of graph.nodes) {
    if (topology.byId.get(node.id)!.node !== node) level.report(node, `another node has the id "${node.id}".`, "id")
  }
  const edgeIds = new Set<string>()
  for (const edge of graph.edges) {
    const reject = (message: string) => problems.push({ message: `Edge "${edge.id}"${within}: ${message}` })
    if (edgeIds.has(edge.id)) reject("another edge has the same id.")
    edgeIds.add(edge.id)
    for (const end of ["source", "target"] as const) {
      if (topology.byId.has(edge[end])) continue
      const hint = problems.length < MAX_SUGGESTIONS ? suggestName(edge[end], topology.byId.keys()) : ""
      reject(`the ${end} "${edge[end]}" is not a node.${hint}`)
    }
  }
  const cycle = findCycle(topology).map(({ node }) => node)
  if (cycle[0])
    level.report(cycle[0], `this node is part of a cycle: ${[...cycle, cycle[0]].map(formatNodeName).join(" -> ")}.`)
}

function checkNodeEdges(node: GraphNode, { incoming, outgoing }: Vertex<AnyNode>, level: Level): void {
  for (const message of listIgnoredGuards(
    node,
    outgoing.map(({ edge }) => edge),
  ))
    level.report(node, message)
  if (node.kind === "note" && incoming.length + outgoing.length > 0) level.report(node, "a note cannot have edges.")
  if (node.kind === "trigger" && incoming.length > 0) level.report(node, "no edge can lead into a trigger.")
  if (node.kind === "output" && incoming.length === 0) level.report(node, "no edge leads to this Output.")

  const { requiresEdgePerDecision, getJoin } = getDescriptor(node.kind)
  const join = node.execution?.join
  if (join && getJoin && getJoin(node.config) !== join)
    level.report(node, `execution.join cannot be "${join}": this ${node.kind} has its own rule.`, "execution.join")
  for (const { edge } of outgoing) checkErrorEdge(node, edge, level)

  const decisions = new Set(listDecisions(node))
  let decisionNames: string | undefined
  for (const { edge } of outgoing) {
    if (isErrorEdge(edge)) continue
    if (edge.condition === null ? !requiresEdgePerDecision : decisions.has(edge.condition)) continue
    const given = edge.condition === null ? "no condition" : `the condition "${edge.condition}"`
    decisionNames ??= truncateText([...decisions].map((key) => `"${key}"`).join(" or ")) || "nothing"
    level.report(node, `the edge "${edge.id}" has ${given}, but this ${node.kind} decides ${decisionNames}.`)
  }
  if (!requiresEdgePerDecision) return
  for (const { edge } of outgoing) decisions.delete(edge.condition!)
  for (const key of decisions) level.report(node, `no edge leaves it for the case "${key}".`)
}

function checkCompensation(node: GraphNode, level: Level): void {
  const compensation = getCompensation(node)
  if (!compensation) return
  const { toolId, args, http } = compensation
  const report = (message: string, field?: string) => level.report(node, message, field)
  if (!http && !toolId) report("config.compensation.toolId is missing.", "config.compensation.toolId")
  else if (http && (toolId || Object.keys(args).length > 0))
    report("config.compensation has both http and a tool. Remove one.", "config.compensation.http")
  else if (http) checkHttpRequest(http, report, "config.compensation.http")
}

function checkTemplate({ template, inputs }: Template, report: (problem: string) => void): void {
  for (const name of new Set(listTemplateVariables(template)))
    if (!Object.hasOwn(inputs, name))
      report(`inserts \${${name}}, which is not among its inputs.${suggestName(name, Object.keys(inputs))}`)
}

function checkErrorEdge(node: GraphNode, edge: GraphEdge, level: Level): void {
  if (edge.on === undefined || edge.on === null) return
  const reject = (problem: string, field = "on") => level.report(node, `the edge "${edge.id}" ${problem}`, field)
  if (!isErrorEdge(edge)) return reject(`has on: ${formatPreview(edge.on)}. The only value of on is "error".`)
  if (getDescriptor(node.kind).canFail?.(node.config) === false)
    reject(`has on: "error", but this ${node.kind} cannot fail.`)
  else if (edge.condition !== null && listDecisions(node).includes(edge.condition))
    reject(
      `has on: "error", so its condition must be the tag of an error, not the decision "${edge.condition}".`,
      "condition",
    )
  else if (node.execution?.continueOnError)
    reject(`has on: "error", and execution.continueOnError is set too. Remove one.`, "execution.continueOnError")
}

function isDecision({ node, outgoing }: Vertex<AnyNode>): boolean {
  if (node.kind === "broken" || outgoing.some(({ edge }) => isErrorEdge(edge))) return true
  const mayNotDecide = getDescriptor(node.kind).isDecisionOptional?.(node.config)
  return mayNotDecide ? outgoing.some(({ edge }) => edge.condition !== null) : listDecisions(node).length > 0
}

function checkOutputs(level: Level): void {
  const conditional = new Set([...level.topology.byId.values()].filter(isDecision))
  for (const vertex of conditional) for (const { to } of vertex.outgoing) conditional.add(to)
  for (const { node, incoming } of level.topology.byId.values()) {
    const parallel = node.kind === "output" ? incoming.filter(({ from }) => !conditional.has(from)) : []
    if (parallel.length < 2) continue
    const names = parallel.map(({ from }) => formatNodeName(from.node)).join(" and ")
    level.report(node, `${names} all run and all lead to this Output. Join them with an aggregate or a race first.`)
  }
}

function* checkRefs(level: Level): Sliceable<UnresolvedRef[]> {
  const unresolved: UnresolvedRef[] = []
  const indirectRefs: { ref: UnresolvedRef; target: Vertex<AnyNode>; reader: Vertex<AnyNode> }[] = []
  for (const reader of level.topology.byId.values()) {
    const sources = new Set(reader.incoming.map(({ from }) => from))
    for (const ref of yield* listRefs(reader.node, level)) {
      const target = level.topology.byId.get(ref.nodeId)
      if (!target) unresolved.push(ref)
      else if (!sources.has(target)) indirectRefs.push({ ref, target, reader })
    }
    yield 2
  }
  const targets = new Set(indirectRefs.map(({ target }) => target))
  if (targets.size > MAX_TRACKED) {
    level.problems.push({
      message: `The graph${level.within} has indirect refs to over ${MAX_TRACKED} nodes. Split it.`,
    })
    return unresolved
  }
  if (targets.size === 0) return unresolved
  const isAncestor = createAncestryIndex(level.topology, targets)
  for (const { ref, target, reader } of indirectRefs) {
    if (!isAncestor(target, reader)) ref.reject(`no path of edges leads from there to ${formatNodeName(reader.node)}.`)
  }
  return unresolved
}

/** A node's own refs, and those that reach out of its subgraph. */
function* listRefs(node: AnyNode, level: Level): Sliceable<UnresolvedRef[]> {
  const subgraph = node.kind === "broken" ? node.subgraph : getSubgraph(node)
  const refs = subgraph ? yield* checkLevel(subgraph, ` inside ${formatNodeName(node)}`, level.problems) : []
  if (node.kind === "broken") return refs
  const undoBindings = listCompensationBindings(node).filter(
    ([, bound]) => bound.kind !== "ref" || bound.nodeId !== node.id,
  )
  for (const [field, binding] of [...listBindings(node), ...undoBindings]) {
    if (binding.kind === "template")
      checkTemplate(binding, (problem) => level.report(node, `${field} ${problem}`, field))
    if (binding.kind !== "ref") continue
    const reject = (reason: string) => level.report(node, `${field} reads "${binding.nodeId}", but ${reason}`, field)
    refs.push({ nodeId: binding.nodeId, reject })
  }
  return refs
}
