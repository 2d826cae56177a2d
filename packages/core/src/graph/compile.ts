import * as Effect from "effect/Effect"
import { hasProperty } from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as SchemaGetter from "effect/SchemaGetter"
import * as Struct from "effect/Struct"
import { GraphInvalidError, getErrorMessage, type Problem, WorkflowBudgetError } from "../values/errors.ts"
import { MAX_NESTING, MAX_PROBLEMS } from "../values/limits.ts"
import { isRecord, toStored } from "../values/json.ts"
import { readPath } from "../values/path.ts"
import { getStoredSize } from "../values/json-size.ts"
import { getJsonWeight, runInSlices, runToCompletion, type Sliceable } from "../values/slices.ts"
import { isErrorEdge } from "./decisions.ts"
import { decodeGraph, decodeGraphInSteps, type DraftGraph, type NodeCache, type ShapeProblem } from "./decode.ts"
import { iterateNodes, type Plan, buildPlan } from "./plan.ts"
import { listStructureProblems } from "./rules.ts"
import { getCompensation, getDescriptor, getSubgraph, type GraphNode, type WorkflowGraph } from "./schema.ts"

/** A graph that has been validated and indexed. It is accepted wherever a graph is. */
export interface CompiledGraph {
  readonly _tag: "CompiledGraph"
  readonly graph: WorkflowGraph
  readonly plan: Plan
  readonly nodeCount: number
  /** The nodes, at any depth, that name a tool, a model, registered code, a stored agent or another workflow. */
  readonly dependents: readonly GraphNode[]
  /** Whether a node, at any depth, has a compensation. */
  readonly hasCompensation: boolean
  /** Whether it has a loop or an error edge, and so may make a call again after that has failed. */
  readonly mayRepeatCalls: boolean
  readonly storesCheckpoints: boolean
}

/** Graph JSON, or a compiled graph. */
export type GraphInput = CompiledGraph | WorkflowGraph | object

const isCompiled = (graph: unknown): graph is CompiledGraph =>
  hasProperty(graph, "plan") && hasProperty(graph.plan, "byId") && graph.plan.byId instanceof Map

/** Reads a graph as far as it can be read, and lists all that stops it from running. */
export const inspectGraph = (json: unknown, cache?: NodeCache) => runToCompletion(inspectGraphInSteps(json, cache))

function* inspectGraphInSteps(
  json: unknown,
  cache?: NodeCache,
): Sliceable<{ draft: DraftGraph | undefined; problems: Problem[] }> {
  const shape: ShapeProblem[] = []
  const draft = yield* decodeGraphInSteps(json, shape, cache)
  const problems = shape.map((problem): Problem => Struct.omit(problem, ["wrongType"]))
  return { draft, problems: truncateProblems(draft ? problems.concat(yield* listStructureProblems(draft)) : problems) }
}

const truncateProblems = (problems: Problem[]): Problem[] =>
  problems.length > MAX_PROBLEMS
    ? [...problems.slice(0, MAX_PROBLEMS), { message: "There are more problems. Fix these first." }]
    : problems

/** Validates and indexes a graph. Throws a `GraphInvalidError` that lists every problem. */
export function compileGraph(json: unknown): CompiledGraph {
  return isCompiled(json) ? json : runToCompletion(compileGraphInSteps(copyGraph(json)))
}

/** `json` must not change until this has ended. */
function* compileGraphInSteps(json: unknown): Sliceable<CompiledGraph> {
  yield getJsonWeight(getStoredSize(json))
  const { draft, problems } = yield* inspectGraphInSteps(json)
  if (problems.length > 0) throw GraphInvalidError.of(problems)
  return yield* indexGraph(draft as WorkflowGraph)
}

/** Indexes the graph of a stored run. It was valid when the run started, so rules added since do not apply. */
export const compileStoredGraph = (json: unknown): CompiledGraph =>
  runToCompletion(indexGraph(decodeGraph(json, []) as WorkflowGraph))

function* indexGraph(graph: WorkflowGraph): Sliceable<CompiledGraph> {
  const nodes = [...iterateNodes(graph)]
  const dependents = nodes.filter(({ kind, config }) => getDescriptor(kind).hasDependencies?.(config))
  const graphs = [graph, ...nodes.flatMap((node) => getSubgraph(node) ?? [])]
  return {
    _tag: "CompiledGraph",
    graph,
    plan: yield* buildPlan(graph),
    nodeCount: nodes.length,
    dependents,
    hasCompensation: dependents.some(getCompensation),
    mayRepeatCalls:
      nodes.some(({ kind }) => getDescriptor(kind).repeatsSubgraph) ||
      graphs.some(({ edges }) => edges.some(isErrorEdge)),
    storesCheckpoints: nodes.some(({ kind }) => getDescriptor(kind).storesCheckpoints),
  }
}

