// Checks each binding of a graph against the inferred shapes.
import type { Problem } from "../values/errors.ts"
import { MAX_PROBLEMS } from "../values/limits.ts"
import { formatPath, parsePath } from "../values/path.ts"
import { runToCompletion, type Sliceable } from "../values/slices.ts"
import { suggestName } from "../values/suggest.ts"
import { listBindings, listCompensationBindings } from "./bindings.ts"
import { getEdgeCondition, isErrorEdge } from "./decisions.ts"
import type { DraftGraph } from "./decode.ts"
import { createHostShapes } from "./host-shapes.ts"
import { GraphShapes, NODE_WEIGHT, type NodeShapes } from "./inference.ts"
import { checkToolArguments } from "./kinds/data-checks.ts"
import type { Binding, Ref } from "./kinds/fields.ts"
import { createProblem, formatNodeName, truncateText } from "./problem.ts"
import { getCompensation, getDescriptor, type GraphNode } from "./schema.ts"
import { type DataCatalog, findDefinition } from "./shapes/catalog.ts"
import type { DataChecker, Subject } from "./shapes/context.ts"
import { listMismatches, type Mismatch } from "./shapes/mismatch.ts"
import { describeShape, isNullish, type Shape } from "./shapes/shape.ts"

/** Something in a graph for its author to look at. */
export type GraphIssue = Problem & { readonly severity: "error" | "warning" }

type Checker = DataChecker<Binding>

export const listDataIssues = (graph: DraftGraph, catalog: DataCatalog): GraphIssue[] =>
  runToCompletion(listDataIssuesInSteps(graph, catalog))

/** The issues of a graph's bindings. Only one that is certain is an error. */
export function* listDataIssuesInSteps(graph: DraftGraph, catalog: DataCatalog): Sliceable<GraphIssue[]> {
  const issues: GraphIssue[] = []
  yield* checkGraph(yield* GraphShapes.inferInSteps(graph, createHostShapes(catalog)), "", catalog, issues)
  return issues.slice(0, MAX_PROBLEMS)
}

function* checkGraph(
  { nodes }: GraphShapes,
  within: string,
  catalog: DataCatalog,
  issues: GraphIssue[],
): Sliceable<void> {
  for (const shapes of nodes.values()) {
    const { node, subgraph, isReachable } = shapes
    if (issues.length >= MAX_PROBLEMS) return
    const report: Checker["report"] = (isCertain, message, field) =>
      issues.push({
        ...createProblem(node, within, message, field),
        severity: isCertain && isReachable ? "error" : "warning",
      })
    if (node.kind !== "broken") checkNode(node, shapes, createChecker(shapes, report), catalog)
    if (subgraph) yield* checkGraph(subgraph, ` inside ${formatNodeName(node)}`, catalog, issues)
    yield NODE_WEIGHT
  }
}

function checkNode(node: GraphNode, shapes: NodeShapes, checker: Checker, catalog: DataCatalog): void {
  const descriptor = getDescriptor(node.kind)
  const compensation = getCompensation(node)
  for (const [field, binding] of [...listBindings(node), ...listCompensationBindings(node)])
    if (binding.kind === "ref") checkRef(binding, field, shapes, checker)
  descriptor.checkData?.(node.config, checker)
  if (node.kind === "tool") checkUndeclaredInputs(node.config, shapes, checker)
  if (compensation?.toolId) {
    const subject = { field: "config.compensation.args", keyNoun: "compensation's argument" }
    checkToolArguments(checker, compensation.toolId, compensation.args, subject)
  }
  for (const { kind, id } of descriptor.listReferences?.(node.config) ?? []) {
    const definition = kind === "agent" ? findDefinition(catalog.agents, id) : findDefinition(catalog.workflows, id)
    if (definition?.archived)
      checker.report(false, `the ${kind} "${definition.name}" is archived. Restore it, or choose another.`)
  }
}

const quoteLabel = ({ node }: NodeShapes) => `"${truncateText(node.label)}"`
const quotePath = (keys: readonly string[]) => `"${truncateText(formatPath(keys))}"`
const listFieldNames = (shape: Shape) =>
  new Set(shape.flatMap((variant) => (variant.type === "object" ? [...variant.fields.keys()] : [])))

function checkRef(ref: Ref, field: string, reader: NodeShapes, { report }: Checker): void {
  const target = reader.findRefTarget(ref.nodeId)
  // Compiling reports a ref to a node that is no ancestor.
  if (!target) return
  const label = quoteLabel(target.source)
  if (!target.hasRun) {
    const fix = "Merge the paths at a passthrough (Set fields), and read that."
    report(false, `it reads ${label}, which may not have run on this path. ${fix}`, field)
  }
  const { missing } = reader.readRef(ref)
  if (!missing) return
  const keys = parsePath(ref.path)
  const { index, parent, isCertain } = missing
  const owner = index === 0 ? label : `${quotePath(keys.slice(0, index))} of ${label}`
  const hint = parent.some(({ type }) => type === "object")
    ? suggestName(keys[index]!, listFieldNames(parent))
    : ` It is ${describeShape(parent)}.`
  report(isCertain, `${owner} has no field ${quotePath([keys[index]!])}.${hint}`, field)
}

