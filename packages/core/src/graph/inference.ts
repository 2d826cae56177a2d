// Infers the shape of each node's output, and what is known about the path that leads to each node.
import { MAX_INFERRED_NODES } from "../values/limits.ts"
import { parsePath } from "../values/path.ts"
import { runToCompletion, type Sliceable } from "../values/slices.ts"
import { getEdgeCondition, getJoin, isErrorEdge } from "./decisions.ts"
import type { BrokenNode, DraftGraph } from "./decode.ts"
import type { Binding, Ref } from "./kinds/fields.ts"
import { getDescriptor, getSubgraph, type GraphNode } from "./schema.ts"
import type { DataContext, HostShapes } from "./shapes/context.ts"
import { completeShape, type PathResult, readShapePath } from "./shapes/read.ts"
import { createObjectShape, getLiteralShape, NULL, type Shape, STRING, UNKNOWN, uniteShapes } from "./shapes/shape.ts"
import { buildTopology, type Link, type Vertex } from "./topology.ts"

type AnyNode = GraphNode | BrokenNode

const ERROR = createObjectShape(
  { _tag: STRING, message: STRING, nodeId: STRING, reason: createObjectShape({ _tag: STRING }, "any") },
  "any",
)

/** The slice weight of inferring or checking the shapes at one node. */
export const NODE_WEIGHT = 5

/** The iteration or loop around a subgraph, and the input that it passes in. */
interface Enclosure {
  readonly parent: NodeShapes
  readonly input: Shape
  readonly isPreliminary: boolean
}

/** One graph or subgraph. A fact, such as "this node has run" or "that one decided yes", is a bit. */
export class GraphShapes {
  /** In topological order. Nodes in or behind a cycle are left out. */
  readonly nodes = new Map<string, NodeShapes>()
  readonly host: HostShapes
  /** The iteration or loop whose subgraph this is. */
  readonly parent: NodeShapes | undefined
  /** What any of its Outputs gives. */
  result: Shape = UNKNOWN
  /** By node id, the paths into that node's output that a decision tests. */
  readonly tests = new Map<string, { readonly fact: bigint; readonly keys: readonly string[] }[]>()
  /** Set while a loop's first pass is inferred, so that nested loops do not take exponential time. */
  readonly isPreliminary: boolean
  /** The facts that hold in only some runs. */
  conditionMask = 0n
  #factCount = 0n

  private constructor(host: HostShapes, within: Enclosure | undefined) {
    this.host = host
    this.parent = within?.parent
    this.isPreliminary = within?.isPreliminary ?? false
  }

  static infer(graph: DraftGraph, host: HostShapes, within?: Enclosure): GraphShapes {
    return runToCompletion(GraphShapes.inferInSteps(graph, host, within))
  }

  static *inferInSteps(graph: DraftGraph, host: HostShapes, within?: Enclosure): Sliceable<GraphShapes> {
    const shapes = new GraphShapes(host, within)
    for (const vertex of graph.nodes.length > MAX_INFERRED_NODES ? [] : buildTopology(graph).sorted) {
      shapes.nodes.set(vertex.node.id, new NodeShapes(shapes, vertex, within?.input))
      yield NODE_WEIGHT
    }
    const outputs = [...shapes.nodes.values()].filter(({ node }) => node.kind === "output")
    shapes.result = uniteShapes(outputs.map(({ output }) => output))
    return shapes
  }

  createFact(isCondition: boolean): bigint {
    const fact = 1n << this.#factCount++
    if (isCondition) this.conditionMask |= fact
    return fact
  }
}

export interface RefTarget {
  readonly source: NodeShapes
  /** Its whole output, as the reader sees it. */
  readonly shape: Shape
  readonly hasRun: boolean
}

/** The shapes at one node. It is also the context that its kind's descriptor is given. */
export class NodeShapes implements DataContext<Binding> {
  readonly graph: GraphShapes
  readonly vertex: Vertex<AnyNode>
  readonly node: AnyNode
  readonly host: HostShapes
  readonly origin: readonly string[]
  readonly edgeShapes: readonly Shape[]
  readonly isReachable: boolean
  /** Its output if it succeeds. */
  readonly output: Shape = UNKNOWN
  subgraph: GraphShapes | undefined
  readonly #input: Shape
  /** What holds whenever the node starts. */
  readonly #facts: bigint
  /** The `#runFact` of each ancestor. */
  readonly #ancestors: bigint
  readonly #runFact: bigint
  #resultsByRef: Map<object, PathResult> | undefined
  readonly #factsByOutcome = new Map<string, bigint>()