function copyGraph(json: unknown): unknown {
  try {
    return toStored(json, "graph")
  } catch (thrown) {
    throw GraphInvalidError.of([{ message: getErrorMessage(thrown) }])
  }
}

/** Callers that ask for one graph at the same time advance the same `work`. */
interface Compilation {
  readonly work: Sliceable<CompiledGraph>
  compiled?: CompiledGraph
  error?: unknown
}

const MAX_CACHED_GRAPHS = 64
/** By text, not by identity: a caller may change its graph object between runs. */
const graphCache = new Map<string, Compilation>()

/** Compiles the JSON text of a graph, unless it was compiled lately. */
function* compileTextInSteps(text: string, parse = (): unknown => JSON.parse(text)): Sliceable<CompiledGraph> {
  const compilation = graphCache.get(text) ?? { work: compileGraphInSteps(copyGraph(parse())) }
  graphCache.delete(text)
  graphCache.set(text, compilation)
  if (graphCache.size > MAX_CACHED_GRAPHS) graphCache.delete(graphCache.keys().next().value!)
  while (!compilation.compiled) {
    if (compilation.error) throw compilation.error
    try {
      const step = compilation.work.next()
      if (step.done) compilation.compiled = step.value
      else yield step.value
    } catch (thrown) {
      compilation.error = thrown
      graphCache.delete(text)
    }
  }
  return compilation.compiled
}

export const compileText = (text: string): CompiledGraph => runToCompletion(compileTextInSteps(text))

const toGraphError = (thrown: unknown) =>
  thrown instanceof GraphInvalidError ? thrown : GraphInvalidError.of([{ message: getErrorMessage(thrown) }])

/** `compileGraph` for a JSON value that nothing else changes. */
export const compileGraphInSlices = (json: unknown) => runInSlices(() => compileGraphInSteps(json), toGraphError)

export const compileTextInSlices = (text: string) => runInSlices(() => compileTextInSteps(text), toGraphError)

/** A graph that is about to run. One over the node budget is rejected before it is validated. */
export const compileWithinNodeLimit = (input: unknown, nodeBudget: number) =>
  Effect.suspend((): Effect.Effect<CompiledGraph, GraphInvalidError | WorkflowBudgetError> => {
    const count = isCompiled(input) ? input.nodeCount : countNodes(input, 0)
    if (count > nodeBudget) {
      const message = `The graph has ${count} nodes, and the limit is ${nodeBudget}. Raise limits.nodeBudget, or split it.`
      return Effect.fail(new WorkflowBudgetError({ message }))
    }
    if (isCompiled(input)) return Effect.succeed(input)
    return runInSlices(() => compileTextInSteps(stringifyGraph(input), () => input), toGraphError)
  })

function stringifyGraph(json: unknown): string {
  try {
    return JSON.stringify(json)
  } catch {
    // `copyGraph` throws an error that names the invalid path.
    return JSON.stringify(copyGraph(json))
  }
}

function countNodes(json: unknown, depth: number): number {
  if (!isRecord(json) || !Array.isArray(json.nodes) || depth > MAX_NESTING) return 0
  const inner = (node: unknown) => countNodes(readPath(readPath(node, "config"), "subgraph"), depth + 1)
  return json.nodes.reduce<number>((sum, node) => sum + 1 + inner(node), 0)
}

/** The wrongly typed values in a graph: all that stops a draft from being saved. */
export function* listShapeProblems(json: unknown): Sliceable<Problem[]> {
  const problems: ShapeProblem[] = []
  const draft = yield* decodeGraphInSteps(json, problems)
  return truncateProblems(problems.filter(({ wrongType }) => wrongType || !draft))
}

const createCheckedSchema = (listProblems: (json: unknown) => Problem[]) =>
  Schema.Unknown.check(Schema.makeFilter((json) => listProblems(json).map(({ message }) => message)))

/** Accepts any draft whose values have the right types. It is an Effect Schema and a Standard Schema. */
export const workflowGraphShapeSchema = Schema.toStandardSchemaV1(
  createCheckedSchema((json) => runToCompletion(listShapeProblems(json))),
)

/** Accepts a graph that can run, and fills in its defaults. It is an Effect Schema and a Standard Schema. */
export const workflowGraphSchema = Schema.toStandardSchemaV1(
  createCheckedSchema((json) => inspectGraph(json).problems).pipe(
    Schema.decodeTo(
      Schema.declare((graph): graph is WorkflowGraph => isRecord(graph)),
      {
        decode: SchemaGetter.transform((json) => decodeGraph(json, []) as WorkflowGraph),
        encode: SchemaGetter.transform((graph) => graph),
      },
    ),
  ),
)