/** Reports a required argument that reads a field of a manual trigger without `inputSchema`, which accepts any input. */
function checkUndeclaredInputs(
  { toolId, args }: Extract<GraphNode, { kind: "tool" }>["config"],
  reader: NodeShapes,
  { host, report }: Checker,
): void {
  const [input] = host.findTool(toolId)?.input ?? []
  for (const name of (input?.type === "object" && input.requiredKeys) || []) {
    const binding = args[name]
    if (binding?.kind !== "ref" || binding.path === "") continue
    const source = reader.findRefTarget(binding.nodeId)?.source
    if (source?.node.kind !== "trigger") continue
    const { triggerKind, inputSchema } = source.node.config
    if (triggerKind !== "manual" || inputSchema) continue
    const field = quotePath(parsePath(binding.path))
    const message = `the argument "${name}" is required, but ${quoteLabel(source)} does not declare ${field}. Add that field to its input.`
    report(false, message, formatPath(["config", "args", name]))
  }
}

function createChecker(shapes: NodeShapes, report: Checker["report"]): Checker {
  const { host, origin, edgeShapes, getShape, getObjectShape, graph, vertex } = shapes
  const expectShape = (actual: Shape, expected: Shape, subject: Subject, isAlwaysChecked = () => true) => {
    for (const mismatch of listMismatches(actual, expected)) {
      const [key] = mismatch.keys
      const field =
        subject.hasKeyFields && key !== undefined ? formatPath([...subject.field.split("."), key]) : subject.field
      report(mismatch.isCertain && isAlwaysChecked(), describeMismatch(mismatch, subject), field)
    }
  }
  return {
    host,
    origin,
    edgeShapes,
    getShape,
    getObjectShape,
    report,
    expectShape,
    hasConditionalEdges: vertex.outgoing.some(({ edge }) => edge.condition !== null && !isErrorEdge(edge)),
    checkResult(actual) {
      // The trigger is first in topological order.
      const trigger = graph.nodes.values().next().value!.node
      const entry = !graph.parent && trigger.kind === "trigger" && host.findTrigger(trigger.config.triggerKind)
      const subject = { field: "config.source", name: "the result", keyNoun: "result's field" }
      // A trigger and an unbound Output are a new workflow, which is created as a published version.
      const isBlank = graph.nodes.size === 2 && listBindings(shapes.node as GraphNode).length === 0
      if (entry) expectShape(actual, entry.contract, subject, () => !isBlank && !mayReachTwoOutputs(graph))
    },
    checkRepeatedApproval(callName) {
      const approval = findPrecedingApproval(shapes)
      if (approval)
        report(
          false,
          `"${callName}" asks for its own approval, so a person may be asked again after ${quoteLabel(approval)}.`,
        )
    },
  }
}

function describeMismatch(
  { keys, actual, expected, isPartial }: Mismatch,
  { name, keyNoun = "field" }: Subject,
): string {
  const subject = keys.length === 0 ? name : `the ${keyNoun} ${quotePath(keys)}`
  if (!expected) return `${subject} is not accepted. Remove it.`
  if (actual.type === "undefined")
    return `${subject} is required, but ${isPartial ? "may have no value" : "is not set"}.`
  const accepted = expected.length > 1 ? expected.filter((variant) => !isNullish(variant)) : expected
  const fields = actual.type === "object" ? [...actual.fields] : []
  const [fieldName] = fields.find(([, shape]) => shape.every(({ type }) => type === accepted[0]?.type)) ?? []
  const hint = fieldName === undefined ? "" : ` Did you mean its field ${quotePath([fieldName])}?`
  const expectation = describeShape(accepted.length > 0 ? accepted : expected)
  return `${subject} must be ${expectation}, but ${isPartial ? "may be" : "is"} ${describeShape([actual])}.${hint}`
}

/** Only the first Output of a run is checked against the contract. */
function mayReachTwoOutputs({ nodes }: GraphShapes): boolean {
  const all = [...nodes.values()]
  const hasParallelEdges = ({ node, vertex }: NodeShapes) =>
    [...Map.groupBy(vertex.outgoing, ({ edge }) => isErrorEdge(edge)).values()].some((links) => {
      const conditions = new Set(links.map(({ edge }) => getEdgeCondition(node, edge)))
      return links.length > 1 && (conditions.size < links.length || conditions.has(null))
    }) ||
    (node.kind === "output" && vertex.outgoing.length > 0)
  return all.filter(({ node }) => node.kind === "output").length > 1 && all.some(hasParallelEdges)
}

/** The Approval whose approved path leads to `shapes` with no other call in between. */
function findPrecedingApproval({ vertex, graph }: NodeShapes): NodeShapes | undefined {
  const links = new Set(vertex.incoming)
  for (const { from, edge } of links) {
    const { node } = from
    if (node.kind === "approval" && getEdgeCondition(node, edge) === "yes") return graph.nodes.get(node.id)
    if (node.kind !== "broken" && node.kind !== "approval" && !getDescriptor(node.kind).hasDependencies?.(node.config))
      for (const link of from.incoming) links.add(link)
  }
  return undefined
}