  constructor(graph: GraphShapes, vertex: Vertex<AnyNode>, triggerShape: Shape | undefined) {
    const { node, incoming } = vertex
    this.graph = graph
    this.vertex = vertex
    this.node = node
    this.host = graph.host
    this.origin = [formatOrigin([...listAncestorIds(graph), node.id])]
    this.#runFact = graph.createFact(false)

    const join = node.kind === "broken" ? "all" : getJoin(node)
    const sources = incoming.map(({ from }) => graph.nodes.get(from.node.id)!)
    const linkFacts = incoming.map((link, index) => sources[index]!.#getLinkFacts(link))
    const common = linkFacts.reduce((left, right) => left & right, linkFacts[0] ?? 0n)
    // A partial aggregate awaits each source that is not behind a further condition.
    const isAwaited = (facts: bigint) =>
      join === "all" || (join === "settled" && !(facts & ~common & graph.conditionMask))
    this.#facts = linkFacts.filter(isAwaited).reduce((left, right) => left | right, common)
    this.#ancestors = sources.reduce((all, source) => all | source.#ancestors | source.#runFact, 0n)
    this.isReachable =
      sources.length === 0
        ? node.kind === "trigger" && (graph.parent?.isReachable ?? true)
        : sources[join === "all" ? "every" : "some"](({ isReachable }) => isReachable)

    this.edgeShapes = sources.map((source, index) => {
      const facts = linkFacts[index]!
      return source.#readOutput(source.#getOutputGiven(facts), [], [{ graph, facts }]).shape
    })
    this.#input =
      join === "all" && sources.length > 1
        ? createObjectShape(Object.fromEntries(sources.map(({ node }, index) => [node.id, this.edgeShapes[index]!])))
        : uniteShapes(this.edgeShapes)
    const output = node.kind === "trigger" && triggerShape ? triggerShape : this.#inferOutput()
    this.output = completeShape(output, this.host.findSample?.(node.id))
  }

  getShape = (binding?: Binding): Shape => {
    if (!binding) return this.#input
    if (binding.kind === "ref") return this.readRef(binding).shape
    return binding.kind === "template" ? STRING : getLiteralShape(binding.value)
  }

  getObjectShape = (bindings: Readonly<Record<string, Binding>>): Shape => {
    const fields = Object.entries(bindings).map(([name, binding]) => [name, this.getShape(binding)] as const)
    return [{ type: "object", fields: new Map(fields), otherKeys: "none", origin: this.origin }]
  }

  /** The node that a ref of this node reads, or `undefined` unless it is an ancestor or, for a compensation, this node. */
  findRefTarget(nodeId: string): RefTarget | undefined {
    return nodeId === this.node.id ? { source: this, shape: this.output, hasRun: true } : this.#findAncestor(nodeId)
  }

  readRef(ref: Pick<Ref, "nodeId" | "path">): PathResult {
    const target = this.findRefTarget(ref.nodeId)
    if (!target) return { shape: UNKNOWN }
    const read = () => target.source.#readOutput(target.shape, parsePath(ref.path), this.#listScopes())
    // The node's own output is not inferred yet when its refs are first read.
    return target.source === this ? read() : (this.#resultsByRef ??= new Map()).getOrInsertComputed(ref, read)
  }

  #findAncestor(nodeId: string): RefTarget | undefined {
    const source = this.graph.nodes.get(nodeId)
    if (!source) return this.graph.parent && this.graph.parent.#findAncestor(nodeId)
    if (!(this.#ancestors & source.#runFact)) return undefined
    return { source, shape: source.#getOutputGiven(this.#facts), hasRun: (this.#facts & source.#runFact) !== 0n }
  }

  #listScopes(): Scope[] {
    const { graph } = this
    return [{ graph, facts: this.#facts }, ...(graph.parent ? graph.parent.#listScopes() : [])]
  }

  #readOutput(shape: Shape, keys: readonly string[], scopes: readonly Scope[]): PathResult {
    const tests: { readonly keys: readonly string[] }[] = []
    for (const { graph, facts } of scopes)
      for (const test of graph.tests.get(this.node.id) ?? []) if (facts & test.fact) tests.push(test)
    if (tests.length === 0 && keys.length === 0) return { shape }
    const isTested = (keyCount: number) =>
      tests.some(
        (test) => keyCount <= test.keys.length && test.keys.every((key, i) => i >= keyCount || key === keys[i]),
      )
    return readShapePath(shape, keys, isTested)
  }

  /** What a reader sees of this node where `facts` hold: its output, its failure, or either. */
  #getOutputGiven(facts: bigint): Shape {
    const hasOutcome = (outcome: string) => (facts & (this.#factsByOutcome.get(outcome) ?? 0n)) !== 0n
    if (hasOutcome("succeeded")) return this.output
    if (this.#toleratesFailure()) return uniteShapes([this.output, NULL])
    if (!this.#hasErrorRoute()) return this.output
    const failure = createObjectShape({ error: ERROR, input: this.#input })
    return hasOutcome("failed") ? failure : uniteShapes([this.output, failure])
  }

  #hasErrorRoute(): boolean {
    return this.vertex.outgoing.some(({ edge }) => isErrorEdge(edge))
  }

  #toleratesFailure(): boolean {
    const { node } = this
    return node.kind !== "broken" && node.execution?.continueOnError === true && !getDescriptor(node.kind).mustSucceed
  }

  /** What holds once an outgoing edge is live. */
  #getLinkFacts({ edge }: Link<AnyNode>): bigint {
    const getFact = (outcome: string, onCreate?: (fact: bigint) => void) =>
      this.#factsByOutcome.getOrInsertComputed(outcome, () => {
        const fact = this.graph.createFact(true)
        onCreate?.(fact)
        return fact
      })
    const facts = this.#facts | this.#runFact
    if (isErrorEdge(edge)) return facts | getFact("failed")
    const { node } = this
    const condition = getEdgeCondition(node, edge)
    const impliesSuccess = this.#hasErrorRoute() || (condition !== null && this.#toleratesFailure())
    const success = impliesSuccess ? getFact("succeeded") : 0n
    if (condition === null) return facts | success
    // One fact for all such decisions, so that it still holds where their paths merge.
    const sources =
      (node.kind !== "broken" && getDescriptor(node.kind).listNarrowedSources?.(node.config, condition)) || []
    const addTests = (fact: bigint) => sources.forEach((source) => this.#addTests(source, fact))
    const narrowing = sources.length > 0 ? getFact("narrowed", addTests) : 0n
    return facts | success | narrowing | getFact(`decided ${condition}`)
  }

  /** Records what this node has tested where `fact` holds. A test of a field also selects its object's variant. */
  #addTests(binding: Binding | undefined, fact: bigint): void {
    const { vertex, graph, node } = this
    const inputId = vertex.incoming.length === 1 ? vertex.incoming[0]!.from.node.id : undefined
    const source = binding ?? { kind: "ref", nodeId: inputId ?? node.id, path: "" }
    if (source.kind !== "ref") return
    const test = { fact, keys: parsePath(source.path) }
    // The decision passes its input on.
    for (const nodeId of source.nodeId === inputId ? [inputId, node.id] : [source.nodeId])
      graph.tests.getOrInsert(nodeId, []).push(test)
  }

  #inferOutput(): Shape {
    const { node, graph } = this
    const subgraph = node.kind === "broken" ? node.subgraph : getSubgraph(node)
    const inferSubgraph = (input: Shape, isPreliminary = graph.isPreliminary) => {
      this.subgraph = GraphShapes.infer(subgraph!, this.host, { parent: this, input, isPreliminary })
      return this.subgraph.result
    }
    if (node.kind === "broken") {
      if (subgraph) inferSubgraph(UNKNOWN)
      return UNKNOWN
    }
    const descriptor = getDescriptor(node.kind)
    // A later pass takes the result of the one before, which is inferred first from an unknown input.
    const inferPasses = (input: Shape) =>
      inferSubgraph(graph.isPreliminary ? UNKNOWN : uniteShapes([input, inferSubgraph(UNKNOWN, true)]))
    const inferResult = descriptor.repeatsSubgraph ? inferPasses : inferSubgraph
    return (
      descriptor.inferOutput?.(node.config, this, inferResult) ?? (descriptor.createsOutput ? UNKNOWN : this.#input)
    )
  }
}

interface Scope {
  readonly graph: GraphShapes
  readonly facts: bigint
}

/** Subgraphs may repeat an id, so a node is identified together with the iterations and loops around it. */
export const formatOrigin = (nodePath: readonly string[]) => JSON.stringify(nodePath)

const listAncestorIds = ({ parent }: GraphShapes): string[] =>
  parent ? [...listAncestorIds(parent.graph), parent.node.id] : []
